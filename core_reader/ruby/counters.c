/* Reads the collector's counters (the main keys of GC.stat), its state and its settings. */
#include "core_reader/ruby/gc_settings.h"
#include "core_reader/ruby/pages.h"
#include "core_reader/ruby/reader.h"

enum { NS_PER_MS = 1000000 };

static void add(GArray *counters, const char *name, uint64_t value, const char *unit)
{
    struct counter counter = {name, (int64_t)value, unit};
    g_array_append_val(counters, counter);
}

/* Depending on the series, a counter is in the object space or in each of its heaps. */
static uint64_t total(struct vm *vm, unsigned offset, unsigned heap_offset)
{
    if (heap_offset)
        return space_sum(vm, heap_offset);
    return offset < vm->layout->space.heaps ? vm_word(vm, vm->space + offset)
                                            : space_word(vm, offset);
}

static void add_collections(struct vm *vm, GArray *counters)
{
    const struct space_layout *layout = &vm->layout->space;
    uint64_t time = space_word(vm, layout->time);
    uint64_t sweeping = layout->sweeping_time ? space_word(vm, layout->sweeping_time) : 0;
    add(counters, "count", space_word(vm, layout->count), NULL);
    add(counters, "minor_gc_count", space_word_before_count(vm, BEFORE_COUNT_MINOR), NULL);
    add(counters, "major_gc_count", space_word_before_count(vm, BEFORE_COUNT_MAJOR), NULL);
    add(counters, "compact_count", space_word_before_count(vm, BEFORE_COUNT_COMPACTIONS), NULL);
    add(counters, "time", (time + sweeping) / NS_PER_MS, "ms");
    if (layout->sweeping_time) {
        add(counters, "marking_time", time / NS_PER_MS, "ms");
        add(counters, "sweeping_time", sweeping / NS_PER_MS, "ms");
    }
}

static struct error *add_slots(struct vm *vm, GArray *counters)
{
    const struct space_layout *layout = &vm->layout->space;
    uint64_t slots = space_sum(vm, layout->heap_slots) + space_sum(vm, layout->heap_tomb_slots);
    uint64_t allocated = total(vm, layout->allocated, layout->heap_allocated);
    uint64_t freed = total(vm, layout->freed, layout->heap_freed);
    uint64_t zombies = total(vm, layout->zombies, layout->heap_zombies);
    uint64_t old = space_word(vm, layout->old_objects);
    uint64_t last_major = space_word(vm, layout->last_major);
    /* 4.0 counts allocations in batches, so it may have freed more than it has counted. */
    uint64_t live = MAX(allocated, freed + zombies) - freed - zombies;
    if (live > slots || old > slots || last_major > space_word(vm, layout->count))
        return error_new("Ruby's object counters are not where gcwhy expects.");
    /* A collection that is starting is in the count, but is not yet minor or major. */
    uint64_t of_known_kind = space_word_before_count(vm, BEFORE_COUNT_MINOR) +
                             space_word_before_count(vm, BEFORE_COUNT_MAJOR);
    if (space_word(vm, layout->count) - of_known_kind > 1)
        return error_new("the runtime's counters are damaged: its collections do not add up.");
    add(counters, "heap_allocated_pages", page_count(vm), NULL);
    add(counters, "heap_available_slots", slots, NULL);
    add(counters, "heap_live_slots", live, NULL);
    add(counters, "heap_free_slots", slots - live - zombies, NULL);
    add(counters, "heap_final_slots", zombies, NULL);
    add(counters, "heap_marked_slots", space_word(vm, layout->pages - WORD), NULL);
    add(counters, "total_allocated_objects", allocated, NULL);
    add(counters, "total_freed_objects", freed, NULL);
    add(counters, "old_objects", old, NULL);
    add(counters, "old_objects_limit", space_word(vm, layout->old_objects + WORD), NULL);
    add(counters, "malloc_increase_bytes", total(vm, layout->malloc_increase, 0), "bytes");
    add(counters, "malloc_increase_bytes_limit", total(vm, layout->malloc_limit, 0), "bytes");
    add(counters, "oldmalloc_increase_bytes", total(vm, layout->old_malloc_increase, 0), "bytes");
    add(counters, "oldmalloc_increase_bytes_limit", total(vm, layout->old_malloc_limit, 0),
        "bytes");
    return NULL;
}

struct error *ruby_read_counters(struct vm *vm, struct snapshot *snapshot)
{
    g_autoptr(GArray) counters = g_array_new(false, false, sizeof(struct counter));
    add_collections(vm, counters);
    CLEANUP(error) struct error *error = add_slots(vm, counters);
    uint64_t pages = page_count(vm);
    bool is_collecting = space_has(vm, SPACE_IS_COLLECTING);
    TRY(vm_take_failure(vm));
    for (size_t i = 0; is_collecting && i < counters->len; i++)
        g_array_index(counters, struct counter, i).caveat = "a collection was in progress";
    g_array_append_vals(snapshot->counters, counters->data, counters->len);
    if (!error)
        snapshot->heap_size = (int64_t)(pages * vm->layout->space.page_size);
    return g_steal_pointer(&error);
}

struct error *ruby_read_settings(struct vm *vm, struct snapshot *snapshot)
{
    uint64_t defaults[RUBY_PARAMETERS];
    size_t offset = ruby_find_parameters(vm->data.initial, vm->data.initial_size, defaults);
    if (!offset)
        return error_new("the RUBY_GC_ settings cannot be found, as this Ruby has other defaults.");
    struct ruby_parameters values;
    address at = vm->data.range.start + offset - offsetof(struct ruby_parameters, others);
    TRY(target_read(vm->target, at, &values, sizeof values));
    struct figures figures = {0};
    ruby_add_settings(&figures, vm->layout, &values, defaults, space_has(vm, SPACE_IS_DISABLED));
    snapshot_add_figures(snapshot, &figures);
    return vm_take_failure(vm);
}

