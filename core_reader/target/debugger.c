/* The target that a debugger reads for us. */
#include "core_reader/target/backend.h"

#include <inttypes.h>
#include <stdlib.h>

/* A read costs microseconds, and far more behind gdbserver. So small ones go through whole pages.
 */
enum { CACHED_PAGES = 1024 };

struct inferior {
    struct debugger debugger;
    uint64_t stop, stop_of_mappings;
    struct page {
        uint64_t stop;
        address start;
        char bytes[SMALLEST_PAGE];
    } pages[CACHED_PAGES];
};

static const struct page *page_at(struct inferior *inferior, address start)
{
    struct page *page = &inferior->pages[start / SMALLEST_PAGE % CACHED_PAGES];
    if (page->stop != inferior->stop || page->start != start) {
        page->start = start;
        page->stop =
            inferior->debugger.read(start, page->bytes, sizeof page->bytes) ? inferior->stop : 0;
    }
    return page->stop ? page : NULL;
}

static struct error *read_inferior(struct target *target, address from, void *buffer, size_t size)
{
    struct inferior *inferior = target->state;
    size_t offset = from % SMALLEST_PAGE;
    bool is_small = offset + size <= SMALLEST_PAGE;
    const struct page *page = is_small ? page_at(inferior, from - offset) : NULL;
    if (page)
        memcpy(buffer, page->bytes + offset, size);
    if (page || (!is_small && inferior->debugger.read(from, buffer, size)))
        return NULL;
    return error_new("the debugger cannot read %zu bytes at 0x%" PRIx64 ".", size, from);
}

static struct error *refresh(struct target *target)
{
    struct inferior *inferior = target->state;
    const struct mapping *mappings = NULL;
    size_t count = 0;
    if (inferior->stop_of_mappings == inferior->stop)
        return NULL;
    if (!inferior->debugger.list_mappings(&mappings, &count))
        return error_new("the debugger cannot list the program's memory.");
    inferior->stop_of_mappings = inferior->stop;
    g_array_set_size(target->mappings, 0);
    for (size_t i = 0; i < count; i++)
        target_add_mapping(target, mappings[i]);
    target_sort_mappings(target);
    target_find_modules(target);
    return NULL;
}

void target_follow_debugger(struct target *target, const struct debugger *debugger)
{
    struct inferior *inferior = target->state;
    inferior->debugger = *debugger;
    inferior->stop++;
    target_forget_views(target);
    g_array_set_size(target->threads, 0);
    for (size_t i = 0; i < debugger->thread_count; i++)
        target_add_thread(target, debugger->threads[i].id, debugger->threads[i].registers);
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
    static const struct target_operations operations = {
        .read = read_inferior, .destroy = g_free, .refresh = refresh};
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
