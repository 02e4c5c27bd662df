/* The back end for a debugger's inferior, whose memory is read through GDB's callbacks. */
#include "core_reader/target/backend.h"

#include <inttypes.h>

struct inferior {
    struct debugger debugger;
    bool has_current_mappings;
};

static bool read_without_files(struct target *target, address from, void *buffer, size_t size)
{
    return ((const struct inferior *)target->state)->debugger.read(from, buffer, size);
}

static struct error *read_inferior(struct target *target, address from, void *buffer, size_t size)
{
    if (fits(from % SMALLEST_PAGE, size, SMALLEST_PAGE)
            ? target_read_cached(target, from, buffer, size)
            : read_without_files(target, from, buffer, size))
        return NULL;
    return error_new("the debugger cannot read %zu bytes at 0x%" PRIx64 ".", size, from);
}

static struct error *refresh(struct target *target)
{
    struct inferior *inferior = target->state;
    const struct mapping *mappings = NULL;
    size_t count = 0;
    if (inferior->has_current_mappings)
        return NULL;
    if (!inferior->debugger.list_mappings(&mappings, &count))
        return error_new("the debugger cannot list the program's memory.");
    inferior->has_current_mappings = true;
    g_array_set_size(target->mappings, 0);
    for (size_t i = 0; i < count; i++)
        target_add_mapping(target, mappings[i]);
    target_find_modules(target);
    return NULL;
}

void target_follow_debugger(struct target *target, const struct debugger *debugger)
{
    struct inferior *inferior = target->state;
    *inferior = (struct inferior){*debugger};
    target_reset_cache(target);
    target_forget_views(target);
    g_array_set_size(target->threads, 0);
    for (size_t i = 0; i < debugger->thread_count; i++)
        target_add_thread(target, debugger->threads[i].id, debugger->threads[i].registers);
}

/* The debugger's executable may be a copy at another path. If no module has that path, the module
 * is found by comparing contents. */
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
    static const struct target_operations operations = {.read = read_inferior,
                                                        .read_without_files = read_without_files,
                                                        .destroy = g_free,
                                                        .refresh = refresh};
    CLEANUP(target)
    struct target *opened = target_create(&operations, g_new0(struct inferior, 1), files);
    g_autofree char *name = g_strdup_printf("process %d", debugger->pid);
    opened->info.name = target_keep_string(opened, name);
    opened->info.pid = debugger->pid;
    opened->arch = arch_of_elf(ELFCLASS64, debugger->elf_machine);
    if (!opened->files.executable)
        opened->files.executable = target_keep_string(opened, debugger->executable);

    target_follow_debugger(opened, debugger);
    TRY(refresh(opened));
    TRY(find_executable(opened, debugger->executable));
    opened->info.command = opened->info.executable;
    *target = g_steal_pointer(&opened);
    return NULL;
}
