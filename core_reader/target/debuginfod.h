/* Debug files from the servers in DEBUGINFOD_URLS, and from their cache. Private to this folder. */
#pragma once

#include <stdbool.h>

#define SERVERS_VARIABLE "DEBUGINFOD_URLS"

bool debuginfod_is_configured(void);

/* Opens a file that gcwhy, GDB or another tool has downloaded, without using the network. A build
 * id is in hex. Returns a descriptor, or -1. */
int debuginfod_open_cached(const char *build_id);

/* Tells the user that it waits for the debug file of `path`. Returns a descriptor, or -1. After the
 * servers have failed or been slow, it returns -1 at once for ten minutes, in later runs too. */
int debuginfod_download(const char *build_id, const char *path);
