/* The parts of a process's memory, and the one that outweighs the reachable heap. */
#pragma once

#include "inspector/source/heap_source.h"

/* The rows of heap_dominant.sql, with the sentences `diagnosis` and `remedy`. `environment` has the
 * variables that the remedy would set. */
struct error *query_large_parts(const struct source *source, json_t **rows);

/* Says first which part outweighs the reachable heap, if any does, and what to do about it. */
struct error *show_dominant_part(const struct source *source, struct report *report);

/* The parts, and malloc's arenas. */
struct error *show_memory(const struct source *source, struct report *report);

/* Says which part has grown the most, given two rows of heap_memory.sql. */
void show_grown_part(struct report *report, const json_t *old, const json_t *new);
