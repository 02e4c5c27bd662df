#include "core_reader/native/block_graph.h"

#include "core_reader/base/progress.h"

enum {
    WORD = sizeof(uint64_t),
    MAX_BLOCKS = 1 << 30,
    SCANNED_PIECE = 1 << 20,
    NEIGHBOURS = 8, /* on either side of a block */
    ROUNDING =
        16, /* glibc adds a remainder of this size to a block, since it is too small to keep */
    LARGEST_PREFIX = 16, /* that a wrapper of malloc, such as SQLite's, puts before its result */
    BACK_POINTERS = 12,  /* a pointer back is looked for among this many of a block's first */
    /* A block of this size or more, with a pointer in few of its words, is probably a buffer. */
    LEAST_BUFFER_SIZE = 1024,
    BUFFER_WORDS_PER_POINTER = 16,
};

/* An area is cut into about as many equal buckets as it has blocks. */
struct indexed_area {
    struct range range;
    size_t first_bucket; /* each bucket has the first block that ends after the bucket's start */
    unsigned shift;
};

/* Where a pointer to a block's start comes from, the likeliest owner last. */
enum referrer_rank {
    NO_REFERRER,
    FROM_BUFFER,
    FROM_BLOCK,
    FROM_STATIC,
    FROM_SIBLING, /* a block of about the same size */
    FROM_TWIN,    /* and with as many pointers */
    FROM_PARTNER, /* the block points back */
};

struct referrer {
    block_id block;
    uint8_t rank;
};

static struct error *index_area(struct block_graph *graph, struct range range, size_t *next_block,
                                size_t *bucket_count)
{
    const struct range *blocks = graph->malloc->blocks;
    size_t first = *next_block;
    while (*next_block < graph->malloc->block_count && blocks[*next_block].start < range.end)
        ++*next_block;
    if (first == *next_block)
        return NULL;
    struct indexed_area area = {range, *bucket_count};
    while ((range.end - range.start) >> area.shift > *next_block - first)
        area.shift++;
    size_t count = ((range.end - range.start) >> area.shift) + 2;
    TRY(SCRATCH_FIT(graph->buckets, *bucket_count + count));
    for (size_t i = 0, block = first; i < count; i++) {
        while (block + 1 < *next_block && blocks[block].end <= range.start + (i << area.shift))
            block++;
        graph->buckets[(*bucket_count)++] = (block_id)block;
    }
    g_array_append_val(graph->areas, area);
    graph->bounds = (struct range){graph->bounds.start ?: range.start, range.end};
    return NULL;
}

struct error *block_graph_init(struct block_graph *graph, struct target *target,
                               const struct malloc_heap *malloc, const GArray *resident)
{
    *graph = (struct block_graph){target, malloc, resident,
                                  .areas = g_array_new(false, false, sizeof(struct indexed_area))};
    if (malloc->block_count >= MAX_BLOCKS)
        return error_new("malloc has more than %d blocks, which is gcwhy's limit.", MAX_BLOCKS);
    size_t next_block = 0;
    size_t bucket_count = 0;
    for (size_t i = 0; i < malloc->areas->len; i++)
        TRY(index_area(graph, g_array_index(malloc->areas, struct malloc_area, i).range,
                       &next_block, &bucket_count));
    return SCRATCH_NEW(graph->referrers, malloc->block_count + 1);
}

void block_graph_clear(struct block_graph *graph)
{
    scratch_clear(&graph->first_pointer);
    scratch_clear(&graph->pointers);
    scratch_clear(&graph->buckets);
    scratch_clear(&graph->referrers);
    g_clear_pointer(&graph->areas, g_array_unref);
}

