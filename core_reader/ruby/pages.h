/* Lists the pages of Ruby's heap and reads their mark bits. A page is an array of equal slots. */
#pragma once

#include "core_reader/ruby/vm.h"

struct page {
    struct range slots;
    address header; /* its struct heap_page */
    uint32_t slot_size;
    bool awaits_sweep;
    const unaligned_word *words; /* the contents of the slots; set by census.c */
};

uint64_t page_count(struct vm *vm);

/* Appends the pages that have slots, in order of address. After an error the list is partial. */
struct error *pages_list(struct vm *vm, GArray *pages);

/* A bit for each BASE_SLOT_SIZE bytes of a page. */
struct marks {
    uint64_t bits[(64 << 10) / BASE_SLOT_SIZE / 64 + 1];
    address page_mask;
};

/* In a page that awaits its sweep, an unmarked object is dead. For other pages, sets all bits. */
void page_read_marks(struct vm *vm, const struct page *page, struct marks *marks);

static inline bool is_marked(const struct marks *marks, address at)
{
    size_t bit = (at & marks->page_mask) / BASE_SLOT_SIZE;
    return marks->bits[bit / 64] >> bit % 64 & 1;
}
