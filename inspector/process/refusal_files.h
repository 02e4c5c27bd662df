/* The directory in which a recorder that cannot reach our socket says why its process is not
 * recorded. announcement.h has the format. */
#pragma once

#include "inspector/recorder/announcement.h"

#include <glib.h>

/* Where the directory cannot be made, there will be no notes. */
void notes_create_directory(const struct drain_address *address);
void notes_remove_directory(const struct drain_address *address);

/* Removes the notes that have been left. Returns the reason, a char *, of each with our token. */
GPtrArray *notes_take(const struct drain_address *address);
