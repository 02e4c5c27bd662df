/* Adds the objects of a libgc heap to the graph. Their first type is their kind and size class. */
#include "core_reader/base/progress.h"
#include "core_reader/boehm/graph.h"

#include <inttypes.h>

struct tallies {
    struct tally marked, marked_but_free;
};

static char *kind_name(const struct graph *graph, const struct block *block)
{
    enum { DESCRIPTOR_IN_LAST_WORD = -WORD | 3 };
    static const char *const names[] = {"atomic", "normal", "uncollectable",
                                        "atomic uncollectable"};
    uint64_t gcj_kind = 0;
    if (block->kind <= KIND_UNCOLLECTABLE || is_uncollectable(graph, block))
        return g_strdup(names[block->kind]);
    if (gc_variable(graph->gc, "GC_gcj_kind", &gcj_kind) && block->kind == gcj_kind)
        return g_strdup("gcj");
    if (gc_kind(graph->gc, block->kind).descriptor == (uint64_t)DESCRIPTOR_IN_LAST_WORD)
        return g_strdup("typed");
    return g_strdup_printf("kind %u", block->kind);
}

/* Large objects have a class for each power of two. */
static uint64_t size_class_of(const struct block *block)
{
    return block->size <= MAX_SMALL_SIZE ? block->size
                                         : UINT64_C(1) << g_bit_storage(block->size - 1);
}

static const char *name_of(const struct graph *graph, const struct block *block)
{
    enum { UNIT_BITS = 10 };
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB"};
    g_autofree char *kind = kind_name(graph, block);
    uint64_t size = size_class_of(block);
    size_t unit = (g_bit_storage(size / 2) - 1) / UNIT_BITS;
    uint64_t upper_bound = size >> unit * UNIT_BITS;
    g_autofree char *name = size <= MAX_SMALL_SIZE
                                ? g_strdup_printf("%s %" PRIu64 " B", kind, size)
                                : g_strdup_printf("%s %" PRIu64 "-%" PRIu64 " %s", kind,
                                                  upper_bound / 2, upper_bound, units[unit - 1]);
    return intern_bytes(name);
}

static uint32_t type_of_block(struct graph *graph, GHashTable *known, const struct block *block)
{
    void *key = GSIZE_TO_POINTER(size_class_of(block) << 8 | block->kind);
    void *number = NULL;
    if (!g_hash_table_lookup_extended(known, key, NULL, &number)) {
        number = GUINT_TO_POINTER(heap_type_number(graph->heap, name_of(graph, block)));
        g_hash_table_insert(known, key, number);
    }
    return GPOINTER_TO_UINT(number);
}

static void count(struct tally *tally, const struct block *block, bool is_counted)
{
    tally->count += is_counted;
    tally->size += is_counted * block->size;
}

/* An object that is neither marked nor free was allocated after the last collection. */
static struct error *add_block(struct graph *graph, const struct block *block, uint32_t type,
                               struct tallies *tallies)
{
    for (size_t slot = 0, slots = block_slots(block); slot < slots; slot++) {
        bool is_marked = slot_set_has(&block->marked, slot);
        bool is_free = slot_set_has(&block->free, slot);
        count(&tallies->marked, block, is_marked);
        count(&tallies->marked_but_free, block, is_marked && is_free);
        if (!is_free)
            TRY(heap_add_object(graph->heap, block->start + slot * block->size,
                                block->size / HEAP_UNIT, type,
                                graph->has_valid_marks && !is_marked ? OBJECT_IS_YOUNG : 0));
    }
    return NULL;
}

static void add_counters(struct graph *graph, const struct tallies *tallies)
{
    const char *caveat = graph->has_valid_marks ? NULL : "a collection is under way";
    const struct counter counters[] = {
        {"marked_objects", (int64_t)tallies->marked.count, NULL, caveat},
        {"marked_bytes", (int64_t)tallies->marked.size, "bytes", caveat},
        {"marked_free_objects", (int64_t)tallies->marked_but_free.count, NULL, caveat},
        {"marked_free_bytes", (int64_t)tallies->marked_but_free.size, "bytes", caveat},
    };
    g_array_append_vals(graph->snapshot->counters, counters, G_N_ELEMENTS(counters));
}

struct error *objects_list(struct graph *graph)
{
    g_autoptr(GHashTable) known = g_hash_table_new(NULL, NULL);
    struct tallies tallies = {0};
    for (size_t i = 0; i < graph->blocks.count; i++) {
        const struct block *block = &graph->blocks.all[i];
        TRY(progress_step("Finding the objects", i * MAX_SLOTS, graph->blocks.count * MAX_SLOTS));
        TRY(add_block(graph, block, type_of_block(graph, known, block), &tallies));
    }
    add_counters(graph, &tallies);
    return heap_end_objects(graph->heap);
}
