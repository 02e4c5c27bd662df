/* An output file is written under another name, and takes its own only when it is whole. */
#pragma once

#include "core_reader/base/error.h"

#include <sys/stat.h>

struct draft {
    const char *name;  /* as the user gave it */
    char *destination; /* with links followed */
    char *path;
    int descriptor;
    unsigned rename_flags;
    int earlier;         /* the file that has the name now, locked against other exports */
    bool keeps_earlier;  /* whether publishing renames that file to NAME.old */
    char *deletion_note; /* set if that deleted the oldest of the earlier files */
};

/* Fails if the name is the source's, or cannot be written. Tells whether something would be lost.
 */
struct error *draft_check(const char *name, const char *source_path, bool *is_taken);

/* Its mode is 0600. From here on, a signal leaves time to remove it. */
struct error *draft_create(const char *name, struct draft **draft);

/* Keeps other exports away from the name until the end, and tells whether its file has content. */
struct error *draft_lock_earlier(struct draft *draft, bool *has_content);

/* Fails if another file has taken the name since draft_lock_earlier. */
struct error *draft_publish(struct draft *draft);

/* Removes one that was not published. */
void draft_destroy(struct draft *draft);
DEFINE_CLEANUP(draft)
