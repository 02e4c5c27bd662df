/* The parts of a process's memory, and the one that outweighs the reachable heap. */
#pragma once

#include "inspector/source/heap_source.h"

/* Says first which part outweighs the reachable heap, if any does, and what to do about it. */
struct error *show_dominant_part(const struct source *source, struct report *report);

/* The parts, and malloc's arenas. */
struct error *show_memory(const struct source *source, struct report *report);

/* Says which part has grown the most, given two rows of heap_memory.sql. */
void show_grown_part(struct report *report, const json_t *old, const json_t *new);
