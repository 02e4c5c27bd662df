/* The tables of totals in `diff`, before and after, and what they mean together. */
#pragma once

#include "inspector/source/source.h"

/* Adds the totals of a history to a row. If it has parents and workers, `roles` has theirs. */
struct error *totals_add_history(const struct source *source, json_t *totals);

/* The flags say what both sources have. */
void show_changed_totals(struct report *report, const json_t *old, const json_t *new, bool has_heap,
                         bool has_history);
