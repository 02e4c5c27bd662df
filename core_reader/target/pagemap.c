#include "core_reader/target/pagemap.h"

#include <fcntl.h>
#include <unistd.h>

enum { PAGE = 4096, PAGES_PER_READ = 8192 };

/* Bits of an entry, from the kernel's pagemap.rst. A guard page counts as swapped. */
static const uint64_t is_present = UINT64_C(1) << 63, is_swapped = UINT64_C(1) << 62,
                      is_guard = UINT64_C(1) << 58;

static void add_run(GArray *runs, struct range run, address mapping_start)
{
    struct range *last = runs->len ? &g_array_index(runs, struct range, runs->len - 1) : NULL;
    if (last && last->end == run.start && run.start != mapping_start)
        last->end = run.end;
    else
        g_array_append_val(runs, run);
}

static void add_touched(GArray *runs, int pagemap, const struct mapping *mapping)
{
    uint64_t entries[PAGES_PER_READ];
    for (address at = mapping->start; at < mapping->end;) {
        size_t size = MIN((mapping->end - at) / PAGE, PAGES_PER_READ) * sizeof *entries;
        if (mapping->path ||
            pread(pagemap, entries, size, (off_t)(at / PAGE * sizeof *entries)) != (ssize_t)size) {
            add_run(runs, (struct range){at, mapping->end}, mapping->start);
            return;
        }
        for (size_t i = 0; i < size / sizeof *entries; i++, at += PAGE) {
            if (entries[i] & (is_present | is_swapped) && !(entries[i] & is_guard))
                add_run(runs, (struct range){at, at + PAGE}, mapping->start);
        }
    }
}

GArray *pagemap_touched(pid_t thread, const GArray *mappings)
{
    GArray *runs = g_array_new(false, false, sizeof(struct range));
    g_autofree char *path = g_strdup_printf("/proc/%d/pagemap", thread);
    int pagemap = open(path, O_RDONLY | O_CLOEXEC);
    for (size_t i = 0; i < mappings->len; i++)
        add_touched(runs, pagemap, &g_array_index(mappings, struct mapping, i));
    if (pagemap >= 0)
        close(pagemap);
    return runs;
}