/* A Ractor's cache has a free list, a page and a count for each heap. */
enum { CACHE_HEAPS = 8, CACHE_HEAP_SIZE = 24, CACHE_PAGE = 8, CACHE_COUNT = 16, MAX_BATCH = 1024 };

static bool is_allocation_cache(struct vm *vm, address at)
{
    const struct space_layout *layout = &vm->layout->space;
    bool has_page = false;
    for (size_t i = 0; i < layout->heap_count; i++) {
        address heap = at + CACHE_HEAPS + i * CACHE_HEAP_SIZE;
        address page = vm_peek_word(vm, heap + CACHE_PAGE);
        has_page |= page != 0;
        if ((page && (uint16_t)vm_peek_word(vm, page) != BASE_SLOT_SIZE << i) ||
            vm_peek_word(vm, heap + CACHE_COUNT) > MAX_BATCH)
            return false;
    }
    return has_page;
}

/* Finds the main Ractor's cache, whose counts GC.stat adds. Returns 0 just after a collection, when
 * the cache has no page by which to recognise it. */
static address find_allocation_cache(struct vm *vm)
{
    enum { RACTOR_SIZE = 1024 };
    address ractor = vm_word(vm, vm->at + VM_MAIN_RACTOR);
    error_ignore(target_refresh(vm->target)); /* the old mappings may be enough */
    for (size_t offset = 0; offset < RACTOR_SIZE; offset += WORD) {
        address cache = vm_peek_word(vm, ractor + offset);
        if (is_allocation_cache(vm, cache))
            return cache;
    }
    return 0;
}

static void count_allocations(struct vm *vm, address *cache, struct gc_totals *totals)
{
    const struct space_layout *layout = &vm->layout->space;
    if (!layout->heap_allocated) {
        totals->allocated_objects = (int64_t)total(vm, layout->allocated, 0);
        totals->allocated_bytes =
            layout->heap_count == 1
                ? (int64_t)((uint64_t)totals->allocated_objects * BASE_SLOT_SIZE)
                : -1;
        return;
    }
    if (layout->counts_in_batches && !*cache && !(*cache = find_allocation_cache(vm)))
        return;
    uint64_t objects = 0;
    uint64_t bytes = 0;
    for (size_t i = 0; i < layout->heap_count; i++) {
        uint64_t count =
            vm_word(vm, vm->space + layout->heaps + i * layout->heap_size + layout->heap_allocated);
        count += *cache ? vm_word(vm, *cache + CACHE_HEAPS + i * CACHE_HEAP_SIZE + CACHE_COUNT) : 0;
        objects += count;
        bytes += count * BASE_SLOT_SIZE << i;
    }
    totals->allocated_objects = (int64_t)objects;
    totals->allocated_bytes = (int64_t)bytes;
}

struct error *ruby_read_gc_totals(struct program *program, address function G_GNUC_UNUSED,
                                  struct gc_totals *totals)
{
    CLEANUP(vm) struct vm *vm = NULL;
    TRY(ruby_open_at_stop(program, &vm));
    totals->minor = (int64_t)space_word_before_count(vm, BEFORE_COUNT_MINOR);
    totals->major = (int64_t)space_word_before_count(vm, BEFORE_COUNT_MAJOR);
    totals->compactions = (int64_t)space_word_before_count(vm, BEFORE_COUNT_COMPACTIONS);
    totals->collections = (int64_t)((uint64_t)totals->minor + (uint64_t)totals->major);
    totals->heap_size = (int64_t)(page_count(vm) * vm->layout->space.page_size);
    count_allocations(vm, &((struct ruby_program *)program)->allocation_cache, totals);
    return vm_take_failure(vm);
}

const char *gc_by_name(uint32_t reason)
{
    enum { GC_BY_SHIFT = 8, GC_BY_MASK = 0x1f };
    static const char *const names[] = {"newobj", "malloc", "method", "capi", "stress"};
    uint32_t bits = reason >> GC_BY_SHIFT & GC_BY_MASK;
    return bits ? names[__builtin_ctz(bits)] : NULL;
}

struct error *ruby_read_gc_state(struct vm *vm, struct ruby_gc_state *gc)
{
    enum { MAJOR_BY_MASK = 0x2f };
    static const char *const names[] = {"nofree", "oldgen", "shady", "force", NULL, "oldmalloc"};
    uint32_t reason = (uint32_t)space_word_before_count(vm, BEFORE_COUNT_REASON);
    gc->is_collecting = space_has(vm, SPACE_IS_COLLECTING);
    gc->is_marking = space_has(vm, SPACE_IS_MARKING);
    gc->is_sweeping = space_has(vm, SPACE_IS_SWEEPING);
    gc->count = space_word(vm, vm->layout->space.count);
    gc->majors = space_word_before_count(vm, BEFORE_COUNT_MAJOR);
    gc->compactions = space_word_before_count(vm, BEFORE_COUNT_COMPACTIONS);
    gc->pages = page_count(vm);
    gc->gc_by = gc_by_name(reason);
    gc->major_by = reason & MAJOR_BY_MASK ? names[__builtin_ctz(reason & MAJOR_BY_MASK)] : NULL;
    return vm_take_failure(vm);
}
