/* Walks the chunks of one region of glibc's malloc, and finds the next chunk after damage. */
#include "core_reader/native/glibc.h"

/* A fencepost is a bare header that is marked as in use. One ends each heap but an arena's newest.
 * Two come before memory that someone else has taken with sbrk. */
enum { FENCEPOST = CHUNK_HEADER };

struct walk {
    struct glibc *glibc;
    const struct glibc_region *region;
    struct malloc_arena *totals;
    const uint8_t *bytes; /* from the first chunk to the end of the header at `stop` */
    address stop;         /* the top chunk, or else the empty header that ends a heap */
    bool has_top;
    uint64_t forbidden_bits; /* in a size field */
};

static uint64_t word_at(const struct walk *walk, address at)
{
    return *(const unaligned_word *)(walk->bytes + (at - walk->region->first_chunk));
}

static uint64_t size_field(const struct walk *walk, address chunk)
{
    return word_at(walk, chunk + CHUNK_SIZE_FIELD);
}

/* A chunk's size if that is possible for a chunk that must end by `limit`; otherwise 0. */
static uint64_t size_within(const struct walk *walk, address chunk, address limit)
{
    uint64_t field = size_field(walk, chunk);
    uint64_t size = field & ~(uint64_t)CHUNK_FLAGS;
    return field & walk->forbidden_bits || size > limit - chunk ? 0 : size;
}

/* The chunk before the top chunk is always in use, whatever the top chunk's header says. */
static bool follows_free_chunk(const struct walk *walk, address chunk)
{
    return !(walk->has_top && chunk == walk->stop) && !(size_field(walk, chunk) & PREV_INUSE);
}

/* A chunk's size if it leads to another header; otherwise 0. */
static uint64_t checked_size(const struct walk *walk, address chunk)
{
    uint64_t size = size_within(walk, chunk, walk->stop);
    address next = chunk + size;
    if (size < SMALLEST_CHUNK)
        return 0;
    return next == walk->stop || size_within(walk, next, walk->region->range.end) ? size : 0;
}

/* The size of the fenceposts at an address, or 0. */
static uint64_t fence_size(const struct walk *walk, address at)
{
    if (size_within(walk, at, walk->stop) != FENCEPOST)
        return 0;
    if (at + FENCEPOST == walk->stop)
        return FENCEPOST;
    bool is_pair = walk->region->arena == MAIN_ARENA &&
                   size_within(walk, at + FENCEPOST, walk->stop) == FENCEPOST;
    return is_pair ? 2 * FENCEPOST : 0;
}

/* This is stricter than the walk, since blocks hold arbitrary data and stale headers. */
static bool starts_chain(const struct walk *walk, address chunk)
{
    enum { CONVINCING_LENGTH = 8 };
    for (int length = 0; length < CONVINCING_LENGTH; length++) {
        if (length && (chunk == walk->stop || fence_size(walk, chunk)))
            return true;
        uint64_t size = checked_size(walk, chunk);
        if (!size)
            return false;
        uint64_t field = size_field(walk, chunk);
        bool is_consistent = follows_free_chunk(walk, chunk + size)
                                 ? word_at(walk, chunk + size) == size && field & PREV_INUSE
                                 : walk->region->arena == MAIN_ARENA || field & NON_MAIN_ARENA;
        if (!is_consistent)
            return false;
        chunk += size;
    }
    return true;
}

static address find_chain(const struct walk *walk, address at)
{
    while (at < walk->stop) {
        address page_end = MIN(align_up(at + 1, SMALLEST_PAGE), walk->stop);
        if (!range_find(walk->glibc->resident, at))
            at = page_end;
        for (; at < page_end; at += CHUNK_ALIGNMENT) {
            if (starts_chain(walk, at) && !range_find(walk->glibc->collected, at))
                return at;
        }
    }
    return walk->stop;
}

/* How much of the end of an unreadable gap is known to be free. A thread that is stopped while it
 * splits or merges a free chunk leaves such a gap, which can be large. */
static uint64_t free_part_of(const struct walk *walk, struct range gap)
{
    uint64_t size = gap.end - gap.start;
    address claimed_end = gap.start + size_within(walk, gap.start, walk->region->range.end);
    if (gap.end == walk->stop && claimed_end > walk->stop)
        return size; /* the former or the next top chunk */
    uint64_t previous_size = word_at(walk, gap.end);
    bool is_free = follows_free_chunk(walk, gap.end) && previous_size % CHUNK_ALIGNMENT == 0 &&
                   previous_size <= gap.end - walk->region->first_chunk;
    return is_free ? MIN(previous_size, size) : 0;
}

