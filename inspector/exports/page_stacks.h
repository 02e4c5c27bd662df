/* The figures of each stack, from which the page's scripts sum the flame graph and the sites. A row
 * has the stacks of one slot that end in the same node of the page's tree and have the same site.
 */
#pragma once

#include "inspector/exports/page.h"

/* The order is that of page_stacks.sql's columns, and of FIGURES in script/selection.js. */
enum figure {
    PAUSES,
    PAUSE_NS,
    LONGEST_NS,
    COLLECTIONS,
    MAJOR_COLLECTIONS,
    INEXACT_COLLECTIONS,
    TIMED_FIGURES, /* the figures from here on come from samples, which have no times */
    ALLOCATED_BYTES = TIMED_FIGURES,
    PROMOTED_BYTES,
    LIVE_BYTES,
    SAMPLES,
    FIGURE_COUNT,
};

struct stack_row {
    uint32_t slot, node, site;
    uint64_t figures[FIGURE_COUNT];
};

struct page_stacks {
    /* Of struct stack_row. It starts with an empty row for each slot, which is named "(other
     * stacks)": the timeline counts there the events that it does not keep by stack. */
    GArray *rows;
    GHashTable *row_numbers; /* a slot and a stack's id → the index of its row */
};

/* Also adds the rows and their trees to the page's data. The caller must destroy *stacks even after
 * a failure. */
struct error *page_stacks_read(const struct page *page, struct page_stacks **stacks);
void page_stacks_destroy(struct page_stacks *stacks);

/* The index of a stack's row, or of the slot's empty row if the stack has no totals. */
uint32_t page_stacks_find(const struct page_stacks *stacks, uint32_t slot, int64_t stack_id);

/* Appends figures to a JSON array, but not the zeros at their end. */
void page_append_figures(json_t *array, const uint64_t *figures, size_t count);

struct error *page_add_stacks(const struct page *page);
struct error *page_add_sites(const struct page *page);
