/* Prints rows as an aligned text table that fits the terminal. The first rows set the column
 * widths, and later rows are printed as they come. */
#pragma once

#include "inspector/output/console.h"
#include "inspector/output/format.h"

enum column_flag {
    COLUMN_RIGHT = 1 << 0,
    COLUMN_OPTIONAL = 1 << 1,    /* left out when it is NULL or missing in all of the first rows */
    COLUMN_IF_ANY = 1 << 2,      /* left out when it is 0 in all of the first rows */
    COLUMN_PAUSE = 1 << 3,       /* a time that may be a lower bound */
    COLUMN_PER_PROCESS = 1 << 4, /* shown only where there are several processes */
    COLUMN_BAR = 1 << 5,         /* a bar, scaled to the largest value; needs no formatter */
};

/* An array of columns ends with a NULL heading. */
struct column {
    const char *heading;
    const char *key;
    formatter *format;
    unsigned flags;
};

struct table_style {
    bool has_several_processes;
    bool pauses_are_lower_bounds;
    bool folds_frames;
    const char *application_directory; /* sites are shown relative to it; may be NULL */
};

#define LOWER_BOUND_MARK ">="

/* The HTML tables share these functions. append_cell does not handle COLUMN_BAR. */
bool column_is_shown(const struct column *column, struct table_style style, const json_t *rows);
void append_cell(GString *out, const struct column *column, struct table_style style,
                 const json_t *row);

/* The length of a row's bar, from 0 to 1. */
double bar_length(const struct column *column, const json_t *rows, const json_t *row);

struct table;

/* Borrows the columns. A row with a member "frames" has them printed below it. */
struct table *table_create(struct console *console, const struct column *columns,
                           struct table_style style);

/* Also flushes. A table without rows prints nothing. */
void table_destroy(struct table *table);
DEFINE_CLEANUP(table)

void table_add(struct table *table, json_t *row);

/* Prints the rows that were buffered to measure the columns. */
void table_flush(struct table *table);

/* A numbered line for each frame. If a deep stack may be folded, only the ends of each run of
 * library frames have lines. */
void print_frames(struct console *console, const json_t *frames, bool may_fold);
