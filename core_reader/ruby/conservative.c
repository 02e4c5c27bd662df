/* Scans C structs of unknown layout conservatively: any word that is an object's address is a
 * guessed reference. Pointers to other malloc blocks are followed a few levels, or along a list. */
#include "core_reader/native/glibc.h"
#include "core_reader/ruby/graph.h"
#include "core_reader/ruby/tables.h"

enum {
    MAX_DEPTH = 2,
    SHARED_BLOCKS = 64,      /* blocks beyond this many are scanned only once */
    ASSUMED_SIZE = 128,      /* if malloc's header cannot be read */
    LARGE_BLOCK_SIZE = 4096, /* larger blocks are scanned only once */
    MAX_SCAN_SIZE = 1 << 30,
};

#define GUESS_LABEL "(word in C memory)"

struct block {
    address at;
    size_t size;
    int depth;
    uint64_t link; /* the index + 1 of the word that pointed here, or 0 */
};

struct scan {
    struct graph *graph;
    size_t count;
    struct block blocks[SHARED_BLOCKS], current;
    GArray *further; /* of struct block; a stack, or NULL */
};

size_t malloc_block_size(struct vm *vm, address at)
{
    uint64_t header = at % CHUNK_ALIGNMENT ? 0 : vm_peek_word(vm, at - WORD);
    uint64_t size = header & ~(uint64_t)CHUNK_FLAGS;
    if (size < SMALLEST_CHUNK || size % CHUNK_ALIGNMENT || size > MAX_SCAN_SIZE)
        return 0;
    if (header & IS_MMAPPED) {
        address chunk = at - CHUNK_HEADER;
        address end = chunk % SMALLEST_PAGE ? 0 : glibc_mmapped_block_end(vm->target, chunk, 0);
        return end ? end - at : 0;
    }
    uint64_t next_header = vm_peek_word(vm, at - WORD + size);
    return (next_header & (PREV_INUSE | IS_MMAPPED | WORD)) == PREV_INUSE ? size - WORD : 0;
}

void graph_never_scan(struct graph *graph, address at)
{
    g_hash_table_add(graph->unscanned, GSIZE_TO_POINTER(at));
}

/* Makes the current object the block's owner. Other objects that point to the block then refer to
 * the owner, which may itself be garbage. */
static void set_owner(struct graph *graph, address at)
{
    g_hash_table_insert(graph->owners, GSIZE_TO_POINTER(at),
                        GSIZE_TO_POINTER(heap_address_of(graph->heap, graph->current)));
}

/* Returns 0 unless the address looks like a malloc block that should be scanned. */
static size_t size_to_scan(struct graph *graph, address at)
{
    const struct mapping *mapping = at % WORD ? NULL : target_mapping_at(graph->vm->target, at);
    if (!mapping || (mapping->path && !target_is_lent_to_malloc(graph->vm->target, at)) ||
        range_find(graph->pages, at) ||
        g_hash_table_contains(graph->unscanned, GSIZE_TO_POINTER(at)))
        return 0;
    return graph->has_glibc_malloc ? malloc_block_size(graph->vm, at) : ASSUMED_SIZE;
}

static void add_block(struct scan *scan, struct block block)
{
    for (size_t i = 0; i < scan->count; i++) {
        if (scan->blocks[i].at == block.at)
            return;
    }
    if (scan->count < SHARED_BLOCKS) {
        scan->blocks[scan->count++] = block;
        return;
    }
    set_owner(scan->graph, block.at);
    scan->further = scan->further ?: g_array_new(false, false, sizeof block);
    g_array_append_val(scan->further, block);
}

static void follow(struct scan *scan, uint64_t word, uint64_t link)
{
    struct graph *graph = scan->graph;
    link_guess(graph, word, GUESS_LABEL);
    size_t size = size_to_scan(graph, word);
    if (!size)
        return;
    /* A block of the same size, or from the same field, is likely the next of a list. */
    bool is_sibling = (graph->has_glibc_malloc && size == scan->current.size) ||
                      (link && link == scan->current.link);
    int depth = scan->current.depth + !is_sibling;
    if (depth > MAX_DEPTH)
        return;
    address owner = GPOINTER_TO_SIZE(g_hash_table_lookup(graph->owners, GSIZE_TO_POINTER(word)));
    /* The owner may have met the block at its greatest depth, and followed none of its pointers. */
    bool is_near = scan->current.at == scan->blocks[0].at && size <= LARGE_BLOCK_SIZE &&
                   scan->count < SHARED_BLOCKS;
    if (owner && !is_near)
        link_guess(graph, owner, "(shares C memory with)");
    else
        add_block(scan, (struct block){word, size, depth, link});
}

