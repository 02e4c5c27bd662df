/* A report is a command's answer, printed as it is produced. A command supplies both text and JSON
 * members, and the report ignores the form that the user did not ask for. */
#pragma once

#include "inspector/output/table.h"

enum rendering {
    RENDER_TEXT,
    RENDER_JSON,
    RENDER_JSON_LINES, /* a line for each row, and a last line with notes and warnings */
    RENDER_HTML,       /* the text form without lists, collected in `html` */
    RENDER_DATA,       /* the command writes stdout itself, so notes go to stderr */
};

struct report {
    struct console *console; /* borrowed */
    enum rendering rendering;
    struct table_style style;
    bool has_sought_directory; /* for style.application_directory, which may still be NULL */
    bool is_summary;           /* the summary of `record`, which has no notes on how to see more */
    json_t *notes, *warnings;
    bool has_exceeded_limit; /* gives the command an exit status of its own */

    bool has_output;
    GString *line; /* the text that awaits its newline */
    GString *html;
    const char *list_key; /* of the open list, or NULL */
    size_t list_length;
    struct table *table; /* of the open list, in text */
};

struct report *report_create(struct console *console, enum rendering rendering);
void report_destroy(struct report *report);
DEFINE_CLEANUP(report)

/* Text and HTML only. Lines wrap on a terminal. */
void report_printf(struct report *report, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Text only: a line whose every space counts, and so is not wrapped. */
void report_verbatim(struct report *report, const char *line);

/* Text only: a line of any text that wraps under itself, after a lead such as "- ". */
void report_item(struct report *report, const char *lead, const char *text);

/* Text only: a blank line, unless nothing has been printed yet. */
void report_paragraph(struct report *report);

/* Text and HTML only: a table, unless there are no rows. The title may be NULL. */
void report_table(struct report *report, const char *title, const struct column *columns,
                  const json_t *rows);

/* Text and HTML only: a numbered line for each frame. */
void report_frames(struct report *report, const json_t *frames);

/* JSON only. */
void report_member(struct report *report, const char *key, const json_t *value);

/* Streams a list of any length, as text or JSON. The key and columns must outlive the list. */
void report_begin_list(struct report *report, const char *key, const struct column *columns);
void report_add_row(struct report *report, json_t *row);
void report_end_list(struct report *report);

/* Adds a statement's remaining rows to the open list. Stops early if the console is closed. */
struct error *report_add_rows(struct report *report, struct database *database,
                              sqlite3_stmt *statement);

/* Prints the buffered rows and text at once. */
void report_flush(struct report *report);

/* A note says how to read the answer, and a warning says what it lacks. Duplicates are dropped. */
#define report_note(report, ...) report_add_message((report)->notes, __VA_ARGS__)
#define report_warn(report, ...) report_add_message((report)->warnings, __VA_ARGS__)
void report_add_message(json_t *messages, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Prints the notes and warnings. A report that fails is never finished, so its JSON stays open. */
void report_finish(struct report *report);
