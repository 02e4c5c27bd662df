/* A recorder that cannot reach gcwhy's socket leaves a file that says why its process is not
 * recorded. This creates the directory for such files, and reads them. */
#pragma once

#include "inspector/recorder/recorder_message.h"

#include <glib.h>

#define SOCKET_NAME_PREFIX "gcwhy-" /* of an address's name */

/* Returns a descriptor that marks the directory as in use, or -1 if there will be no files. It
 * first removes the directories that a killed gcwhy has left. */
int refusal_files_create_directory(const struct drain_address *address);
void refusal_files_remove_directory(const struct drain_address *address);

/* Removes the files that have been left. Returns the reason, a char *, of each with our token. */
GPtrArray *refusal_files_take(const struct drain_address *address);