static void visit_word(void *scan, uint64_t index, uint64_t word)
{
    follow(scan, word, index + 1);
}

static void visit_pair(void *context, uint64_t key, uint64_t value)
{
    follow(context, key, 0);
    follow(context, value, 0);
}

/* Whether words look like part of an array of values: half are objects, and the rest immediates. */
static bool looks_like_values(struct graph *graph, address at)
{
    uint64_t words[ASSUMED_SIZE / WORD];
    size_t objects = 0;
    if (!target_peek(graph->vm->target, at, words, sizeof words))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
        if (heap_find(graph->heap, words[i]) != NO_OBJECT)
            objects++;
        else if (is_reference(graph->vm, words[i]))
            return false;
    }
    return objects >= G_N_ELEMENTS(words) / 2;
}

/* Without a size from malloc, scans on for as long as the memory looks like an array of values.
 * Each further chunk is scanned only once, since neighbouring blocks may look the same. */
static void scan_rest_of_array(struct graph *graph, address start)
{
    if (!looks_like_values(graph, start))
        return;
    address chunk = start - start % ASSUMED_SIZE;
    do {
        chunk += ASSUMED_SIZE;
        if (!g_hash_table_add(graph->scanned_chunks, GSIZE_TO_POINTER(chunk)))
            return;
        guess_in_words(graph, (struct range){chunk, chunk + ASSUMED_SIZE}, GUESS_LABEL);
    } while (looks_like_values(graph, chunk));
}

static void scan_beyond_assumed_size(struct scan *scan, address at)
{
    struct graph *graph = scan->graph;
    struct id_table table;
    if (id_table_peek(graph->vm, at, &table) && table.count &&
        table.capacity <= MAX_SCAN_SIZE / (2 * WORD) &&
        g_hash_table_add(graph->scanned_chunks, GSIZE_TO_POINTER(table.items)))
        id_table_visit(graph->vm, &table, visit_pair, scan);
    else
        scan_rest_of_array(graph, at);
}

static void scan_block(struct scan *scan, struct block block)
{
    struct vm *vm = scan->graph->vm;
    scan->current = block;
    struct st_table table;
    uint64_t size = block.size;
    if (st_table_peek(vm, block.at, &table)) {
        st_table_visit(vm, &table, visit_pair, scan);
        size = st_table_size(&table);
    } else {
        vm_each_word(vm, block.at, block.size / WORD, visit_word, scan);
        if (block.depth && !scan->graph->has_glibc_malloc)
            scan_beyond_assumed_size(scan, block.at);
    }
    if (size > LARGE_BLOCK_SIZE)
        set_owner(scan->graph, block.at);
}

void guess_in_struct(struct graph *graph, address at, size_t size)
{
    struct vm *vm = graph->vm;
    struct scan scan;
    scan.graph = graph;
    scan.count = 1;
    scan.further = NULL;
    scan.blocks[0] = (struct block){at, size ?: malloc_block_size(vm, at) ?: ASSUMED_SIZE};
    /* A guessed pointer may be unreadable, which is not a failure. */
    struct error *earlier = vm_take_failure(vm);
    for (size_t i = 0; i < scan.count; i++)
        scan_block(&scan, scan.blocks[i]);
    while (scan.further && scan.further->len) {
        struct block block = g_array_index(scan.further, struct block, scan.further->len - 1);
        g_array_set_size(scan.further, scan.further->len - 1);
        scan_block(&scan, block);
    }
    g_clear_pointer(&scan.further, g_array_unref);
    error_ignore(vm_take_failure(vm));
    vm->failure = earlier;
}

void guess_in_words(struct graph *graph, struct range words, const char *label)
{
    if (words.end - words.start <= MAX_SCAN_SIZE)
        link_each(graph, words.start, (words.end - words.start) / WORD, link_guess, label);
}
