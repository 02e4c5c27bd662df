#include "core_reader/target/process_memory.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#define PAGE ((size_t)getpagesize())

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

static int open_proc_file(pid_t thread, const char *name)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", thread, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

/* A kernel may be built without pagemap. Every page is then taken to be copy-on-write. */
bool process_memory_open(struct process_memory *memory)
{
    memory->pagemap = open_proc_file(memory->thread, "pagemap");
    memory->mem = open_proc_file(memory->thread, "mem");
    return memory->mem >= 0;
}

void process_memory_close(struct process_memory *memory)
{
    if (memory->pagemap >= 0)
        close(memory->pagemap);
    if (memory->mem >= 0)
        close(memory->mem);
    memory->pagemap = memory->mem = -1;
}

static bool read_entries(const struct process_memory *memory, address from, uint64_t *entries,
                         size_t count)
{
    size_t size = count * sizeof *entries;
    off_t offset = (off_t)(from / PAGE * sizeof *entries);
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

/* /proc/PID/mem is for touched pages only: elsewhere it would make a stack grow. */
ssize_t process_memory_read(const struct process_memory *memory, address from, void *buffer,
                            size_t size)
{
    uint64_t entries[PAGES_PER_READ];
    size_t pages = MIN((from % PAGE + size - 1) / PAGE + 1, PAGES_PER_READ);
    struct page_run run = {{from, from + size}, .is_copy_on_write = true};
    if (read_entries(memory, from, entries, pages)) {
        size_t alike = 1;
        run.is_copy_on_write = is_copy_on_write(entries[0]);
        while (alike < pages && is_copy_on_write(entries[alike]) == run.is_copy_on_write)
            alike++;
        run.range.end = MIN(run.range.end, (from / PAGE + alike) * PAGE);
    }
    return process_memory_read_run(memory, run, buffer);
}

static void add_run(GArray *runs, struct page_run run, address mapping_start)
{
    struct page_run *last = runs->len ? &g_array_index(runs, struct page_run, runs->len - 1) : NULL;
    if (last && last->range.end == run.range.start && run.range.start != mapping_start &&
        last->is_copy_on_write == run.is_copy_on_write)
        last->range.end = run.range.end;
    else
        g_array_append_val(runs, run);
}

static void add_touched(GArray *runs, const struct process_memory *memory,
                        const struct mapping *mapping)
{
    uint64_t entries[PAGES_PER_SCAN];
    for (address at = mapping->start; at < mapping->end;) {
        size_t pages = MIN((mapping->end - at) / PAGE, PAGES_PER_SCAN);
        if (!read_entries(memory, at, entries, pages)) {
            add_run(runs, (struct page_run){{at, mapping->end}, true}, mapping->start);
            return;
        }
        for (size_t i = 0; i < pages; i++, at += PAGE) {
            struct page_run page = {{at, at + PAGE}, is_copy_on_write(entries[i])};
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
