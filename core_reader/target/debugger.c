/* The target that a debugger reads for us. */
#include "core_reader/target/backend.h"

#include <inttypes.h>
#include <stdlib.h>

static struct error *read_inferior(struct target *target, address from, void *buffer, size_t size)
{
    const struct debugger *debugger = target->state;
    if (debugger->read(from, buffer, size))
        return NULL;
    return error_new("the debugger cannot read %zu bytes at 0x%" PRIx64 ".", size, from);
}

/* The debugger's copy of the executable need not be where the program had it, so the module is
 * found by content when its path fails. */
static struct error *find_executable(struct target *target, const char *path)
{
    if (target->modules->len == 0)
        return error_advise(error_new("the debugger lists no mapped files."),
                            "Start the program or load a core, and check `info proc mappings`.");
    g_autofree char *real_path = path ? realpath(path, NULL) : NULL;
    for (size_t i = 0; real_path && i < target->modules->len; i++) {
        struct module *module = g_ptr_array_index(target->modules, i);
        if (g_str_equal(module->path, real_path))
            return target_set_executable(target, module);
    }
    for (size_t i = 0; target->files.executable && i < target->modules->len; i++) {
        struct module *module = g_ptr_array_index(target->modules, i);
        if (!g_str_equal(module->path, VDSO_PATH) &&
            succeeded(target_set_executable(target, module)))
            return NULL;
    }
    /* An executable lies below its libraries. */
    return target_set_executable(target, g_ptr_array_index(target->modules, 0));
}

struct error *target_open_debugger(const struct debugger *debugger,
                                   const struct file_options *files, struct target **target)
{
    static const struct target_operations operations = {.read = read_inferior, .destroy = g_free};
    struct debugger *state = g_new0(struct debugger, 1);
    state->read = debugger->read;
    CLEANUP(target) struct target *opened = target_create(&operations, state, files);
    g_autofree char *name = g_strdup_printf("process %d", debugger->pid);
    opened->info.name = target_keep_string(opened, name);
    opened->info.pid = debugger->pid;
    if (!opened->files.executable)
        opened->files.executable = target_keep_string(opened, debugger->executable);

    for (size_t i = 0; i < debugger->thread_count; i++)
        target_add_thread(opened, &debugger->threads[i]);
    for (size_t i = 0; i < debugger->mapping_count; i++)
        target_add_mapping(opened, debugger->mappings[i]);
    target_sort_mappings(opened);
    target_find_modules(opened);
    TRY(find_executable(opened, debugger->executable));
    opened->info.command = opened->info.executable;
    *target = g_steal_pointer(&opened);
    return NULL;
}
