#include "inspector/analysis/allocations.h"

static guint hash_sum(const void *key)
{
    const struct allocation_sum *sum = key;
    return (sum->group * 8191 + sum->type) * 8191 + (guint)sum->stack;
}

static gboolean sums_are_equal(const void *one, const void *other)
{
    const struct allocation_sum *a = one;
    const struct allocation_sum *b = other;
    return a->group == b->group && a->type == b->type && a->stack == b->stack;
}

/* An object is sampled with a probability of its size over the bytes that it then stands for, which
 * gives this estimate of the variance. allocation_parts.sql has the same formula. */
static double variance_of(const struct heap *heap, const struct allocation *allocation)
{
    uint64_t size =
        heap_size_of(heap, allocation->object) + heap_external_size(heap, allocation->object);
    return (double)allocation->bytes * (double)(allocation->bytes - MIN(allocation->bytes, size));
}

static GArray *sum_by_group(const struct heap *heap, const uint32_t *group_of, bool keeps_types)
{
    g_autoptr(GHashTable) known = g_hash_table_new(hash_sum, sums_are_equal);
    g_autoptr(GPtrArray) in_order = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < heap->allocation_count; i++) {
        const struct allocation *each = &heap->allocations[i];
        if (!(heap->flags[each->object] & OBJECT_IS_REACHED))
            continue;
        struct allocation_sum key = {group_of[each->object],
                                     keeps_types ? heap->types[each->object] : 0, each->stack};
        struct allocation_sum *sum = g_hash_table_lookup(known, &key);
        if (!sum) {
            sum = g_memdup2(&key, sizeof key);
            g_hash_table_add(known, sum);
            g_ptr_array_add(in_order, sum);
        }
        sum->samples++;
        sum->bytes += each->bytes;
        sum->variance += variance_of(heap, each);
    }
    GArray *sums = g_array_new(false, false, sizeof(struct allocation_sum));
    for (size_t i = 0; i < in_order->len; i++)
        g_array_append_vals(sums, in_order->pdata[i], 1);
    return sums;
}

GArray *allocations_by_holder(const struct heap *heap)
{
    return sum_by_group(heap, heap->holder_of, true);
}

struct error *allocations_by_retainer(const struct heap *heap, const GArray *objects, GArray **sums)
{
    /* By object: one more than the index of the nearest listed object that dominates it, or 0. */
    AUTO_SCRATCH uint32_t *nearest = NULL;
    TRY(SCRATCH_NEW(nearest, heap->count));
    for (uint32_t i = 0; i < objects->len; i++)
        nearest[g_array_index(objects, object_id, i)] = i + 1;
    heap_inherit_numbers(heap, nearest);

    g_autoptr(GArray) innermost = sum_by_group(heap, nearest, false);
    *sums = g_array_new(false, false, sizeof(struct allocation_sum));
    for (size_t i = 0; i < innermost->len; i++) {
        struct allocation_sum sum = g_array_index(innermost, struct allocation_sum, i);
        for (uint32_t number = sum.group; number;) {
            sum.group = number - 1;
            g_array_append_val(*sums, sum);
            object_id outer = heap->dominators[g_array_index(objects, object_id, sum.group)];
            number = outer == NO_OBJECT ? 0 : nearest[outer];
        }
    }
    return NULL;
}
