#include "inspector/process/database_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define CHOOSE_ANOTHER "Name another file with -o FILE."

static struct error *cannot_write(const char *path, const char *reason)
{
    return error_advise(error_new("cannot write %s: %s.", path, reason), CHOOSE_ANOTHER);
}

/* SQLite holds a lock on the file for as long as it keeps a journal beside it. */
static bool is_being_recorded(const char *path)
{
    g_autofree char *journal = g_strconcat(path, "-wal", NULL);
    struct flock lock = {.l_type = F_WRLCK};
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return false;
    bool is_locked = fcntl(descriptor, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    close(descriptor);
    return is_locked && access(journal, F_OK) == 0;
}

static struct error *check_replaceable(const char *path)
{
    enum database_format format = FORMAT_OTHER;
    TRY(database_identify(path, &format));
    if (format != FORMAT_GCWHY)
        return cannot_write(path, "it exists, and is not a gcwhy database");
    return is_being_recorded(path) ? cannot_write(path, "another recording is using it") : NULL;
}

struct error *database_file_check(const char *path)
{
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (!exists && (errno != ENOENT || !*path))
        return cannot_write(path, g_strerror(errno));
    if (exists && !S_ISREG(status.st_mode))
        return cannot_write(path, S_ISDIR(status.st_mode) ? "it is a directory"
                                                          : "it is not a regular file");
    g_autofree char *folder = g_path_get_dirname(path);
    if (eaccess(folder, W_OK | X_OK) != 0)
        return cannot_write(path, errno == ENOENT ? "its directory does not exist"
                                                  : "its directory is not writable");
    return exists && status.st_size > 0 ? check_replaceable(path) : NULL;
}

/* A journal that is missing takes the older one's with it: SQLite would apply that to the wrong
 * database. */
static struct error *set_aside(const char *path, const char *suffix)
{
    g_autofree char *from = g_strconcat(path, suffix, NULL);
    g_autofree char *to = g_strconcat(path, ".old", suffix, NULL);
    /* ext4 would write a file out at once if renaming it replaced another. */
    unlink(to);
    if (rename(from, to) == 0 || errno == ENOENT)
        return NULL;
    return error_advise(error_new("cannot rename %s to %s: %s.", from, to, g_strerror(errno)),
                        CHOOSE_ANOTHER);
}

struct error *database_file_replace(const char *path, struct database **database)
{
    static const char *const suffixes[] = {"", "-wal", "-shm"};
    struct stat status;
    TRY(database_file_check(path));
    if (lstat(path, &status) == 0)
        for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++)
            TRY(set_aside(path, suffixes[i]));
    return database_create(path, database);
}
