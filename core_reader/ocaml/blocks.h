/* Walks the allocated blocks of a region. */
#pragma once

#include "core_reader/ocaml/regions.h"

/* As many fields as it takes to tell a block's type. */
enum { BLOCK_FIRST_FIELDS = 3 };

struct block {
    address at; /* of its first field, as a value points */
    uint64_t header;
    const uint64_t *fields; /* the first few, for the length of the visit */
    bool is_dead;           /* found unreachable, and waiting for the sweeper */
};

typedef void block_visitor(void *context, const struct block *block);

struct block_walker;

struct error *block_walker_create(const struct world *world, struct block_walker **walker);
void block_walker_destroy(struct block_walker *walker);
DEFINE_CLEANUP(block_walker)

/* Fails at the first header that cannot be right. */
struct error *blocks_walk(struct block_walker *walker, const struct region *region,
                          block_visitor *visit, void *context);
