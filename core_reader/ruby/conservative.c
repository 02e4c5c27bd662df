/* Guesses at references in memory whose layout only C code knows: any word that is an object's
 * address. It follows pointers to other blocks of malloc, a few levels deep or along a list. */
#include "core_reader/ruby/graph.h"

#include "core_reader/ruby/tables.h"

enum {
    MAX_DEPTH = 2,
    MAX_BLOCKS = 64,         /* for one struct */
    ASSUMED_SIZE = 128,      /* where malloc does not tell */
    LARGE_BLOCK_SIZE = 4096, /* one that is larger is scanned for its first owner only */
    MAX_SCAN_SIZE = 1 << 30,
};

#define GUESS_LABEL "(word in C memory)"

struct scan {
    struct graph *graph;
    size_t count;
    struct block {
        address at;
        size_t size;
        int depth;
    } blocks[MAX_BLOCKS], current;
};

size_t malloc_block_size(struct vm *vm, address at)
{
    enum { ALIGNMENT = 16, MIN_SIZE = 32 };
    enum { PREVIOUS_IS_IN_USE = 1, IS_MAPPED = 2, FLAGS = 7 };
    uint64_t header = at % ALIGNMENT ? 0 : vm_peek_word(vm, at - WORD);
    uint64_t size = header & ~(uint64_t)FLAGS;
    if (size < MIN_SIZE || size % ALIGNMENT || size > MAX_SCAN_SIZE)
        return 0;
    if (header & IS_MAPPED)
        return at % PAGE_SIZE == ALIGNMENT && size % PAGE_SIZE == 0 ? size - ALIGNMENT : 0;
    uint64_t next_header = vm_peek_word(vm, at - WORD + size);
    return (next_header & (PREVIOUS_IS_IN_USE | IS_MAPPED | WORD)) == PREVIOUS_IS_IN_USE
               ? size - WORD
               : 0;
}

void graph_never_scan(struct graph *graph, address at)
{
    g_hash_table_add(graph->unscanned, GSIZE_TO_POINTER(at));
}

/* 0 for what is not worth a scan. */
static size_t size_to_scan(struct graph *graph, address at)
{
    const struct mapping *mapping = at % WORD ? NULL : target_mapping_at(graph->vm->target, at);
    if (!mapping || mapping->path || range_find(graph->pages, at) ||
        g_hash_table_contains(graph->unscanned, GSIZE_TO_POINTER(at)))
        return 0;
    return graph->has_glibc_malloc ? malloc_block_size(graph->vm, at) : ASSUMED_SIZE;
}

static void take_word(void *context, uint64_t index G_GNUC_UNUSED, uint64_t word)
{
    struct scan *scan = context;
    struct graph *graph = scan->graph;
    link_guess(graph, word, GUESS_LABEL);
    size_t size = scan->count < MAX_BLOCKS ? size_to_scan(graph, word) : 0;
    if (!size)
        return;
    /* A block of the same size is likely the next of a list or a tree. */
    bool is_sibling = graph->has_glibc_malloc && size == scan->current.size;
    int depth = scan->current.depth + !is_sibling;
    for (size_t i = 0; i < scan->count; i++) {
        if (scan->blocks[i].at == word)
            return;
    }
    if (depth <= MAX_DEPTH)
        scan->blocks[scan->count++] = (struct block){word, size, depth};
}

static void take_pair(void *context, uint64_t key, uint64_t value)
{
    take_word(context, 0, key);
    take_word(context, 0, value);
}

static void scan_block(struct scan *scan)
{
    struct vm *vm = scan->graph->vm;
    struct block block = scan->current;
    struct st_table table;
    uint64_t size = block.size;
    if (st_table_peek(vm, block.at, &table)) {
        st_table_visit(vm, &table, take_pair, scan);
        size = st_table_size(&table);
    } else {
        vm_each_word(vm, block.at, block.size / WORD, take_word, scan);
    }
    if (size > LARGE_BLOCK_SIZE)
        graph_never_scan(scan->graph, block.at);
}

void guess_in_struct(struct graph *graph, address at, size_t size)
{
    struct vm *vm = graph->vm;
    struct scan scan;
    scan.graph = graph;
    scan.count = 1;
    scan.blocks[0] = (struct block){at, size ?: malloc_block_size(vm, at) ?: ASSUMED_SIZE};
    /* A guess that leads nowhere is no failure. */
    struct error *earlier = vm_take_failure(vm);
    for (size_t i = 0; i < scan.count; i++) {
        scan.current = scan.blocks[i];
        scan_block(&scan);
    }
    succeeded(vm_take_failure(vm));
    vm->failure = earlier;
}

struct plain_scan {
    struct graph *graph;
    const char *label;
};

static void take_plain_word(void *context, uint64_t index G_GNUC_UNUSED, uint64_t word)
{
    const struct plain_scan *scan = context;
    link_guess(scan->graph, word, scan->label);
}

void guess_in_words(struct graph *graph, struct range words, const char *label)
{
    if (words.start && words.end - words.start <= MAX_SCAN_SIZE)
        vm_each_word(graph->vm, words.start, (words.end - words.start) / WORD, take_plain_word,
                     &(struct plain_scan){graph, label});
}
