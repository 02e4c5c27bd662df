/* Selects the one heap snapshot of a source that a command reports on, loads its object graph, and
 * finds the objects and types that the user has named. */
#pragma once

#include "inspector/analysis/analysis.h"
#include "inspector/source/warnings.h"
#include "sql/heap_tables.h"

#define OPTIONS_HEAP_REPORT (OPTIONS_REPORT | OPTIONS_MEMORY)

/* Opens a source, applies the scope, and calls heap_source_choose for the latest heap. */
struct error *heap_source_open(const struct invocation *invocation, unsigned parts,
                               struct source **source);

/* What heap_source_open does after source_connect. */
struct error *heap_source_load(struct source *source, const struct invocation *invocation,
                               unsigned parts);

enum heap_choice { LATEST_HEAP, LARGEST_HEAP }; /* among several processes */

/* Sets source->chosen_snapshot, and warns of what that snapshot lacks. */
struct error *heap_source_choose(struct source *source, enum heap_choice choice,
                                 struct report *report);

/* Call this before heap_source_graph if an excerpt of a stored heap is enough for the report. */
struct error *heap_source_try_excerpt(struct source *source, struct excerpt wanted);

/* The object graph, after the analyses that source->parts asks for. The source owns the graph. */
struct error *heap_source_graph(struct source *source, struct heap **heap);

/* How to get the names from the source that the graph lacks, or NULL. Needs heap_source_graph. */
const char *heap_source_names_note(const struct source *source);

/* Finds the object that contains the address in `text`, or that the holder of that name refers to.
 */
struct error *find_object(const struct heap *heap, const char *text, struct report *report,
                          object_id *object);

/* Resolves --under: to an object that is not garbage, or to a holder that retains several. */
struct error *find_under(const struct heap *heap, const char *text, struct report *report,
                         struct under *under);

/* Sets a flag for each type whose name equals or matches `pattern`. The caller frees the array. */
struct error *find_types(const struct heap *heap, const char *pattern, bool **is_wanted);
