/* Builds a self-contained HTML page. C writes its text and tables, and one JSON object for the
 * scripts in script/, which draw the charts. Every part has a limit, so the page's size is bounded.
 */
#pragma once

#include "inspector/exports/export.h"

#define PAGE_PATTERN "\\A<!DOCTYPE html>\\n<!-- Written by gcwhy"

struct page {
    struct source *source;
    const struct invocation *invocation;
    struct report *report; /* the invocation's, which renders as HTML */
    GString *body;         /* the report's HTML */
    json_t *data;          /* for the scripts */

    /* Each listed process has a slot, which is its index. Any others share one more slot. */
    json_t *processes;        /* the listed rows of page_processes.sql */
    GHashTable *listed_slots; /* a process's id → its slot plus 1 */
    uint32_t slot_count;

    struct page_stacks *stacks; /* NULL without a history */
};

/* In page.c. `body` is HTML, and `title` is plain text. */
void page_write(gzFile file, const char *title, const char *body, const json_t *data);

/* A JSON string of printable text, which is cut to `most` characters. */
json_t *page_text(const char *text, long most);

/* Adds the place where a script draws the chart of that name. */
void page_add_chart(const struct page *page, const char *name);

/* In page_processes.c. page_list_processes fills the page's members about processes. */
enum { MAX_LISTED_PROCESSES = 40 };
struct error *page_list_processes(struct page *page);
uint32_t page_slot_of(const struct page *page, int64_t process_id);
struct error *page_add_processes(const struct page *page);

/* Call this last, since it changes which processes and snapshots are chosen. */
struct error *page_add_counters(const struct page *page);

/* In page_timeline.c. It needs page->stacks. */
struct error *page_add_timeline(const struct page *page);

/* In page_heap.c. */
struct error *page_add_holders(const struct page *page);
struct error *page_add_memory_parts(const struct page *page);

/* In page_growth.c. It compares the chosen heap with the first heap of the same process. */
struct error *page_add_growth(const struct page *page);
