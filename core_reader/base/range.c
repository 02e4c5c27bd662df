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
