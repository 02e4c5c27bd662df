/* Fits a table's columns into a terminal's width. Nothing is cut off: text wraps inside its column,
 * and columns that still do not fit move to a continuation line. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { COLUMN_GAP = 2, CONTINUATION_INDENT = 4 };

struct column_size {
    size_t width;     /* in: the width that the cells need; out: the width they get */
    size_t min_width; /* the narrowest that the column may become */
    size_t room;      /* out: a line's unused width, in its last column */
    bool starts_line; /* the column starts a continuation line */
};

void layout_fit(struct column_size *sizes, size_t count, size_t width);
