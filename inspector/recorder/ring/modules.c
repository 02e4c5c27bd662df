/* Lists the program's code files in the ring, so that the reader can name the frames. */
#include "inspector/recorder/base/clock.h"
#include "inspector/recorder/base/files.h"
#include "inspector/recorder/base/loader.h"
#include "inspector/recorder/ring/writer.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* These files may be replaced on disk before a forked child first collects, so they are described
 * once, in memory that the child inherits. The paths are also too large for the stack. */
static struct known_file {
    int64_t size, modified_ns;
    char path[2 * PATH_MAX];
} executable, script;

/* The same for the libraries that the program started with, which a chroot may also hide. */
static struct known_library {
    const struct link_map *module;
    int64_t size, modified_ns;
} libraries[MAX_MODULES];

static void stat_file(const char *path, int64_t *size, int64_t *modified_ns)
{
    struct stat status;
    if (file_status(path, &status)) {
        *size = status.st_size;
        *modified_ns = timespec_ns(status.st_mtim);
    }
}

static void add_known_file(enum ring_record_type type, const struct known_file *known,
                           uint64_t bias)
{
    size_t path_size = strlen(known->path) + 1;
    uint32_t offset = allocate_record(sizeof(struct ring_file) + path_size);
    if (!offset)
        return;
    struct ring_file *file = record_at(offset);
    *file =
        (struct ring_file){.bias = bias, .size = known->size, .modified_ns = known->modified_ns};
    memcpy(file->path, known->path, path_size);
    publish_record(offset, type);
}

/* Returns true only the first time that it sees a module. */
static bool claim_module(const void *module)
{
    for (size_t i = 0; i < MAX_MODULES; i++) {
        const void *known = LOAD(ring_state->modules[i]);
        if (!known && REPLACE(ring_state->modules[i], &known, module))
            return true;
        if (known == module)
            break;
    }
    return false;
}

void ring_add_executable(void)
{
    if (!*executable.path && realpath("/proc/self/exe", executable.path))
        stat_file(executable.path, &executable.size, &executable.modified_ns);
    claim_module(loader.executable);
    add_known_file(RING_MODULE, &executable, loader.executable->l_addr);
}

void ring_note_libraries(void)
{
    const struct link_map *module = loader.executable->l_next;
    for (size_t i = 0; i < MAX_MODULES && module; i++, module = module->l_next) {
        libraries[i].module = module;
        stat_file(module->l_name, &libraries[i].size, &libraries[i].modified_ns);
    }
}

static void stat_library(const struct link_map *module, struct ring_file *file)
{
    for (size_t i = 0; i < MAX_MODULES; i++) {
        if (libraries[i].module == module) {
            file->size = libraries[i].size;
            file->modified_ns = libraries[i].modified_ns;
            return;
        }
    }
    stat_file(file->path, &file->size, &file->modified_ns);
}

/* Returns the library's record, or 0. */
static uint32_t add_library(const struct link_map *module, enum ring_record_type type)
{
    const char *name = module->l_name;
    size_t directory_room = *name == '/' ? 0 : PATH_MAX;
    uint32_t offset = allocate_record(sizeof(struct ring_file) + directory_room + strlen(name) + 1);
    if (!offset)
        return 0;
    struct ring_file *file = record_at(offset);
    if (directory_room && getcwd(file->path, directory_room - 1))
        *strchr(file->path, '\0') = '/';
    stpcpy(strchr(file->path, '\0'), name);
    stat_library(module, file);
    file->bias = type == RING_PLUGIN ? ring_plugin_bias(offset) : module->l_addr;
    publish_record(offset, type);
    return offset;
}

void ring_add_module(const void *inside)
{
    struct dl_find_object found;
    if (ring_is_open() && loader.find_object(inside, &found) == 0 &&
        claim_module(found.dlfo_link_map))
        add_library(found.dlfo_link_map, RING_MODULE);
}

/* Identifies a build of a plugin. A rebuild almost always changes its size or moves its tables. */
static uint64_t hash_plugin(const struct dl_find_object *plugin)
{
    const struct link_map *module = plugin->dlfo_link_map;
    uint64_t hash = hash_bytes(module->l_name, strlen(module->l_name));
    hash = ring_mix(hash, (uintptr_t)plugin->dlfo_map_end - module->l_addr);
    return ring_mix(hash, (uintptr_t)plugin->dlfo_eh_frame - module->l_addr);
}

uint64_t ring_add_plugin(const struct dl_find_object *plugin)
{
    uint64_t hash = hash_plugin(plugin);
    uint64_t tag = hash & ~(uint64_t)UINT32_MAX;
    for (size_t i = 0; i < MAX_PLUGINS && ring_is_open(); i++) {
        uint64_t *slot = &ring_state->plugins[(hash + i) % MAX_PLUGINS];
        uint64_t known = LOAD(*slot);
        if (!known) {
            uint32_t offset = add_library(plugin->dlfo_link_map, RING_PLUGIN);
            REPLACE(*slot, &known, tag | offset);
            return ring_plugin_bias(offset);
        }
        if ((known ^ tag) <= UINT32_MAX)
            return ring_plugin_bias((uint32_t)known);
    }
    return ring_plugin_bias(0);
}

void ring_add_script(const char *directory, const char *name)
{
    if (!*script.path && strlen(name) < PATH_MAX) {
        stpcpy(*name == '/' ? script.path : stpcpy(stpcpy(script.path, directory), "/"), name);
        stat_file(script.path, &script.size, &script.modified_ns);
    }
    if (ring_is_open())
        add_known_file(RING_SCRIPT, &script, 0);
}
