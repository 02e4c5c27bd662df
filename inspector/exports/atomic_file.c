#include "inspector/exports/atomic_file.h"

#include "core_reader/base/progress.h"
#include "inspector/cli/interruption.h"
#include "inspector/process/database_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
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

struct error *atomic_file_check(const char *name, const char *source_path, bool *is_taken)
{
    struct stat status;
    bool exists = stat(name, &status) == 0;
    *is_taken = exists && (status.st_size > 0 || !S_ISREG(status.st_mode));
    if (exists && is_same_file(source_path, &status))
        return error_new("%s is the source itself.", name);
    g_autofree char *directory = g_path_get_dirname(name);
    return access(directory, W_OK) == 0 ? NULL : cannot_write(name);
}

struct error *atomic_file_create(const char *name, struct atomic_file **file)
{
    interruption_defer_signals();
    CLEANUP(atomic_file) struct atomic_file *created = g_new0(struct atomic_file, 1);
    created->name = name;
    created->existing = -1;
    created->destination = realpath(name, NULL) ?: strdup(name);
    created->path = g_strconcat(created->destination, ".XXXXXX", NULL);
    created->descriptor = mkostemp(created->path, O_CLOEXEC);
    if (created->descriptor < 0)
        return cannot_write(name);
    *file = g_steal_pointer(&created);
    return NULL;
}

struct error *atomic_file_lock_existing(struct atomic_file *file, bool *has_content)
{
    struct stat status;
    *has_content = false;
    file->existing = open(file->name, O_RDONLY | O_CLOEXEC);
    if (file->existing < 0 || fstat(file->existing, &status) != 0) {
        file->rename_flags = RENAME_NOREPLACE; /* another export may create it meanwhile */
        return NULL;
    }
    if ((flock(file->existing, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) ||
        !is_same_file(file->name, &status))
        return error_advise(error_new("another export is writing %s.", file->name),
                            "Try again when it has ended.");
    *has_content = status.st_size > 0;
    return NULL;
}

static bool rename_into_place(const struct atomic_file *file)
{
    if (renameat2(AT_FDCWD, file->path, AT_FDCWD, file->destination, file->rename_flags) == 0)
        return true;
    return errno == EINVAL && rename(file->path, file->destination) == 0; /* NFS knows no flags */
}

struct error *atomic_file_commit(struct atomic_file *file)
{
    TRY(progress_report("Waiting for the disk", 0, 0));
    if (fsync(file->descriptor) != 0)
        return cannot_write(file->name);
    struct stat earlier;
    if (file->existing >= 0 && fstat(file->existing, &earlier) == 0 &&
        access(file->name, F_OK) == 0 && !is_same_file(file->name, &earlier))
        return error_advise(error_new("another program has replaced %s meanwhile.", file->name),
                            "Give another name with -o.");
    if (file->keeps_existing)
        TRY(database_file_set_aside(file->destination, &file->deletion_note));
    if (!rename_into_place(file))
        return cannot_write(file->name);
    g_clear_pointer(&file->path, g_free);
    return NULL;
}

void atomic_file_destroy(struct atomic_file *file)
{
    if (file->path && file->descriptor >= 0)
        unlink(file->path);
    if (file->descriptor >= 0)
        close(file->descriptor);
    if (file->existing >= 0)
        close(file->existing);
    g_free(file->path);
    g_free(file->deletion_note);
    free(file->destination);
    g_free(file);
}
