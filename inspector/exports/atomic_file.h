/* Writes an output file under a temporary name, and renames it when it is complete. A failed export
 * therefore leaves an existing file intact. */
#pragma once

#include "core_reader/base/error.h"

struct atomic_file {
    const char *name;  /* as the user gave it */
    char *destination; /* with links followed */
    char *path;
    int descriptor;
    unsigned rename_flags;
    int existing;        /* a descriptor that locks the file being replaced, or -1 */
    bool keeps_existing; /* whether the commit renames that file to NAME.old */
    char *deletion_note; /* set if the commit deleted an older backup */
};

/* Fails if `name` is the source or cannot be written. *is_taken is true if it has content. */
struct error *atomic_file_check(const char *name, const char *source_path, bool *is_taken);

/* Creates the temporary file with mode 0600, and defers fatal signals until it can be removed. */
struct error *atomic_file_create(const char *name, struct atomic_file **file);

/* Locks the file that will be replaced against other exports, and tells whether it has content. */
struct error *atomic_file_lock_existing(struct atomic_file *file, bool *has_content);

/* Renames the temporary file. Fails if the locked file has been replaced meanwhile. */
struct error *atomic_file_commit(struct atomic_file *file);

/* Removes the temporary file unless it was committed. */
void atomic_file_destroy(struct atomic_file *file);
DEFINE_CLEANUP(atomic_file)
