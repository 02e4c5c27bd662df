#include "inspector/process/database_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define CHOOSE_ANOTHER "Name another file with -o FILE."

/* Without a limit, a service that restarts in a loop under `record` would fill its disk. */
enum { KEPT_GENERATIONS = 5 };

static struct error *cannot_write(const char *path, const char *reason)
{
    return error_advise(error_new("cannot write %s: %s.", path, reason), CHOOSE_ANOTHER);
}

struct error *locked_out_error(const char *path)
{
    return error_advise(error_new("another program kept %s locked for %d s.", path, LOCK_WAIT_S),
                        "Next time, end that transaction sooner, or write to a copy from `gcwhy "
                        "export`. Queries that only read do no harm.");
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

/* Generation 0 is PATH itself, 1 is PATH.old, 2 is PATH.old.2, and so on. */
static char *generation_name(const char *path, int generation, const char *suffix)
{
    if (generation > 1)
        return g_strdup_printf("%s.old.%d%s", path, generation, suffix);
    return g_strconcat(path, generation ? ".old" : "", suffix, NULL);
}

/* A journal counts even without its database, which the user may have moved. */
static bool generation_exists(const char *path, int generation)
{
    g_autofree char *database = generation_name(path, generation, "");
    g_autofree char *journal = generation_name(path, generation, "-wal");
    struct stat status;
    return lstat(database, &status) == 0 || lstat(journal, &status) == 0;
}

/* Moves a database and its journal files into the place of the next older generation. */
static struct error *age_generation(const char *path, int generation)
{
    static const char *const suffixes[] = {"", "-wal", "-shm"};
    for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
        g_autofree char *from = generation_name(path, generation, suffixes[i]);
        g_autofree char *to = generation_name(path, generation + 1, suffixes[i]);
        /* SQLite would apply a journal that stayed behind to the wrong database. */
        unlink(to);
        if (rename(from, to) != 0 && errno != ENOENT)
            return error_advise(
                error_new("cannot rename %s to %s: %s.", from, to, g_strerror(errno)),
                CHOOSE_ANOTHER);
    }
    return NULL;
}

struct error *database_file_set_aside(const char *path, char **deletion_note)
{
    int count = 0;
    while (count < KEPT_GENERATIONS && generation_exists(path, count))
        count++;
    if (count == KEPT_GENERATIONS && generation_exists(path, count)) {
        g_autofree char *oldest = generation_name(path, count, "");
        *deletion_note = g_strdup_printf(
            "gcwhy keeps %d earlier files of a name, so the oldest was deleted from %s.",
            KEPT_GENERATIONS, oldest);
    }
    while (count-- > 0)
        TRY(age_generation(path, count));
    return NULL;
}
