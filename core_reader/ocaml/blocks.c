#include "core_reader/ocaml/blocks.h"

enum { WINDOW_WORDS = 8192, GARBAGE_COLOUR_OFFSET = 16 /* in caml_global_heap_state */ };

struct block_walker {
    struct target *target;
    uint64_t dead_colour;
    address sweep_from; /* blocks of that colour are dead from here on */
    struct range window;
    uint64_t words[WINDOW_WORDS + BLOCK_FIRST_FIELDS];
};

static struct error *find_dead_colour(const struct ocaml *ocaml, struct block_walker *walker)
{
    if (ocaml->version->has_domains) {
        address colours;
        TRY(ocaml_symbol(ocaml->target, "caml_global_heap_state", &colours));
        return target_read_word(ocaml->target, colours + GARBAGE_COLOUR_OFFSET,
                                &walker->dead_colour);
    }
    uint64_t phase;
    TRY(ocaml_global(ocaml->target, "caml_gc_phase", &phase));
    walker->dead_colour = WHITE4;
    walker->sweep_from = UINT64_MAX;
    return (int)phase == PHASE4_SWEEP
               ? ocaml_global(ocaml->target, "caml_gc_sweep_hp", &walker->sweep_from)
               : NULL;
}

struct error *block_walker_create(const struct world *world, struct block_walker **walker)
{
    CLEANUP(block_walker) struct block_walker *created = g_new0(struct block_walker, 1);
    created->target = world->ocaml->target;
    TRY(find_dead_colour(world->ocaml, created));
    *walker = g_steal_pointer(&created);
    return NULL;
}

void block_walker_destroy(struct block_walker *walker)
{
    g_free(walker);
}

static struct error *read_block(struct block_walker *walker, address header_at, address region_end,
                                struct block *block)
{
    address needed = MIN(header_at + (address)(1 + BLOCK_FIRST_FIELDS) * WORD, region_end);
    if (header_at < walker->window.start || needed > walker->window.end) {
        uint64_t size = MIN(region_end - header_at, (uint64_t)WINDOW_WORDS * WORD);
        walker->window = (struct range){0};
        TRY(target_read(walker->target, header_at, walker->words, size));
        walker->window = (struct range){header_at, header_at + size};
    }
    const uint64_t *words = walker->words + (header_at - walker->window.start) / WORD;
    *block = (struct block){.at = header_at + WORD, .header = words[0], .fields = words + 1};
    return NULL;
}

static struct error *broken_header(const struct block *block)
{
    return error_new("the block at %#" PRIx64 " has a broken header (%#" PRIx64 ").", block->at,
                     block->header);
}

static struct error *walk_major(struct block_walker *walker, const struct region *region,
                                block_visitor *visit, void *context)
{
    for (address at = region->start; at < region->end;) {
        struct block block;
        TRY(read_block(walker, at, region->end, &block));
        uint64_t words = header_fields(block.header) + 1;
        uint64_t room = region->slot_words ? region->slot_words : (region->end - at) / WORD;
        if (words > room)
            return broken_header(&block);
        uint64_t colour = block.header & COLOUR_MASK;
        bool is_free = words == 1 || (region->kind == REGION_CHUNK && colour == BLUE4);
        block.is_dead = colour == walker->dead_colour && at >= walker->sweep_from;
        if (!is_free)
            visit(context, &block);
        at += (region->slot_words ? region->slot_words : words) * WORD;
    }
    return NULL;
}

/* A block that a collection in progress has moved has a zero header, and points to its copy. */
static struct error *walk_young_from(struct block_walker *walker, address at, address end,
                                     block_visitor *visit, void *context)
{
    while (at < end) {
        struct block block;
        TRY(read_block(walker, at, end, &block));
        uint64_t header = block.header;
        if (!header)
            TRY(target_read_word(walker->target, block.fields[0] - WORD, &header));
        uint64_t fields = header_fields(header);
        if (fields == 0 || fields > MAX_YOUNG_WORDS || fields >= (end - at) / WORD)
            return broken_header(&block);
        if (visit && block.header)
            visit(context, &block);
        at += (fields + 1) * WORD;
    }
    return NULL;
}

/* The newest blocks may have their room, but no headers yet. */
static struct error *walk_young(struct block_walker *walker, const struct region *region,
                                block_visitor *visit, void *context)
{
    address start = region->start;
    address last_start = MIN(start + (address)(MAX_YOUNG_WORDS + 1) * WORD, region->end);
    while (start < last_start &&
           !succeeded(walk_young_from(walker, start, region->end, NULL, NULL)))
        start += WORD;
    return walk_young_from(walker, start, region->end, visit, context);
}

struct error *blocks_walk(struct block_walker *walker, const struct region *region,
                          block_visitor *visit, void *context)
{
    return (region->kind == REGION_YOUNG ? walk_young : walk_major)(walker, region, visit, context);
}
