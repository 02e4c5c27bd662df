#include "core_reader/base/free_memory.h"

#include <glib.h>

enum { KIB = 1024 };

static const struct cgroup_files {
    const char *mount, *limits[2], *usage;
    const char *reclaimable; /* its line in memory.stat */
} VERSION_1 = {"sys/fs/cgroup/memory",
               {"memory.limit_in_bytes"},
               "memory.usage_in_bytes",
               "\ntotal_inactive_file "},
  VERSION_2 = {
      "sys/fs/cgroup", {"memory.max", "memory.high"}, "memory.current", "\ninactive_file "};

/* GLib's MIN evaluates an argument twice, which would read a changing file twice. */
static uint64_t least(uint64_t a, uint64_t b)
{
    return MIN(a, b);
}

/* The number after `key` in a file; `otherwise` if there is none, as for a limit of "max". */
static uint64_t read_number(const char *directory, const char *name, const char *key,
                            uint64_t otherwise)
{
    g_autofree char *path = g_build_filename(directory, name, NULL);
    g_autofree char *text = NULL;
    const char *found = g_file_get_contents(path, &text, NULL, NULL) ? strstr(text, key) : NULL;
    if (!found)
        return otherwise;
    char *end = NULL;
    uint64_t number = g_ascii_strtoull(found + strlen(key), &end, 10);
    return end == found + strlen(key) ? otherwise : number;
}

static uint64_t room_in_cgroup(const char *directory, const struct cgroup_files *files)
{
    uint64_t limit = UINT64_MAX;
    for (size_t i = 0; i < G_N_ELEMENTS(files->limits) && files->limits[i]; i++)
        limit = least(limit, read_number(directory, files->limits[i], "", UINT64_MAX));
    uint64_t usage = read_number(directory, files->usage, "", 0);
    usage -= least(usage, read_number(directory, "memory.stat", files->reclaimable, 0));
    return limit - least(limit, usage);
}

/* The smallest allowance of a cgroup and its ancestors. A container may show only the top ones. */
static uint64_t room_in_ancestors(const char *root, const struct cgroup_files *files, char *path)
{
    uint64_t room = UINT64_MAX;
    for (char *end = strchr(path, '\0'); end; end = strrchr(path, '/')) {
        *end = '\0';
        g_autofree char *directory = g_build_filename(root, files->mount, path, NULL);
        room = least(room, room_in_cgroup(directory, files));
    }
    return room;
}

uint64_t free_memory(const char *root)
{
    uint64_t room = read_number(root, "proc/meminfo", "MemAvailable:", 0) * KIB;
    g_autofree char *path = g_build_filename(root, "proc/self/cgroup", NULL);
    g_autofree char *text = NULL;
    g_file_get_contents(path, &text, NULL, NULL);
    /* Each line is "id:controllers:path", and version 2 lists no controllers. */
    for (char *lines = text, *line; (line = strsep(&lines, "\n"));) {
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (line && (!*controllers || strstr(controllers, "memory")))
            room =
                least(room, room_in_ancestors(root, *controllers ? &VERSION_1 : &VERSION_2, line));
    }
    return room;
}
