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

/* What the process has written to such a file is anonymous memory. */
static GArray *find_uncopied_runs(struct target *target, const GArray *copied)
{
    g_autoptr(GArray) files = g_array_new(false, false, sizeof(struct mapping));
    for (size_t i = 0; i < target->mappings->len; i++) {
        const struct mapping *mapping = &g_array_index(target->mappings, struct mapping, i);
        if (mapping->is_private_data && !range_find(copied, mapping->start))
            g_array_append_vals(files, mapping, 1);
    }
    return process_memory_touched(&((struct live *)target->state)->memory, files);
}

static struct error *copy_when_consistent(struct target *target, struct copy *copy,
                                          bool (*is_consistent)(void *), void *context)
{
    struct live *live = target->state;
    g_autoptr(GArray) earlier = mappings_to_copy(target);
    TRY(copy_run(copy, COPY_PREPARE, &live->memory, earlier));
    /* These two are slow, so they are done while the process runs. */
    live->shared_size = procfs_shared_size(live->memory.thread);
    g_clear_pointer(&live->uncopied_runs, g_array_unref);
    live->uncopied_runs = find_uncopied_runs(target, earlier);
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

static void add_run(const struct live *live, struct page_run run, bool skips_zeros, GArray *pages)
{
    size_t size = 0;
    const uint8_t *bytes = copy_find(live->copy, run.range.start, &size);
    if (bytes && !(skips_zeros && run.is_copy_on_write)) {
        range_append(pages, run.range);
        return;
    }
    for (address at = run.range.start; bytes && at < run.range.end;
         at += SMALLEST_PAGE, bytes += SMALLEST_PAGE) {
        if (!is_all_zeros(bytes, SMALLEST_PAGE))
            range_append(pages, (struct range){at, at + SMALLEST_PAGE});
    }
}

/* The pages in use are those that the copy has, even if they are swapped out. */
enum page_choice { RESIDENT_PAGES, USED_PAGES };

static GArray *list_pages(const struct live *live, enum page_choice choice, bool skips_zeros)
{
    const GArray *runs = copy_runs(live->copy);
    GArray *pages = g_array_new(false, false, sizeof(struct range));
    for (size_t i = 0; i < runs->len; i++) {
        struct page_run run = g_array_index(runs, struct page_run, i);
        if (run.is_anonymous_and_present || (choice == USED_PAGES && run.is_swapped))
            add_run(live, run, skips_zeros, pages);
    }
    for (size_t i = 0; choice == RESIDENT_PAGES && i < live->uncopied_runs->len; i++) {
        struct page_run run = g_array_index(live->uncopied_runs, struct page_run, i);
        if (run.is_anonymous_and_present)
            g_array_append_val(pages, run.range);
    }
    range_sort(pages);
    return pages;
}

/* A page that was only ever read is the kernel's page of zeros, which is not resident. It looks
 * like a zeroed page that is shared after a fork, so the kernel's count decides which kind is
 * commoner. */
static bool has_pages_of_zeros(const struct live *live)
{
    g_autoptr(GArray) all = list_pages(live, RESIDENT_PAGES, false);
    g_autoptr(GArray) nonzero = list_pages(live, RESIDENT_PAGES, true);
    int64_t anonymous = live->status.resident_size - live->status.resident_file_size;
    return (int64_t)(range_total(all) + range_total(nonzero)) / 2 > anonymous;
}

bool live_find_residence(struct target *target, struct residence *residence)
{
    const struct live *live = target->state;
    if (!live->copy)
        return false;
    bool skips_zeros = has_pages_of_zeros(live);
    GArray *pages = list_pages(live, RESIDENT_PAGES, skips_zeros);
    /* The kernel's counters may lag a little behind the page tables. */
    int64_t file_size = live->status.resident_file_size;
    int64_t size = MAX(live->status.resident_size, file_size + (int64_t)range_total(pages));
    *residence = (struct residence){pages, list_pages(live, USED_PAGES, skips_zeros), file_size,
                                    size, MIN(live->shared_size, size)};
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
