/* Compares a query's rows in two sources or snapshots, for `diff` and the page's growth. */
#pragma once

#include "inspector/output/rows.h"

/* Matches rows by their key `name`. For each of two or more `figures`, which end with NULL, a
 * result has old_FIGURE, new_FIGURE and FIGURE_change. Returns the rows in which one of the first
 * two figures differs, ranked by the change in the first. */
json_t *changed_rows(const char *const *figures, const json_t *old_rows, const json_t *new_rows);
