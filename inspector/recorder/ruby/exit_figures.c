/* Reads Ruby's GC counters and settings when the program exits. */
#include "core_reader/arch/arch.h"
#include "core_reader/ruby/gc_settings.h"
#include "inspector/recorder/base/files.h"
#include "inspector/recorder/base/loader.h"
#include "inspector/recorder/ruby/api.h"

/* Keys of GC.stat. Its first call interned them all, so looking them up allocates nothing. */
static const struct key {
    const char *name, *unit;
    bool needs_split_time;
} KEYS[] = {
    {"count"},
    {"minor_gc_count"},
    {"major_gc_count"},
    {"compact_count"},
    {"time", "ms"},
    {"marking_time", "ms", true},
    {"sweeping_time", "ms", true},
    {"heap_allocated_pages"},
    {"heap_available_slots"},
    {"heap_live_slots"},
    {"heap_free_slots"},
    {"heap_final_slots"},
    {"heap_marked_slots"},
    {"total_allocated_objects"},
    {"total_freed_objects"},
    {"old_objects"},
    {"old_objects_limit"},
    {"malloc_increase_bytes", "bytes"},
    {"malloc_increase_bytes_limit", "bytes"},
    {"oldmalloc_increase_bytes", "bytes"},
    {"oldmalloc_increase_bytes_limit", "bytes"},
    {NULL},
};

static void add_counters(struct figures *figures)
{
    for (const struct key *key = KEYS; key->name; key++) {
        if (key->needs_split_time && !ruby.layout->space.sweeping_time)
            continue;
        size_t value = ruby.rb_gc_stat(ruby.rb_id2sym(ruby.rb_intern(key->name)));
        figures_add_counter(figures, (struct counter){key->name, (int64_t)value, key->unit});
    }
    figures->heap_size = ruby_host_heap_size();
}

/* Ruby has no getter for this; only rb_gc_enable returns the previous state. */
static bool is_disabled(void)
{
    bool was_disabled = ruby.rb_gc_enable() != RUBY_FALSE;
    if (was_disabled)
        ruby.rb_gc_disable();
    return was_disabled;
}

static void add_settings_from(struct figures *figures, struct mapped_file file, uintptr_t bias)
{
    const Elf64_Ehdr *header = (const void *)file.bytes;
    const Elf64_Phdr *segments = (const void *)(file.bytes + header->e_phoff);
    for (const Elf64_Phdr *each = segments; each < segments + header->e_phnum; each++) {
        const uint8_t *data = file_part(file, each->p_offset, each->p_filesz);
        uint64_t defaults[RUBY_PARAMETERS];
        size_t offset = data && each->p_type == PT_LOAD && each->p_flags & PF_W
                            ? ruby_find_parameters(data, each->p_filesz, defaults)
                            : 0;
        uintptr_t at = bias + each->p_vaddr + offset - offsetof(struct ruby_parameters, others);
        if (offset)
            ruby_add_settings(figures, ruby.layout, (const void *)at, defaults, is_disabled());
    }
}

/* The defaults are read from Ruby's file. Its first page, with the build id, shows if it
 * changed. */
static void add_settings(struct figures *figures)
{
    struct dl_find_object module;
    if (loader.find_object(ruby.rb_gc_stat, &module) != 0)
        return;
    bool is_executable = module.dlfo_link_map == loader.executable;
    struct mapped_file file =
        file_map(is_executable ? "/proc/self/exe" : module.dlfo_link_map->l_name);
    if (file.size >= SMALLEST_PAGE && memcmp(file.bytes, module.dlfo_map_start, SMALLEST_PAGE) == 0)
        add_settings_from(figures, file, module.dlfo_link_map->l_addr);
    file_unmap(file);
}

void ruby_gather_figures(struct figures *figures)
{
    add_counters(figures);
    add_settings(figures);
}
