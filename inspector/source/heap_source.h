/* What the commands on a heap share. Each looks at one snapshot. */
#pragma once

#include "core_reader/model/heap.h"
#include "inspector/commands/sections.h"

#define OPTIONS_HEAP_REPORT (OPTIONS_REPORT | OPTIONS_MEMORY)

enum { DEFAULT_HEAP_ROWS = 20 };

/* Opens and narrows a source, sets its chosen_snapshot, and warns of what that lacks. */
struct error *heap_source_open(const struct invocation *invocation, unsigned parts,
                               struct source **source);

enum heap_choice { LATEST_HEAP, LARGEST_HEAP }; /* among several processes */

/* The choosing and warning alone. */
struct error *heap_source_choose(struct source *source, enum heap_choice choice,
                                 struct report *report);

/* The graph, analysed as the parts that the source was opened with say. It stays the source's. */
struct error *heap_source_graph(struct source *source, struct heap **heap);

/* The snapshot's process, and which snapshot it is if there are several. */
void show_heap_heading(const struct source *source, struct report *report);

/* The object at or around an address that the user typed. */
struct error *find_object(const struct heap *heap, const char *text, struct report *report,
                          object_id *object);

/* The same, for one that must retain something. */
struct error *find_reached_object(const struct heap *heap, const char *text, struct report *report,
                                  object_id *object);

/* For each type, whether it is the one named, or matches it as a glob. The caller frees it. */
struct error *find_types(const struct heap *heap, const char *pattern, bool **is_wanted);

/* A holder's kind, name, thread and exact, under those keys. */
json_t *holder_row(const struct holder *holder);

/* An object's columns, as in the table `objects`, as far as the heap is analysed. */
json_t *object_row(const struct heap *heap, object_id object);
json_t *object_rows(const struct heap *heap, const GArray *objects);

/* "Cache field 0 (cache.ml:3)", with the row's thread and a mark if it is not exact. */
formatter format_holder;

/* Explains that mark; the second only if any of the rows has it. */
void note_uncertain(struct report *report);
void note_uncertain_rows(struct report *report, const json_t *rows);

/* A line about one object and what it retains, and in JSON its row under a key. */
void show_object(const struct heap *heap, object_id object, const char *key, struct report *report);

/* The top command's first table. The source must have its graph. */
struct error *show_holders(const struct source *source, const struct invocation *invocation);

/* The heap command's tables. */
struct error *show_census(const struct source *source, const struct invocation *invocation);
