/* Downloads debug files from the servers in DEBUGINFOD_URLS. Private to this folder. */
#pragma once

#include <stdbool.h>

#define SERVERS_VARIABLE "DEBUGINFOD_URLS"

bool debuginfod_is_configured(void);

/* Opens a file that gcwhy, GDB or another tool has downloaded, without using the network. A build
 * id is in hex. Returns a descriptor, or -1. */
int debuginfod_open_cached(const char *build_id);

/* Downloads the debug file of `path`, and tells the user. Returns a descriptor, or -1. After the
 * servers fail or time out, it returns -1 at once for ten minutes, even in later runs. */
int debuginfod_download(const char *build_id, const char *path);
