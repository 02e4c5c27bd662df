/* Sums retained sizes up the dominator tree. */
#include "inspector/analysis/analysis.h"

#include "core_reader/base/progress.h"
#include "inspector/analysis/bitmap.h"

enum { LOOK_AHEAD = 16 };

static PREFETCHING void fetch(const struct heap *heap, object_id object)
{
    __builtin_prefetch(&heap->dominators[object]);
    __builtin_prefetch(&heap->retained_sizes[object], 1);
    __builtin_prefetch(&heap->retained_counts[object], 1);
    __builtin_prefetch(&heap->flags[object]);
}

static void add_external(struct heap *heap, object_id object, uint64_t size)
{
    heap->retained_externals[object] += size;
    heap->flags[object] |= OBJECT_RETAINS_EXTERNAL;
}

static void add_to_holder(struct heap *heap, object_id object)
{
    struct holder *holder = heap_holder(heap, heap->holder_of[object]);
    holder->retained_size += heap->retained_sizes[object];
    holder->retained_external_size += heap_retained_external(heap, object);
    holder->retained_count += heap->retained_counts[object];
    if (holder->largest == NO_OBJECT ||
        heap_retained_total(heap, object) >= heap_retained_total(heap, holder->largest))
        holder->largest = object;
}

/* Moves what a variable retains from its owner's holder to the variable's own holder. */
static void move_to_variable(struct heap *heap, const struct variable *variable)
{
    struct holder *outer = heap_holder(heap, heap->holder_of[variable->owner]);
    outer->retained_size -= heap->retained_sizes[variable->object];
    outer->retained_external_size -= heap_retained_external(heap, variable->object);
    outer->retained_count -= heap->retained_counts[variable->object];
    add_to_holder(heap, variable->object);
}

/* Each walk up the dominators ends at the first object that is marked already. */
static struct error *mark_estimates(struct heap *heap)
{
    TRY(SCRATCH_NEW(heap->retains_estimate, bitmap_words(heap->count)));
    for (size_t i = 0; i < heap->external_count && g_hash_table_size(heap->estimated_types); i++) {
        object_id object = heap->externals[i].object;
        if (!(heap->flags[object] & OBJECT_IS_REACHED) || !heap_external_is_estimate(heap, object))
            continue;
        heap_holder(heap, heap->holder_of[object])->retains_estimate = true;
        for (; object != NO_OBJECT && !bitmap_has(heap->retains_estimate, object);
             object = heap->dominators[object])
            bitmap_add(heap->retains_estimate, object);
    }
    return NULL;
}

struct error *retained_compute(struct heap *heap)
{
    TRY(SCRATCH_NEW(heap->retained_sizes, heap->count));
    TRY(SCRATCH_NEW(heap->retained_counts, heap->count));
    TRY(SCRATCH_NEW_SPARSE(heap->retained_externals, heap->count));
    for (object_id object = 0; object < heap->count; object++) {
        heap->retained_sizes[object] = heap_size_of(heap, object);
        heap->retained_counts[object] = 1;
    }
    for (size_t i = 0; i < heap->external_count; i++)
        add_external(heap, heap->externals[i].object, heap->externals[i].size);
    for (uint32_t i = heap->reached_count; i-- > 0;) {
        TRY(progress_step("Summing what is retained", heap->reached_count - i,
                          heap->reached_count));
        if (i >= LOOK_AHEAD)
            fetch(heap, heap->dominators_first[i - LOOK_AHEAD]);
        object_id object = heap->dominators_first[i];
        object_id dominator = heap->dominators[object];
        if (dominator == NO_OBJECT) {
            add_to_holder(heap, object);
            continue;
        }
        heap->retained_sizes[dominator] += heap->retained_sizes[object];
        heap->retained_counts[dominator] += heap->retained_counts[object];
        if (heap->flags[object] & OBJECT_RETAINS_EXTERNAL)
            add_external(heap, dominator, heap->retained_externals[object]);
    }
    for (size_t i = 0; i < heap->variable_count; i++)
        move_to_variable(heap, &heap->variables[i]);
    return mark_estimates(heap);
}

uint64_t retained_total(const struct heap *heap, struct under under)
{
    if (under.object != NO_OBJECT)
        return heap_retained_total(heap, under.object);
    uint64_t total = 0;
    for (uint32_t i = 0; i < heap->holders->len; i++) {
        const struct holder *holder = heap_holder(heap, i);
        if (!under.holder || holder->name == under.holder)
            total += holder->retained_size + holder->retained_external_size;
    }
    return total;
}

struct error *retained_uncertain(const struct heap *heap, const GArray *objects, uint64_t *sizes)
{
    AUTO_SCRATCH uint64_t *sums = NULL;
    TRY(SCRATCH_NEW_SPARSE(sums, heap->count));
    for (uint32_t i = heap->reached_count; i-- > 0;) {
        object_id object = heap->dominators_first[i];
        uint64_t sum = sums[object] + heap_uncertain_size(heap, object);
        if (sum == 0)
            continue;
        sums[object] = sum;
        if (heap->dominators[object] != NO_OBJECT)
            sums[heap->dominators[object]] += sum;
    }
    for (size_t i = 0; i < objects->len; i++)
        sizes[i] = sums[g_array_index(objects, object_id, i)];
    return NULL;
}

static void mark_holder(struct heap *heap, const char *name)
{
    for (object_id object = 0; object < heap->count; object++) {
        if (heap->flags[object] & OBJECT_IS_REACHED &&
            heap_holder(heap, heap->holder_of[object])->name == name)
            heap->flags[object] |= OBJECT_MARK;
    }
}

void retained_mark(struct heap *heap, struct under under)
{
    if (under.holder) {
        mark_holder(heap, under.holder);
        return;
    }
    heap->flags[under.object] |= OBJECT_MARK;
    for (uint32_t i = 0; i < heap->reached_count; i++) {
        object_id dominator = heap->dominators[heap->dominators_first[i]];
        if (dominator != NO_OBJECT)
            heap->flags[heap->dominators_first[i]] |= heap->flags[dominator] & OBJECT_MARK;
    }
}
