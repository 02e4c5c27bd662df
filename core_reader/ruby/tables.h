/* Reads Ruby's two kinds of hash table: st_table, which keeps the order of insertion, and
 * rb_id_table, whose keys are the serial numbers of IDs. */
#pragma once

#include "core_reader/ruby/vm.h"

struct st_table {
    uint8_t entry_power, bin_power, bin_width;
    uint32_t rebuilds;
    address type;
    uint64_t count;
    address bins;
    uint64_t first, end;
    address entries;
};

struct id_table {
    uint32_t capacity, count, used;
    address items;
};

/* Whether a plausible table is at an address. These set no failure. */
bool st_table_peek(struct vm *vm, address at, struct st_table *table);
bool id_table_peek(struct vm *vm, address at, struct id_table *table);

/* Bytes of malloc'd memory, without the table's own header. */
uint64_t st_table_size(const struct st_table *table);

/* These return how many entries they found. */
uint64_t st_table_visit(struct vm *vm, const struct st_table *table, visitor *visit, void *context);
uint64_t id_table_visit(struct vm *vm, const struct id_table *table, visitor *visit, void *context);

/* These set a failure if the table is broken, and do nothing if its address is 0. */
void st_table_each(struct vm *vm, address at, visitor *visit, void *context);
void id_table_each(struct vm *vm, address at, visitor *visit, void *context);

/* Visits the members of a Set, with their indices. */
void set_table_each(struct vm *vm, address at, visitor *visit, void *context);
