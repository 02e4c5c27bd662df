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

/* The index of the first element whose range ends after an address. */
static size_t search(const GArray *array, size_t element_size, address at)
{
    size_t low = 0;
    for (size_t count = array->len; count > 0; count /= 2) {
        size_t middle = low + count / 2;
        if (((const struct range *)(array->data + middle * element_size))->end <= at)
            low += count - count / 2;
    }
    return low;
}

void *range_find(const GArray *array, address at)
{
    size_t element_size = g_array_get_element_size((GArray *)array);
    size_t index = search(array, element_size, at);
    struct range *found = index < array->len ? (void *)(array->data + index * element_size) : NULL;
    return found && found->start <= at ? found : NULL;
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
    return search(ranges, sizeof(struct range), at);
}
