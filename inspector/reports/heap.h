/* The rows and tables about a heap that several commands and the HTML page show. */
#pragma once

#include "inspector/reports/sections.h"
#include "inspector/source/heap_source.h"

enum { DEFAULT_HEAP_ROWS = 20, DEFAULT_TOP_ROWS = 10 };

/* Names the snapshot's process, and the snapshot too if the source may have several. */
void show_heap_heading(const struct source *source, struct report *report);

/* A row with the keys kind, name, thread and exact. */
json_t *holder_row(const struct holder *holder);

/* Rows like those of the SQL view `objects`. Garbage lacks the holder and the retained_ keys. */
json_t *object_rows(const struct heap *heap, const GArray *objects);

/* Adds the key `share` to each row: its retained memory as a fraction of `whole`. */
void add_shares(json_t *rows, uint64_t whole);

/* "Cache field 0 (cache.ml:3)", followed by the thread and UNCERTAIN_MARK where they apply. */
formatter format_holder;

/* Explains UNCERTAIN_MARK in a note. */
void note_uncertain(struct report *report);

/* Explains the column `uncertain` in a note, if `key` is not 0 in some row. */
void note_if_uncertain_part(struct report *report, const json_t *rows, const char *key);

/* Explains UNKNOWN_ROOT in a note, if the holder's name under `key` mentions it. */
void note_if_unknown_root(struct report *report, const json_t *row, const char *key);

/* Prints a line about one object and what it retains. In JSON, `key` has the object's row. */
void show_object(const struct heap *heap, object_id object, const char *key, struct report *report);

/* The same for the object or holder that --under names. */
void show_under(const struct heap *heap, struct under under, struct report *report);

/* The holders that retain the most. Call heap_source_graph first. */
struct error *query_top_holders(const struct source *source, const struct invocation *invocation,
                                json_t **holders);
struct error *show_holders(const struct source *source, const struct invocation *invocation);

/* The census is the table that splits memory into parts, followed by the table of types. */
struct error *show_census(const struct source *source, const struct invocation *invocation);
struct error *show_types(const struct source *source, const struct invocation *invocation);

/* Prints an external size, marked if the row's `external_is_estimate` is set. */
formatter format_external;
void note_if_estimated(struct report *report, const json_t *rows);