static void add_area(struct malloc_heap *heap, struct range range, int arena)
{
    if (range.start < range.end)
        g_array_append_vals(heap->areas, &(struct malloc_area){range, arena}, 1);
}

/* A block's last word is the first word of the next chunk, so an area ends after that word. */
static void end_area(const struct walk *walk, address first_chunk, address end)
{
    if (first_chunk < end)
        add_area(walk->glibc->heap, (struct range){first_chunk + WORD, end + WORD},
                 walk->region->arena);
}

/* Whether a thread was stopped in the middle of splitting the chunk at an address. That is likely
 * when the second part's header is in an untouched page, because writing it causes a page fault. */
static bool is_being_split(const struct walk *walk, address chunk)
{
    struct glibc_arena *arena = glibc_arena(walk->glibc, walk->region->arena);
    uint64_t size = size_within(walk, chunk, walk->stop);
    if (!arena->may_be_changing || size < SMALLEST_CHUNK || size_field(walk, chunk + size))
        return false;
    arena->may_be_changing = false; /* any further gap is damage */
    return true;
}

/* Passes what is not a chunk. Returns the next chunk, and sets where the next area starts. */
static address skip_gap(const struct walk *walk, address at, address *area_start)
{
    uint64_t fence = fence_size(walk, at);
    struct range gap = {at + fence, find_chain(walk, at + MAX(fence, CHUNK_ALIGNMENT))};
    uint64_t free_size = fence ? 0 : free_part_of(walk, gap);
    walk->totals->used_size += fence;
    walk->totals->free_size += free_size;
    if (!fence && !is_being_split(walk, at))
        walk->glibc->lost_size += gap.end - gap.start - free_size;
    end_area(walk, *area_start, at);
    *area_start = gap.end - free_size;
    return gap.end;
}

static struct error *walk_chunks(const struct walk *walk)
{
    struct malloc_heap *heap = walk->glibc->heap;
    address area_start = walk->region->first_chunk;
    for (address at = area_start; at < walk->stop;) {
        uint64_t size = checked_size(walk, at);
        if (!size) {
            at = skip_gap(walk, at, &area_start);
            continue;
        }
        if (follows_free_chunk(walk, at + size)) {
            walk->totals->free_size += size;
        } else {
            walk->totals->used_size += size;
            TRY(malloc_heap_add_block(heap, (struct range){at + CHUNK_HEADER, at + size + WORD}));
        }
        at += size;
    }
    /* The top chunk's own size is not used, since malloc updates it last. */
    address end = walk->region->range.end;
    *(walk->has_top ? &walk->totals->free_size : &walk->totals->used_size) += end - walk->stop;
    end_area(walk, area_start, walk->has_top ? end - WORD : walk->stop);
    return NULL;
}

static struct error *add_mmapped_chunk(struct malloc_heap *heap, const struct glibc_region *region)
{
    heap->used_size += region->range.end - region->range.start;
    add_area(heap, region->range, NO_ARENA);
    return malloc_heap_add_block(
        heap, (struct range){region->first_chunk + CHUNK_HEADER, region->block_end});
}

struct error *glibc_walk_region(struct glibc *glibc, const struct glibc_region *region)
{
    if (region->arena == NO_ARENA)
        return add_mmapped_chunk(glibc->heap, region);
    struct range chunks = {region->first_chunk, region->range.end & -(address)CHUNK_ALIGNMENT};
    address top = glibc_arena(glibc, region->arena)->top;
    bool has_top = range_holds(chunks, top) && top % CHUNK_ALIGNMENT == 0;
    address stop = has_top ? top : chunks.end - CHUNK_HEADER;
    const void *bytes = NULL;
    if (!range_holds(chunks, stop) ||
        !succeeded(
            target_view(glibc->target, chunks.start, stop + CHUNK_HEADER - chunks.start, &bytes))) {
        glibc->lost_size += region->range.end - region->range.start;
        return NULL;
    }
    struct walk walk = {
        .glibc = glibc,
        .region = region,
        .totals = &g_array_index(glibc->heap->arenas, struct malloc_arena, region->arena),
        .bytes = bytes,
        .stop = stop,
        .has_top = has_top,
        .forbidden_bits =
            CHUNK_ALIGNMENT / 2 | IS_MMAPPED | (region->arena == MAIN_ARENA ? NON_MAIN_ARENA : 0),
    };
    /* mallinfo2 counts a heap's header as in use too. */
    walk.totals->used_size += chunks.start - region->range.start;
    if (region->arena != MAIN_ARENA)
        g_array_append_vals(glibc->heap->metadata,
                            &(struct range){region->range.start, chunks.start}, 1);
    return walk_chunks(&walk);
}
