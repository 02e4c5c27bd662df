#include "inspector/process/refusal_files.h"

#include <sys/stat.h>
#include <unistd.h>

static char *directory_of(const struct drain_address *address)
{
    return g_strconcat(NOTES_PARENT, address->name, NULL);
}

/* Any user may add a note, but only we can list them, since their names hold the token. */
void notes_create_directory(const struct drain_address *address)
{
    g_autofree char *directory = directory_of(address);
    if (mkdir(directory, S_IRWXU) == 0)
        chmod(directory, S_ISVTX | S_IRWXU | S_IWGRP | S_IXGRP | S_IWOTH | S_IXOTH);
}

void notes_remove_directory(const struct drain_address *address)
{
    g_autofree char *directory = directory_of(address);
    g_ptr_array_unref(notes_take(address));
    rmdir(directory);
}

GPtrArray *notes_take(const struct drain_address *address)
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
