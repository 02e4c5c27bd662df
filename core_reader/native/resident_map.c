#include "core_reader/native/resident_map.h"

#include "core_reader/base/scratch.h"

enum { WORD = sizeof(uint64_t), BITS = 64 };

static struct range pages_at(const struct resident_map *map, size_t index)
{
    return g_array_index(map->pages, struct range, index);
}

struct error *resident_map_init(struct resident_map *map, const GArray *pages)
{
    *map = (struct resident_map){pages};
    TRY(SCRATCH_NEW(map->first_bits, pages->len + 1));
    for (size_t i = 0; i < pages->len; i++)
        map->first_bits[i + 1] =
            map->first_bits[i] + (pages_at(map, i).end - pages_at(map, i).start) / WORD;
    return SCRATCH_NEW(map->taken, map->first_bits[pages->len] / BITS + 1);
}

void resident_map_clear(struct resident_map *map)
{
    scratch_clear(&map->first_bits);
    scratch_clear(&map->taken);
}

/* Returns how many of the bits were clear. */
static uint64_t set_bits(uint64_t *bits, uint64_t first, uint64_t end)
{
    uint64_t count = 0;
    while (first < end) {
        uint64_t width = MIN(BITS - first % BITS, end - first);
        uint64_t mask = UINT64_MAX >> (BITS - width) << first % BITS;
        uint64_t *word = &bits[first / BITS];
        count += *word & mask ? (uint64_t)__builtin_popcountll(mask & ~*word) : width;
        *word |= mask;
        first += width;
    }
    return count;
}

uint64_t resident_map_take(struct resident_map *map, struct range range)
{
    size_t index = map->last_used;
    if (index >= map->pages->len || !range_holds(pages_at(map, index), range.start))
        index = map->last_used = range_first_after(map->pages, range.start);
    uint64_t words = 0;
    for (; index < map->pages->len && pages_at(map, index).start < range.end; index++) {
        struct range pages = pages_at(map, index);
        struct range part = range_overlap(pages, range);
        uint64_t first = map->first_bits[index] + (part.start - pages.start) / WORD;
        words += set_bits(map->taken, first, first + (part.end - part.start) / WORD);
    }
    return words * WORD;
}

uint64_t resident_map_take_all(struct resident_map *map, const GArray *ranges)
{
    uint64_t size = 0;
    size_t step = g_array_get_element_size((GArray *)ranges);
    for (size_t i = 0; i < ranges->len; i++)
        size += resident_map_take(map, *(const struct range *)(ranges->data + i * step));
    return size;
}
