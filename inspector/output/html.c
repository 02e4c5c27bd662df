#include "inspector/output/html.h"

#include <math.h>

enum { LONGEST_UNBROKEN_CELL = 30, MAX_FRAMES = 100 };

static void append_text(GString *out, const char *text)
{
    g_autoptr(GString) printable = g_string_new(NULL);
    append_printable(printable, text);
    g_autofree char *start = shortened(printable->str, LONGEST_HTML_TEXT);
    g_autofree char *escaped = g_markup_escape_text(start, -1);
    g_string_append(out, escaped);
}

void html_append_element(GString *out, const char *tag, const char *text)
{
    g_string_append_printf(out, "<%s>", tag);
    append_text(out, text);
    g_string_append_printf(out, "</%s>\n", tag);
}

void html_append_frames(GString *out, const json_t *frames)
{
    size_t count = json_array_size(frames);
    if (count == 0)
        return;
    g_string_append(out, "<details><summary>stack</summary><ol start=\"0\">\n");
    for (size_t depth = 0; depth < MIN(count, MAX_FRAMES); depth++) {
        g_autofree char *frame = formatted(format_site, json_array_get(frames, depth), "function");
        html_append_element(out, "li", frame);
    }
    g_string_append(out, "</ol>");
    if (count > MAX_FRAMES)
        g_string_append_printf(out, "and %zu more", count - MAX_FRAMES);
    g_string_append(out, "</details>");
}

static void open_cell(GString *out, const struct column *column, struct table_style style,
                      const json_t *rows, const json_t *row, const struct column *name)
{
    if (column->flags & COLUMN_BAR) {
        g_string_append_printf(out, "<td class=\"bar\"><div style=\"width: %.0f%%\"></div>",
                               ceil(100 * bar_length(column, rows, row)));
        return;
    }
    g_autoptr(GString) text = g_string_new(NULL);
    append_cell(text, column, style, row);
    g_string_append(out, column == name                      ? "<td class=\"name\""
                         : column->flags & COLUMN_RIGHT      ? "<td class=\"right\""
                         : text->len > LONGEST_UNBROKEN_CELL ? "<td class=\"long\""
                                                             : "<td");
    if (name && column != name) {
        append_text(g_string_append(out, " data-heading=\""), column->heading);
        g_string_append_c(out, '"');
    }
    g_string_append_c(out, '>');
    append_text(out, text->str);
}

/* The last column of text, in a table that starts with a number. On a narrow screen it would be out
 * of sight, so there each row shows that cell first, and the others below it with their headings.
 */
static const struct column *trailing_name(const GPtrArray *columns)
{
    const struct column *name = NULL;
    for (size_t i = 0; i < columns->len; i++) {
        const struct column *column = columns->pdata[i];
        if (column->flags & (COLUMN_RIGHT | COLUMN_BAR))
            continue;
        if (i == 0)
            return NULL;
        name = column;
    }
    return name;
}

void html_append_table(GString *out, const char *title, const struct column *columns,
                       struct table_style style, const json_t *rows)
{
    g_string_append(out, "<div class=\"table\"><table>\n");
    if (title)
        html_append_element(out, "caption", title);
    g_autoptr(GPtrArray) shown = g_ptr_array_new();
    g_string_append(out, "<tr>");
    for (const struct column *column = columns; column->heading; column++) {
        if (!column_is_shown(column, style, rows))
            continue;
        g_ptr_array_add(shown, (void *)column);
        g_string_append(out, column->flags & COLUMN_RIGHT ? "<th class=\"right\">" : "<th>");
        append_text(out, column->heading);
    }
    const struct column *name = trailing_name(shown);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        g_string_append(out, "\n<tr>");
        for (size_t j = 0; j < shown->len; j++)
            open_cell(out, shown->pdata[j], style, rows, row, name);
        html_append_frames(out, json_object_get(row, "frames"));
    }
    g_string_append(out, "\n</table></div>\n");
}
