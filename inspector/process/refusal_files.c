#include "inspector/process/refusal_files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static char *directory_of(const struct drain_address *address)
{
    return g_strconcat(REFUSAL_FILES_PARENT, address->name, NULL);
}

/* Any user may add a file, but only we can list them, since their names hold the token. */
#define DIRECTORY_MODE (S_ISVTX | S_IRWXU | S_IWGRP | S_IXGRP | S_IWOTH | S_IXOTH)

/* A descriptor with the lock of one of our user's directories of files, or -1. */
static int lock_directory(const struct drain_address *address)
{
    g_autofree char *directory = directory_of(address);
    int descriptor = open(directory, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (descriptor < 0 || (fstat(descriptor, &status) == 0 && status.st_uid == geteuid() &&
                           (status.st_mode & ALLPERMS) == DIRECTORY_MODE &&
                           flock(descriptor, LOCK_EX | LOCK_NB) == 0))
        return descriptor;
    close(descriptor);
    return -1;
}

static void remove_abandoned_directories(void)
{
    g_autoptr(GDir) listing = g_dir_open(REFUSAL_FILES_PARENT, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        struct drain_address other = {0};
        g_strlcpy(other.name, name, sizeof other.name);
        int lock = g_str_has_prefix(name, SOCKET_NAME_PREFIX) ? lock_directory(&other) : -1;
        if (lock < 0)
            continue;
        refusal_files_remove_directory(&other);
        close(lock);
    }
}

/* The mode comes last, so that no other gcwhy takes the directory for an abandoned one. */
int refusal_files_create_directory(const struct drain_address *address)
{
    remove_abandoned_directories();
    g_autofree char *directory = directory_of(address);
    int lock = mkdir(directory, S_IRWXU) == 0 ? open(directory, O_RDONLY | O_CLOEXEC) : -1;
    if (lock >= 0 && flock(lock, LOCK_EX) == 0)
        fchmod(lock, DIRECTORY_MODE);
    return lock;
}

void refusal_files_remove_directory(const struct drain_address *address)
{
    g_autofree char *directory = directory_of(address);
    g_ptr_array_unref(refusal_files_take(address));
    rmdir(directory);
}

GPtrArray *refusal_files_take(const struct drain_address *address)
{
    GPtrArray *reasons = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *directory = directory_of(address);
    g_autoptr(GDir) listing = g_dir_open(directory, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(directory, name, NULL);
        char *reason = g_str_has_prefix(name, address->token) ? g_file_read_link(path, NULL) : NULL;
        if (reason)
            g_ptr_array_add(reasons, reason);
        unlink(path);
    }
    return reasons;
}
