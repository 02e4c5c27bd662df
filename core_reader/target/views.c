/* Fast access to a target's memory: views of large ranges, and a cache for small reads. */
#include "core_reader/target/backend.h"

#include "core_reader/base/progress.h"
#include "core_reader/base/scratch.h"

enum { LEAST_BUFFER = 16 << 20, PIECE = 1 << 20 };
enum { CACHED_PAGES = 1021 }; /* a prime, since stacks lie at multiples of a power of two */

struct page_cache {
    address ends[CACHED_PAGES]; /* of each cached page; 0 for an empty slot */
    char pages[CACHED_PAGES][SMALLEST_PAGE];
};

void target_reset_cache(struct target *target)
{
    target->cache = target->cache ?: g_new(struct page_cache, 1);
    memset(target->cache->ends, 0, sizeof target->cache->ends);
}

bool target_read_cached(struct target *target, address from, void *buffer, size_t size)
{
    struct page_cache *cache = target->cache;
    address start = from & -(address)SMALLEST_PAGE;
    size_t slot = start / SMALLEST_PAGE % CACHED_PAGES;
    if (!cache->ends[slot] || cache->ends[slot] != start + SMALLEST_PAGE) {
        cache->ends[slot] = 0;
        if (!target_read_without_files(target, start, cache->pages[slot], SMALLEST_PAGE))
            return false;
        cache->ends[slot] = start + SMALLEST_PAGE;
    }
    memcpy(buffer, cache->pages[slot] + (from - start), size);
    return true;
}

struct view {
    size_t size;
    const void *bytes;
};

void target_forget_views(struct target *target)
{
    g_hash_table_remove_all(target->views);
    g_array_set_size(target->buffers, 0);
    target->room_left = 0;
}

static struct error *take_room(struct target *target, size_t size, char **room)
{
    if (size > target->room_left) {
        char *buffer = NULL;
        TRY(scratch_create(&buffer, MAX(size, LEAST_BUFFER)));
        g_array_append_val(target->buffers, buffer);
        target->room = buffer;
        target->room_left = scratch_size(buffer);
    }
    *room = target->room;
    target->room += size;
    target->room_left -= size;
    return NULL;
}

struct error *target_view(struct target *target, address from, size_t size, const void **bytes)
{
    *bytes = target->operations->view ? target->operations->view(target, from, size) : NULL;
    if (*bytes || size == 0)
        return NULL;
    const struct view *earlier = g_hash_table_lookup(target->views, GSIZE_TO_POINTER(from));
    *bytes = earlier && earlier->size >= size ? earlier->bytes : NULL;
    if (*bytes)
        return NULL;
    /* Check the last byte first, so that a damaged size does not cause a huge allocation. */
    char last = 0;
    TRY(target_read(target, from + size - 1, &last, sizeof last));
    char *room = NULL;
    TRY(take_room(target, size, &room));
    for (size_t done = 0; done < size; done += PIECE) {
        TRY(progress_report(size > PIECE ? "Copying the heap" : NULL, done, size));
        TRY(target_read(target, from + done, room + done, MIN(PIECE, size - done)));
    }
    *bytes = room;
    if (!target->info.is_running)
        g_hash_table_insert(target->views, GSIZE_TO_POINTER(from),
                            g_memdup2(&(struct view){size, room}, sizeof(struct view)));
    return NULL;
}
