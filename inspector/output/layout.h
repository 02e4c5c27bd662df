/* Fits a table's columns into a terminal's width. Nothing is cut off: text wraps inside its column,
 * and the columns that still do not fit go on in a further line. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { COLUMN_GAP = 2, FURTHER_LINE_INDENT = 4 };

struct place {
    size_t width;       /* what its cells need; then what they get */
    size_t least_width; /* to which it can be narrowed */
    size_t room;        /* that is left after it, if it ends a line */
    bool starts_line;   /* a further one */
};

void layout_fit(struct place *places, size_t count, size_t width);
