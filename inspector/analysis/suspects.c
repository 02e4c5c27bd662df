/* Finds where a holder's memory accumulates, and what it consists of. */
#include "inspector/analysis/analysis.h"

static const double MOST = 0.7;
enum { DEEPEST_NESTING = 40 };

/* The innermost object that still retains most of the holder's memory. A list counts as its head.
 */
static object_id accumulation_point(struct heap *heap, const struct holder *holder)
{
    double least = MOST * (double)(holder->retained_size + holder->retained_external_size);
    g_autoptr(GArray) objects =
        largest_retainers(heap, (struct under){NO_OBJECT, holder->name}, DEEPEST_NESTING);
    object_id point = NO_OBJECT;
    for (size_t i = 0; i < objects->len; i++) {
        object_id object = g_array_index(objects, object_id, i);
        if ((double)heap_retained_total(heap, object) >= least)
            point = object;
    }
    return point;
}

static struct type_total largest_of(const struct type_total *totals, uint32_t count)
{
    struct type_total largest = {0};
    for (uint32_t type = 0; type < count; type++) {
        if (totals[type].size > largest.size)
            largest = (struct type_total){type, totals[type].count, totals[type].size};
    }
    return largest;
}

struct suspect suspect_of_holder(struct heap *heap, uint32_t holder)
{
    uint32_t types = heap->type_names->len;
    g_autofree struct type_total *children = g_new0(struct type_total, types + 1);
    g_autofree struct type_total *contents = g_new0(struct type_total, types + 1);
    object_id point = accumulation_point(heap, heap_holder(heap, holder));
    for (object_id object = 0; object < heap->count; object++) {
        if (!(heap->flags[object] & OBJECT_IS_REACHED) || heap->holder_of[object] != holder)
            continue;
        uint32_t type = heap->types[object];
        contents[type].count++;
        contents[type].size += heap_size_of(heap, object) + heap_external_size(heap, object);
        if (point != NO_OBJECT && heap->dominators[object] == point) {
            children[type].count++;
            children[type].size += heap_retained_total(heap, object);
        }
    }
    return (struct suspect){point, largest_of(children, types), largest_of(contents, types)};
}
