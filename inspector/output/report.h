/* A command's answer, as text or as one JSON object. Both are printed as they are produced.
 * A command describes both, and each rendering ignores what is meant for the other. */
#pragma once

#include "inspector/output/table.h"

enum rendering {
    RENDER_TEXT,
    RENDER_JSON,
    RENDER_JSON_LINES, /* each row of a list by itself, and last the notes and warnings */
    RENDER_HTML,       /* what text would show, but for lists, in `html`; it is never finished */
    RENDER_DATA,       /* the command writes the stream itself; notes and warnings go aside */
};

struct report {
    struct console *console; /* borrowed */
    enum rendering rendering;
    struct table_style style;
    json_t *notes, *warnings;

    bool has_output;
    GString *line; /* of text, until its newline comes */
    GString *html;
    const char *list_key; /* of the open list, or NULL */
    size_t list_length;
    struct table *table; /* of the open list, in text */
};

struct report *report_create(struct console *console, enum rendering rendering);
void report_destroy(struct report *report);
DEFINE_CLEANUP(report)

/* For people. Its lines wrap on a terminal. */
void report_printf(struct report *report, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Text only: a line whose every space counts, and so is not wrapped. */
void report_verbatim(struct report *report, const char *line);

/* For people: a blank line, unless nothing has been printed yet. */
void report_paragraph(struct report *report);

/* For people: a paragraph with a table, and with a title unless that is NULL. Nothing if empty. */
void report_table(struct report *report, const char *title, const struct column *columns,
                  const json_t *rows);

/* For people: a numbered line for each frame. */
void report_frames(struct report *report, const json_t *frames);

/* JSON only. */
void report_member(struct report *report, const char *key, const json_t *value);

/* A list of any length, in either rendering. The key and columns must last until its end. */
void report_begin_list(struct report *report, const char *key, const struct column *columns);
void report_add_row(struct report *report, json_t *row);
void report_end_list(struct report *report);

/* Adds a statement's remaining rows to the open list, or as many as the reader takes. */
struct error *report_add_rows(struct report *report, struct database *database,
                              sqlite3_stmt *statement);

/* Prints what is held back, for a reader who is waiting. */
void report_flush(struct report *report);

/* A note helps to read the answer. A warning says what it lacks. Repeats are dropped. */
void report_note(struct report *report, const char *format, ...) G_GNUC_PRINTF(2, 3);
void report_warn(struct report *report, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Prints the notes and warnings. A report that fails is never finished, so its JSON stays open. */
void report_finish(struct report *report);
