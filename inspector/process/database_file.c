#include "inspector/process/database_file.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define CHOOSE_ANOTHER "Name another file with -o FILE."

static struct error *cannot_write(const char *path, const char *reason)
{
    return error_advise(error_new("cannot write %s: %s.", path, reason), CHOOSE_ANOTHER);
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
    return NULL;
}

/* A journal that is missing takes the older one's with it: SQLite would apply that to the wrong
 * database. */
static struct error *set_aside(const char *path, const char *suffix)
{
    g_autofree char *from = g_strconcat(path, suffix, NULL);
    g_autofree char *to = g_strconcat(path, ".old", suffix, NULL);
    if (rename(from, to) == 0)
        return NULL;
    if (errno != ENOENT)
        return error_advise(error_new("cannot rename %s to %s: %s.", from, to, g_strerror(errno)),
                            CHOOSE_ANOTHER);
    unlink(to);
    return NULL;
}

struct error *database_file_replace(const char *path, struct database **database)
{
    static const char *const suffixes[] = {"", "-wal", "-shm"};
    struct stat status;
    if (lstat(path, &status) == 0)
        for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++)
            TRY(set_aside(path, suffixes[i]));
    return database_create(path, database);
}
