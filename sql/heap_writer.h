/* What heap_writer.c and heap_graph_writer.c share. Other code uses heap_tables.h. */
#pragma once

#include "sql/heap_tables.h"

struct writer {
    struct database *database;
    struct value snapshot_id;
    const struct heap *heap;
    bool keeps_program_data;
};

static inline struct value number(uint64_t unsigned_number)
{
    return value_integer((int64_t)unsigned_number);
}

static inline struct value address_of(const struct heap *heap, object_id object)
{
    return object < heap->count ? number(heap_address_of(heap, object)) : NULL_VALUE;
}

/* Fails if the rows of the heap's objects and references would not fit on the disk. */
struct error *heap_writer_check_space(const struct writer *writer);

/* Writes the rows of objects, references and allocations that a snapshot's `parts` ask for. The
 * census must have been written. */
struct error *heap_writer_add_graph(const struct writer *writer, unsigned parts);
