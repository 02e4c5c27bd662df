/* Copies a live process: chooses the mappings to copy, and a moment when its heap is consistent. */
#include "core_reader/target/live.h"
#include "core_reader/target/procfs.h"

enum { CAPTURE_ATTEMPTS = 12, FIRST_WAIT_US = 200 };

/* Whether a mapping is an ELF file's data. The header in memory tells, even if the file is gone. */
static bool is_data_of_module(struct target *target, const struct mapping *mapping)
{
    const struct module *module = target_module_at(target, mapping->start);
    char magic[SELFMAG];
    return module && (module->image ||
                      (module->start < mapping->start &&
                       succeeded(live_read_process(target, module->start, magic, sizeof magic)) &&
                       memcmp(magic, ELFMAG, SELFMAG) == 0));
}

/* Whether a read-only mapping was written by the dynamic linker (RELRO). */
static bool is_relocated(struct target *target, const struct mapping *mapping)
{
    const struct module *module = mapping->path ? target_module_at(target, mapping->start) : NULL;
    char byte = 0;
    return module && module->image && module_read(module, mapping->end - 1, &byte, 1, false) &&
           !module_read(module, mapping->end - 1, &byte, 1, true);
}

/* Leaves out files that are mapped as data: they hold no heap, and reading would fault them in. */
static GArray *mappings_to_copy(struct target *target)
{
    GArray *chosen = g_array_new(false, false, sizeof(struct mapping));
    for (size_t i = 0; i < target->mappings->len; i++) {
        struct mapping mapping = g_array_index(target->mappings, struct mapping, i);
        mapping.path = mapping_is_huge_pages(&mapping) ? NULL : mapping.path;
        if (mapping.is_private_data ? !mapping.path || is_data_of_module(target, &mapping)
                                    : is_relocated(target, &mapping))
            g_array_append_val(chosen, mapping);
    }
    return chosen;
}

static struct error *copy_when_consistent(struct target *target, struct copy *copy,
                                          bool (*is_consistent)(void *), void *context)
{
    struct live *live = target->state;
    g_autoptr(GArray) earlier = mappings_to_copy(target);
    TRY(copy_run(copy, COPY_PREPARE, &live->memory, earlier));
    live->shared_size = procfs_shared_size(live->memory.thread); /* slow, so not while stopped */
    struct task_status status;
    /* A process that a signal has stopped will not reach a better moment. */
    bool is_halted = procfs_status(live->memory.thread, &status) && status.state == 'T';
    int attempts = is_halted ? 1 : CAPTURE_ATTEMPTS;
    TRY(target_stop(target));
    for (int attempt = 1; attempt < attempts && !is_consistent(context); attempt++) {
        target_resume(target);
        g_usleep((gulong)FIRST_WAIT_US << attempt);
        TRY(target_stop(target));
    }
    procfs_status(live->memory.thread, &live->status);
    g_autofree char *directory = g_strdup_printf("/proc/%d/cwd", live->memory.thread);
    g_free(live->directory);
    live->directory = g_file_read_link(directory, NULL);
    target->info.taken_at = g_get_real_time() * 1000;
    g_autoptr(GArray) mappings = mappings_to_copy(target);
    TRY(copy_run(copy, COPY_READ, &live->memory, mappings));
    return procfs_is_alive(live->memory.thread) ? NULL : live_has_ended(target);
}

/* The kernel's page of zeros looks like a shared page, but does not count as resident. */
static void add_resident_run(const struct live *live, struct page_run run, GArray *pages)
{
    size_t page = live->memory.page_size;
    size_t size = 0;
    const uint8_t *bytes = copy_find(live->copy, run.range.start, &size);
    if (bytes && !run.is_copy_on_write)
        range_append(pages, run.range);
    for (address at = run.range.start; bytes && run.is_copy_on_write && at < run.range.end;
         at += page, bytes += page) {
        if (!is_all_zeros(bytes, page))
            range_append(pages, (struct range){at, at + page});
    }
}

bool live_find_residence(struct target *target, struct residence *residence)
{
    const struct live *live = target->state;
    if (!live->copy)
        return false;
    const GArray *runs = copy_runs(live->copy);
    GArray *pages = g_array_new(false, false, sizeof(struct range));
    GArray *used_pages = g_array_new(false, false, sizeof(struct range));
    for (size_t i = 0; i < runs->len; i++) {
        struct page_run run = g_array_index(runs, struct page_run, i);
        if (run.is_anonymous_and_present)
            add_resident_run(live, run, pages);
        if (run.is_anonymous_and_present || run.is_swapped)
            add_resident_run(live, run, used_pages);
    }
    /* The kernel's counters may lag a little behind the page tables. */
    int64_t file_size = live->status.resident_file_size;
    int64_t size = MAX(live->status.resident_size, file_size + (int64_t)range_total(pages));
    *residence =
        (struct residence){pages, used_pages, file_size, size, MIN(live->shared_size, size)};
    return true;
}

struct error *target_capture(struct target *target, bool (*is_consistent)(void *), void *context)
{
    struct live *live = target->state;
    if (!target->info.is_running || live->copy)
        return NULL;
    struct copy *copy = copy_create();
    struct error *error = copy_when_consistent(target, copy, is_consistent, context);
    live->copy = error ? NULL : g_steal_pointer(&copy);
    target_resume(target);
    g_clear_pointer(&copy, copy_destroy);
    return error;
}
