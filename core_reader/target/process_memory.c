#include "core_reader/target/process_memory.h"

#include "core_reader/target/procfs.h"

#include <errno.h>
#include <sys/uio.h>
#include <unistd.h>

enum { PAGES_PER_READ = 512, PAGES_PER_SCAN = 8192 };

/* Bits of a page's entry, from the kernel's pagemap.rst. A guard page counts as swapped. */
static const uint64_t is_present = UINT64_C(1) << 63, is_swapped = UINT64_C(1) << 62,
                      is_file_or_shared = UINT64_C(1) << 61, is_guard = UINT64_C(1) << 58,
                      is_exclusive = UINT64_C(1) << 56;

static bool is_touched(uint64_t entry)
{
    return entry & (is_present | is_swapped) && !(entry & is_guard);
}

static bool is_copy_on_write(uint64_t entry)
{
    return is_touched(entry) && !(entry & (is_file_or_shared | is_exclusive));
}

/* A kernel may be built without pagemap. Every page is then taken to be copy-on-write. */
struct error *process_memory_open(struct process_memory *memory, const struct target *target)
{
    memory->page_size = target_page_size(target);
    memory->pagemap = procfs_open(memory->thread, "pagemap");
    memory->mem = procfs_open(memory->thread, "mem");
    if (memory->mem >= 0)
        return NULL;
    return errno == EACCES || errno == EPERM
               ? procfs_explain_denial(memory->thread)
               : error_new("cannot read %s: %s.", target_info(target)->name, g_strerror(errno));
}

void process_memory_close(struct process_memory *memory)
{
    if (memory->pagemap >= 0)
        close(memory->pagemap);
    if (memory->mem >= 0)
        close(memory->mem);
}

static bool read_entries(const struct process_memory *memory, address from, uint64_t *entries,
                         size_t count)
{
    size_t size = count * sizeof *entries;
    off_t offset = (off_t)(from / memory->page_size * sizeof *entries);
    return pread(memory->pagemap, entries, size, offset) == (ssize_t)size;
}

ssize_t process_memory_read_run(const struct process_memory *memory, struct page_run run,
                                void *buffer)
{
    size_t size = run.range.end - run.range.start;
    if (!run.is_copy_on_write) {
        struct iovec remote = {GSIZE_TO_POINTER(run.range.start), size};
        return process_vm_readv(memory->thread, &(struct iovec){buffer, size}, 1, &remote, 1, 0);
    }
    ssize_t count = pread(memory->mem, buffer, size, (off_t)run.range.start);
    if (count > 0)
        return count;
    /* The file reads as empty once the process has ended, or has become another program. */
    errno = count == 0 ? ESRCH : EFAULT;
    return -1;
}

/* Uses /proc/PID/mem only for touched pages, since reading others could make a stack grow. */
ssize_t process_memory_read(const struct process_memory *memory, address from, void *buffer,
                            size_t size)
{
    uint64_t entries[PAGES_PER_READ];
    size_t page = memory->page_size;
    size_t pages = MIN((from % page + size - 1) / page + 1, PAGES_PER_READ);
    struct page_run run = {{from, from + size}, .is_copy_on_write = true};
    if (read_entries(memory, from, entries, pages)) {
        size_t alike = 1;
        run.is_copy_on_write = is_copy_on_write(entries[0]);
        while (alike < pages && is_copy_on_write(entries[alike]) == run.is_copy_on_write)
            alike++;
        run.range.end = MIN(run.range.end, (from / page + alike) * page);
    }
    return process_memory_read_run(memory, run, buffer);
}

static void add_run(GArray *runs, struct page_run run, address mapping_start)
{
    struct page_run *last = runs->len ? &g_array_index(runs, struct page_run, runs->len - 1) : NULL;
    if (last && last->range.end == run.range.start && run.range.start != mapping_start &&
        last->is_copy_on_write == run.is_copy_on_write &&
        last->is_anonymous_and_present == run.is_anonymous_and_present &&
        last->is_swapped == run.is_swapped)
        last->range.end = run.range.end;
    else
        g_array_append_val(runs, run);
}

static void add_touched(GArray *runs, const struct process_memory *memory,
                        const struct mapping *mapping)
{
    uint64_t entries[PAGES_PER_SCAN];
    for (address at = mapping->start; at < mapping->end;) {
        size_t pages = MIN((mapping->end - at) / memory->page_size, PAGES_PER_SCAN);
        if (!read_entries(memory, at, entries, pages)) {
            add_run(runs, (struct page_run){{at, mapping->end}, true, !mapping->path},
                    mapping->start);
            return;
        }
        for (size_t i = 0; i < pages; i++, at += memory->page_size) {
            struct page_run page = {{at, at + memory->page_size},
                                    is_copy_on_write(entries[i]),
                                    (entries[i] & (is_present | is_file_or_shared)) == is_present,
                                    is_touched(entries[i]) && entries[i] & is_swapped};
            if (mapping->path || is_touched(entries[i]))
                add_run(runs, page, mapping->start);
        }
    }
}

GArray *process_memory_touched(const struct process_memory *memory, const GArray *mappings)
{
    GArray *runs = g_array_new(false, false, sizeof(struct page_run));
    for (size_t i = 0; i < mappings->len; i++)
        add_touched(runs, memory, &g_array_index(mappings, struct mapping, i));
    return runs;
}