block_id block_around(struct block_graph *graph, address at)
{
    const struct indexed_area *area = graph->last_area;
    if (!area || !range_holds(area->range, at))
        area = range_holds(graph->bounds, at) ? range_find(graph->areas, at) : NULL;
    if (!area)
        return NO_BLOCK;
    graph->last_area = area;
    const struct range *blocks = graph->malloc->blocks;
    const block_id *bucket =
        graph->buckets + area->first_bucket + ((at - area->range.start) >> area->shift);
    block_id low = bucket[0];
    for (block_id high = bucket[1]; low < high;) {
        block_id middle = low + (high - low) / 2;
        if (blocks[middle].end <= at)
            low = middle + 1;
        else
            high = middle;
    }
    return range_holds(blocks[low], at) ? low : NO_BLOCK;
}

static struct error *scan_piece(struct block_graph *graph, struct range piece, block_visitor *visit,
                                void *context)
{
    const unaligned_word *words = NULL;
    if (!succeeded(target_view(graph->target, piece.start, piece.end - piece.start,
                               (const void **)&words)))
        return NULL;
    for (size_t i = 0, count = (piece.end - piece.start) / WORD; i < count; i++) {
        block_id to =
            range_holds(graph->bounds, words[i]) ? block_around(graph, words[i]) : NO_BLOCK;
        if (to == NO_BLOCK)
            continue;
        struct range block = graph->malloc->blocks[to];
        /* The lists of glibc's free chunks point at the last word of the block before a chunk. */
        if (graph->malloc->header_size && words[i] == block.end - WORD)
            continue;
        TRY(visit(context, piece.start + i * WORD,
                  (struct pointer){to, words[i] - block.start <= LARGEST_PREFIX
                                           ? POINTER_OTHER
                                           : POINTER_INTERIOR}));
    }
    return NULL;
}

struct error *block_graph_scan(struct block_graph *graph, struct range words, block_visitor *visit,
                               void *context)
{
    words.start += -words.start % WORD;
    if (words.end <= words.start)
        return NULL;
    if (words.end - words.start <= SMALLEST_PAGE)
        return scan_piece(graph, words, visit, context);
    const GArray *resident = graph->resident;
    for (size_t i = range_first_after(resident, words.start); i < resident->len; i++) {
        struct range piece = range_overlap(g_array_index(resident, struct range, i), words);
        if (piece.start == piece.end)
            break;
        for (address at = piece.start; at < piece.end; at += SCANNED_PIECE)
            TRY(scan_piece(graph, (struct range){at, MIN(at + SCANNED_PIECE, piece.end)}, visit,
                           context));
    }
    return NULL;
}

void block_graph_note_static(struct block_graph *graph, struct pointer pointer)
{
    if (pointer.grade == POINTER_OTHER)
        graph->referrers[pointer.to] = (struct referrer){NO_BLOCK, FROM_STATIC};
}

struct pointer block_graph_grade_static(const struct block_graph *graph, struct pointer pointer)
{
    if (pointer.grade == POINTER_OTHER && graph->referrers[pointer.to].rank == FROM_STATIC)
        pointer.grade = POINTER_PREFERRED;
    return pointer;
}

struct linking {
    struct block_graph *graph;
    block_id from;
};

static struct error *add_pointer(void *context, G_GNUC_UNUSED address at, struct pointer pointer)
{
    const struct linking *linking = context;
    struct block_graph *graph = linking->graph;
    if (pointer.to == linking->from)
        return NULL;
    TRY(SCRATCH_FIT(graph->pointers, graph->pointer_count + 1));
    graph->pointers[graph->pointer_count++] = pointer;
    return NULL;
}

static bool points_back(const struct block_graph *graph, block_id from, block_id to)
{
    uint64_t end = MIN(graph->first_pointer[to + 1], graph->first_pointer[to] + BACK_POINTERS);
    for (uint64_t i = graph->first_pointer[to]; i < end; i++) {
        if (graph->pointers[i].to == from && graph->pointers[i].grade != POINTER_INTERIOR)
            return true;
    }
    return false;
}

static uint64_t size_of(const struct block_graph *graph, block_id block)
{
    return graph->malloc->blocks[block].end - graph->malloc->blocks[block].start;
}

