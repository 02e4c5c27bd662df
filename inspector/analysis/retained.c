/* Sums retained sizes up the dominator tree. */
#include "inspector/analysis/analysis.h"

#include "core_reader/base/bitmap.h"
#include "core_reader/base/progress.h"
#include "core_reader/model/heap_builder.h"

static void add_external(struct heap *heap, object_id object, uint64_t size)
{
    heap->retained_externals[object] += size;
    heap->flags[object] |= OBJECT_RETAINS_EXTERNAL;
}

/* The lower address wins a tie, so that the result does not depend on the order of the analysis. */
static bool is_larger(const struct heap *heap, object_id object, object_id other)
{
    uint64_t size = heap_retained_total(heap, object);
    uint64_t other_size = heap_retained_total(heap, other);
    return size != other_size ? size > other_size : object < other;
}

static void add_to_holder(struct heap *heap, object_id object)
{
    struct holder *holder = heap_holder(heap, heap->holder_of[object]);
    holder->retained_size += heap_retained_size(heap, object);
    holder->retained_external_size += heap_retained_external(heap, object);
    holder->retained_count += heap_retained_count(heap, object);
    if (holder->largest == NO_OBJECT || is_larger(heap, object, holder->largest))
        holder->largest = object;
}

/* Moves what a variable retains from its owner's holder to the variable's own holder. */
static void move_to_variable(struct heap *heap, const struct variable *variable)
{
    struct holder *outer = heap_holder(heap, heap->holder_of[variable->owner]);
    outer->retained_size -= heap_retained_size(heap, variable->object);
    outer->retained_external_size -= heap_retained_external(heap, variable->object);
    outer->retained_count -= heap_retained_count(heap, variable->object);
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

/* A size and a count share one word, so that one addition sums both. */
static struct error *start_with_own_sizes(struct heap *heap)
{
    TRY(SCRATCH_NEW(heap->retained, heap->count));
    TRY(SCRATCH_NEW_SPARSE(heap->retained_externals, heap->count));
    heap->count_bits = g_bit_storage(heap->count);
    uint64_t all_units = 0;
    for (object_id object = 0; object < heap->count; object++) {
        uint64_t units = heap_units_of(heap, object);
        heap->retained[object] = units << heap->count_bits | 1;
        all_units += units;
    }
    for (size_t i = 0; i < heap->external_count; i++)
        add_external(heap, heap->externals[i].object, heap->externals[i].size);
    return all_units >> (64 - heap->count_bits) ? heap_too_large("so many bytes in so many objects")
                                                : NULL;
}

struct error *retained_compute(struct heap *heap)
{
    TRY(start_with_own_sizes(heap));
    for (uint32_t i = heap->reached_count; i-- > 0;) {
        TRY(progress_step("Summing what is retained", heap->reached_count - i,
                          heap->reached_count));
        object_id object = heap->dominators_first[i];
        object_id dominator = heap->dominators[object];
        if (dominator == NO_OBJECT) {
            add_to_holder(heap, object);
            continue;
        }
        heap->retained[dominator] += heap->retained[object];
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

/* Only the objects that have a sum are marked, so that the other sums are never read. */
struct error *retained_uncertain(struct heap *heap, const GArray *objects, uint64_t *sizes)
{
    AUTO_SCRATCH uint64_t *sums = NULL;
    TRY(SCRATCH_NEW_SPARSE(sums, heap->count));
    for (uint32_t i = heap->reached_count; i-- > 0;) {
        object_id object = heap->dominators_first[i];
        if (!(heap->flags[object] & (OBJECT_IS_UNCERTAIN | OBJECT_MARK)))
            continue;
        sums[object] += heap_uncertain_size(heap, object);
        object_id dominator = heap->dominators[object];
        if (dominator != NO_OBJECT) {
            sums[dominator] += sums[object];
            heap->flags[dominator] |= OBJECT_MARK;
        }
    }
    heap_clear_flags(heap, OBJECT_MARK);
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
