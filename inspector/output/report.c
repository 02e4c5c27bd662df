#include "inspector/output/report.h"

#include "inspector/output/html.h"

#include <stdarg.h>

/* With ASCII output, DEL is the only character that the console would escape in a non-JSON way. */
#define JSON_FLAGS (JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15))

struct report *report_create(struct console *console, enum rendering rendering)
{
    struct report *report = g_new0(struct report, 1);
    report->console = console;
    report->rendering = rendering;
    report->notes = json_array();
    report->warnings = json_array();
    report->line = g_string_new(NULL);
    report->html = g_string_new(NULL);
    return report;
}

void report_destroy(struct report *report)
{
    g_clear_pointer(&report->table, table_destroy);
    json_decref(report->notes);
    json_decref(report->warnings);
    g_string_free(report->line, true);
    g_string_free(report->html, true);
    g_free(report);
}

static bool is_json(const struct report *report)
{
    return report->rendering == RENDER_JSON || report->rendering == RENDER_JSON_LINES;
}

static void print_json(struct report *report, const json_t *value)
{
    g_autofree char *text = json_dumps(value, JSON_FLAGS);
    g_autoptr(GString) escaped = g_string_new(text);
    g_string_replace(escaped, "\x7f", "\\u007f", 0);
    console_write(report->console, escaped->str);
}

static void print_key(struct report *report, const char *key)
{
    const char *separator = report->rendering == RENDER_JSON_LINES ? ", " : ",\n ";
    console_printf(report->console, "%s\"%s\": ", report->has_output ? separator : "{", key);
    report->has_output = true;
}

void report_printf(struct report *report, const char *format, ...)
{
    if (report->rendering != RENDER_TEXT && report->rendering != RENDER_HTML)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_string_append_vprintf(report->line, format, arguments);
    va_end(arguments);
    char *start = report->line->str;
    for (char *end; (end = strchr(start, '\n')); start = end + 1) {
        *end = '\0';
        if (report->rendering == RENDER_TEXT)
            console_write_line(report->console, COLOUR_PLAIN, "", start);
        else if (*start)
            html_append_element(report->html, "p", start);
    }
    g_string_erase(report->line, 0, start - report->line->str);
    report->has_output = true;
}

void report_verbatim(struct report *report, const char *line)
{
    if (report->rendering != RENDER_TEXT)
        return;
    console_printf(report->console, "%s\n", line);
    report->has_output = true;
}

void report_item(struct report *report, const char *lead, const char *text)
{
    if (report->rendering != RENDER_TEXT)
        return;
    console_write_line(report->console, COLOUR_HEADING, lead, text);
    report->has_output = true;
}

void report_paragraph(struct report *report)
{
    report_printf(report, "%s", report->has_output ? "\n" : "");
}

void report_table(struct report *report, const char *title, const struct column *columns,
                  const json_t *rows)
{
    if (report->rendering == RENDER_HTML && json_array_size(rows) > 0)
        html_append_table(report->html, title, columns, report->style, rows);
    if (report->rendering != RENDER_TEXT || json_array_size(rows) == 0)
        return;
    report_paragraph(report);
    if (title)
        report_printf(report, "%s:\n", title);
    CLEANUP(table) struct table *table = table_create(report->console, columns, report->style);
    for (size_t i = 0; i < json_array_size(rows); i++)
        table_add(table, json_array_get(rows, i));
}

void report_frames(struct report *report, const json_t *frames)
{
    if (report->rendering == RENDER_TEXT)
        print_frames(report->console, frames, false);
    else if (report->rendering == RENDER_HTML)
        html_append_frames(report->html, frames);
}

void report_member(struct report *report, const char *key, const json_t *value)
{
    if (!is_json(report))
        return;
    if (report->rendering == RENDER_JSON_LINES || !json_is_array(value)) {
        print_key(report, key);
        print_json(report, value);
        return;
    }
    report_begin_list(report, key, NULL);
    for (size_t i = 0; i < json_array_size(value); i++)
        report_add_row(report, json_array_get(value, i));
    report_end_list(report);
}

void report_begin_list(struct report *report, const char *key, const struct column *columns)
{
    report->list_key = key;
    report->list_length = 0;
    if (report->rendering == RENDER_TEXT)
        report->table = table_create(report->console, columns, report->style);
}

/* The key is printed with the first row, so that a query that fails at once prints nothing. */
static void open_json_list(struct report *report)
{
    print_key(report, report->list_key);
    console_write(report->console, "[");
}

void report_add_row(struct report *report, json_t *row)
{
    bool is_first = report->list_length++ == 0;
    switch (report->rendering) {
    case RENDER_TEXT:
        if (is_first)
            report_paragraph(report);
        table_add(report->table, row);
        break;
    case RENDER_JSON:
        if (is_first)
            open_json_list(report);
        console_write(report->console, is_first ? "\n  " : ",\n  ");
        print_json(report, row);
        break;
    case RENDER_JSON_LINES:
        print_json(report, row);
        console_write(report->console, "\n");
        break;
    case RENDER_HTML:
    case RENDER_DATA:
        break;
    }
}

struct error *report_add_rows(struct report *report, struct database *database,
                              sqlite3_stmt *statement)
{
    g_auto(GStrv) names = rows_column_names(statement);
    while (!report->console->is_closed) {
        g_autoptr(json_t) row = NULL;
        TRY(rows_next(database, statement, names, &row));
        if (!row)
            break;
        report_add_row(report, row);
    }
    return NULL;
}

void report_end_list(struct report *report)
{
    if (report->rendering == RENDER_JSON) {
        if (report->list_length == 0)
            open_json_list(report);
        console_write(report->console, "]");
    }
    g_clear_pointer(&report->table, table_destroy);
    report->list_key = NULL;
}

void report_flush(struct report *report)
{
    if (report->table)
        table_flush(report->table);
    console_flush(report->console);
}

void report_add_message(json_t *messages, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autoptr(json_t) message = json_from_text(text);
    for (size_t i = 0; i < json_array_size(messages); i++)
        if (json_equal(json_array_get(messages, i), message))
            return;
    json_array_append(messages, message);
}

static void print_messages(struct report *report)
{
    if (json_array_size(report->notes) > 0)
        report_paragraph(report);
    for (size_t i = 0; i < json_array_size(report->notes); i++) {
        const char *note = json_string_value(json_array_get(report->notes, i));
        if (report->rendering == RENDER_DATA)
            console_note(report->console, note);
        else
            console_write_line(report->console, COLOUR_NOTE, "note: ", note);
    }
    for (size_t i = 0; i < json_array_size(report->warnings); i++)
        console_warn(report->console, json_string_value(json_array_get(report->warnings, i)));
}

void report_finish(struct report *report)
{
    if (!is_json(report)) {
        print_messages(report);
    } else {
        report_member(report, "notes", report->notes);
        report_member(report, "warnings", report->warnings);
        console_write(report->console, "}\n");
    }
    console_flush(report->console);
}