static enum referrer_rank rank_of(const struct block_graph *graph, block_id from, block_id to)
{
    uint64_t size = size_of(graph, from);
    uint64_t pointers = graph->first_pointer[from + 1] - graph->first_pointer[from];
    if (points_back(graph, from, to))
        return FROM_PARTNER;
    if (size >= LEAST_BUFFER_SIZE && size / WORD > pointers * BUFFER_WORDS_PER_POINTER)
        return FROM_BUFFER;
    if (MAX(size, size_of(graph, to)) - MIN(size, size_of(graph, to)) > ROUNDING)
        return FROM_BLOCK;
    return pointers == graph->first_pointer[to + 1] - graph->first_pointer[to] ? FROM_TWIN
                                                                               : FROM_SIBLING;
}

static uint32_t distance(block_id one, block_id other)
{
    return one > other ? one - other : other - one;
}

/* Of two referrers of one rank, the nearer was probably allocated together with the block. */
static void find_preferred_referrers(struct block_graph *graph, block_id from)
{
    for (uint64_t i = graph->first_pointer[from]; i < graph->first_pointer[from + 1]; i++) {
        struct pointer *pointer = &graph->pointers[i];
        if (pointer->grade == POINTER_INTERIOR)
            continue;
        struct referrer *best = &graph->referrers[pointer->to];
        enum referrer_rank rank = rank_of(graph, from, pointer->to);
        if (rank == FROM_PARTNER)
            pointer->grade = POINTER_MUTUAL;
        if (rank > best->rank || (rank == best->rank &&
                                  distance(from, pointer->to) < distance(best->block, pointer->to)))
            *best = (struct referrer){from, rank};
    }
}

/* The number of blocks that a block is mutually linked with, and the last of those. */
static size_t count_partners(const struct block_graph *graph, block_id block, block_id *partner)
{
    size_t count = 0;
    uint64_t end =
        MIN(graph->first_pointer[block + 1], graph->first_pointer[block] + BACK_POINTERS);
    for (uint64_t i = graph->first_pointer[block]; i < end; i++) {
        if (graph->pointers[i].grade == POINTER_MUTUAL) {
            *partner = graph->pointers[i].to;
            count++;
        }
    }
    return count;
}

static bool ends_list(const struct block_graph *graph, block_id block)
{
    block_id next = NO_BLOCK;
    return count_partners(graph, block, &next) == 1 &&
           size_of(graph, next) == size_of(graph, block) && count_partners(graph, next, &next) == 2;
}

/* Every block of a mutually linked structure prefers a partner, so its container needs another
 * sign: it is a neighbour of the block that it points to, or it points to the end of a list. */
static bool is_preferred(const struct block_graph *graph, block_id from, block_id to)
{
    if (graph->referrers[to].rank != FROM_PARTNER)
        return graph->referrers[to].block == from;
    return distance(from, to) <= NEIGHBOURS || ends_list(graph, to);
}

static void grade_pointers(struct block_graph *graph, block_id from)
{
    for (uint64_t i = graph->first_pointer[from]; i < graph->first_pointer[from + 1]; i++) {
        struct pointer *pointer = &graph->pointers[i];
        if (pointer->grade == POINTER_OTHER && is_preferred(graph, from, pointer->to))
            pointer->grade = POINTER_PREFERRED;
    }
}

struct error *block_graph_link(struct block_graph *graph, bool (*is_opaque)(void *, block_id),
                               void *context)
{
    block_id count = (block_id)graph->malloc->block_count;
    TRY(SCRATCH_NEW(graph->first_pointer, (size_t)count + 1));
    for (block_id block = 0; block < count; block++) {
        TRY(progress_step("Following the pointers in C memory", block, count));
        if (!is_opaque(context, block))
            TRY(block_graph_scan(graph, graph->malloc->blocks[block], add_pointer,
                                 &(struct linking){graph, block}));
        graph->first_pointer[block + 1] = graph->pointer_count;
    }
    for (block_id block = 0; block < count; block++)
        find_preferred_referrers(graph, block);
    for (block_id block = 0; block < count; block++)
        grade_pointers(graph, block);
    return NULL;
}
