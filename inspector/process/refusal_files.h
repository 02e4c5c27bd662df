/* The directory in which a recorder that cannot reach our socket says why its process is not
 * recorded. announcement.h has the format. */
#pragma once

#include "inspector/recorder/announcement.h"

#include <glib.h>

#define NOTES_PREFIX "gcwhy-" /* of an address's name */

/* Returns a descriptor that marks the directory as in use, or -1 if there will be no notes. It
 * first removes the directories that a killed gcwhy has left. */
int notes_create_directory(const struct drain_address *address);
void notes_remove_directory(const struct drain_address *address);

/* Removes the notes that have been left. Returns the reason, a char *, of each with our token. */
GPtrArray *notes_take(const struct drain_address *address);
