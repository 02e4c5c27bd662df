#include "core_reader/base/range.h"

static int compare_starts(const void *one, const void *other)
{
    const struct range *a = one;
    const struct range *b = other;
    return (a->start > b->start) - (a->start < b->start);
}

void range_sort(GArray *array)
{
    g_array_sort(array, compare_starts);
}

static int compare_with_range(const void *key, const void *element)
{
    const address *at = key;
    const struct range *range = element;
    return (*at >= range->end) - (*at < range->start);
}

void *range_find(const GArray *array, address at)
{
    if (array->len == 0)
        return NULL;
    return bsearch(&at, array->data, array->len, g_array_get_element_size((GArray *)array),
                   compare_with_range);
}

void range_append(GArray *ranges, struct range range)
{
    struct range *last = ranges->len ? &g_array_index(ranges, struct range, ranges->len - 1) : NULL;
    if (last && last->end == range.start)
        last->end = range.end;
    else
        g_array_append_val(ranges, range);
}

uint64_t range_total(const GArray *ranges)
{
    uint64_t total = 0;
    for (size_t i = 0; i < ranges->len; i++)
        total += g_array_index(ranges, struct range, i).end -
                 g_array_index(ranges, struct range, i).start;
    return total;
}

size_t range_first_after(const GArray *ranges, address at)
{
    size_t low = 0;
    for (size_t high = ranges->len; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (g_array_index(ranges, struct range, middle).end <= at)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
