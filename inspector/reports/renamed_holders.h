/* Recognises holders that have different names in two heaps, so that `diff` does not report a new
 * name as growth. */
#pragma once

#include "inspector/output/rows.h"

/* Takes two results of diff_holders.sql, and gives such holders the same `name` in both. */
void holders_align_names(json_t *old_rows, json_t *new_rows);
