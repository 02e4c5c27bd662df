/* The pages of the heap, each an array of slots of one size. */
#pragma once

#include "core_reader/ruby/vm.h"

struct page {
    struct range slots;
    address header; /* its struct heap_page */
    uint32_t slot_size;
    bool awaits_sweep;
    const unaligned_word *words; /* for whoever takes a view of its slots */
};

uint64_t page_count(struct vm *vm);

/* Appends those that have slots, by address. It appends what it can before it fails. */
struct error *pages_list(struct vm *vm, GArray *pages);

/* A bit for each BASE_SLOT_SIZE bytes of a page. */
struct marks {
    uint64_t bits[(64 << 10) / BASE_SLOT_SIZE / 64 + 1];
    address page_mask;
};

/* All are set unless the page awaits its sweep: then what is not marked is dead. */
void page_read_marks(struct vm *vm, const struct page *page, struct marks *marks);

static inline bool is_marked(const struct marks *marks, address at)
{
    size_t bit = (at & marks->page_mask) / BASE_SLOT_SIZE;
    return marks->bits[bit / 64] >> bit % 64 & 1;
}
