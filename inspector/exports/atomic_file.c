#include "inspector/exports/atomic_file.h"

#include "core_reader/base/progress.h"
#include "inspector/cli/interruption.h"
#include "inspector/process/database_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

static struct error *cannot_write(const char *name)
{
    return error_new("cannot write %s: %s.", name, g_strerror(errno));
}

static bool is_same_file(const char *path, const struct stat *other)
{
    struct stat status;
    return path && stat(path, &status) == 0 && status.st_dev == other->st_dev &&
           status.st_ino == other->st_ino;
}

struct error *draft_check(const char *name, const char *source_path, bool *is_taken)
{
    struct stat status;
    bool exists = stat(name, &status) == 0;
    *is_taken = exists && (status.st_size > 0 || !S_ISREG(status.st_mode));
    if (exists && is_same_file(source_path, &status))
        return error_new("%s is the source itself.", name);
    g_autofree char *directory = g_path_get_dirname(name);
    return access(directory, W_OK) == 0 ? NULL : cannot_write(name);
}

struct error *draft_create(const char *name, struct draft **draft)
{
    interruption_defer_signals();
    CLEANUP(draft) struct draft *created = g_new0(struct draft, 1);
    created->name = name;
    created->earlier = -1;
    created->destination = realpath(name, NULL) ?: strdup(name);
    created->path = g_strconcat(created->destination, ".XXXXXX", NULL);
    created->descriptor = mkostemp(created->path, O_CLOEXEC);
    if (created->descriptor < 0)
        return cannot_write(name);
    *draft = g_steal_pointer(&created);
    return NULL;
}

struct error *draft_lock_earlier(struct draft *draft, bool *has_content)
{
    struct stat status;
    *has_content = false;
    draft->earlier = open(draft->name, O_RDONLY | O_CLOEXEC);
    if (draft->earlier < 0 || fstat(draft->earlier, &status) != 0) {
        draft->rename_flags = RENAME_NOREPLACE; /* another export may create it meanwhile */
        return NULL;
    }
    if ((flock(draft->earlier, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) ||
        !is_same_file(draft->name, &status))
        return error_advise(error_new("another export is writing %s.", draft->name),
                            "Try again when it has ended.");
    *has_content = status.st_size > 0;
    return NULL;
}

static bool take_name(const struct draft *draft)
{
    if (renameat2(AT_FDCWD, draft->path, AT_FDCWD, draft->destination, draft->rename_flags) == 0)
        return true;
    return errno == EINVAL && rename(draft->path, draft->destination) == 0; /* NFS knows no flags */
}

struct error *draft_publish(struct draft *draft)
{
    TRY(progress_report("Waiting for the disk", 0, 0));
    if (fsync(draft->descriptor) != 0)
        return cannot_write(draft->name);
    struct stat earlier;
    if (draft->earlier >= 0 && fstat(draft->earlier, &earlier) == 0 &&
        access(draft->name, F_OK) == 0 && !is_same_file(draft->name, &earlier))
        return error_advise(error_new("another program has replaced %s meanwhile.", draft->name),
                            "Give another name with -o.");
    if (draft->keeps_earlier)
        TRY(database_file_set_aside(draft->destination, &draft->deletion_note));
    if (!take_name(draft))
        return cannot_write(draft->name);
    g_clear_pointer(&draft->path, g_free);
    return NULL;
}

void draft_destroy(struct draft *draft)
{
    if (draft->path && draft->descriptor >= 0)
        unlink(draft->path);
    if (draft->descriptor >= 0)
        close(draft->descriptor);
    if (draft->earlier >= 0)
        close(draft->earlier);
    g_free(draft->path);
    g_free(draft->deletion_note);
    free(draft->destination);
    g_free(draft);
}
