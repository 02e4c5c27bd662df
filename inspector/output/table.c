#include "inspector/output/table.h"

enum {
    MEASURED_ROWS = 1000,
    GAP = 2,
    /* A longer cell pushes its neighbours aside rather than widening every row. */
    WIDEST_COLUMN = 80,
};

struct layout {
    const struct column *column;
    size_t width;
};

struct table {
    struct console *console;
    const struct column *columns;
    struct table_style style;
    json_t *held_rows;
    GArray *layouts; /* of struct layout, for the columns shown; NULL until the heading is out */
    GString *cell, *line;
};

static size_t display_width(const char *text)
{
    size_t width = 0;
    for (; *text; text = g_utf8_next_char(text)) {
        gunichar character = g_utf8_get_char(text);
        if (g_ascii_isprint(*text))
            width++;
        else if (!g_unichar_iszerowidth(character))
            width += g_unichar_iswide(character) ? 2 : 1;
    }
    return width;
}

/* Without a row, the heading. Valid until the next call. */
static const char *cell_text(struct table *table, const struct column *column, const json_t *row)
{
    g_string_truncate(table->cell, 0);
    if (!row) {
        append_printable(table->cell, column->heading);
        return table->cell->str;
    }
    bool is_lower_bound =
        table->style.pauses_are_lower_bounds || row_integer(row, "pause_is_lower_bound");
    if (is_lower_bound && column->flags & COLUMN_PAUSE && row_has(row, column->key))
        g_string_append(table->cell, LOWER_BOUND_MARK);
    column->format(table->cell, row, column->key);
    return table->cell->str;
}

static bool is_shown(const struct table *table, const struct column *column)
{
    if (column->flags & COLUMN_PER_PROCESS)
        return table->style.has_several_processes;
    if (!(column->flags & (COLUMN_OPTIONAL | COLUMN_IF_ANY)))
        return true;
    for (size_t i = 0; i < json_array_size(table->held_rows); i++) {
        const json_t *row = json_array_get(table->held_rows, i);
        if (column->flags & COLUMN_IF_ANY ? row_integer(row, column->key) != 0
                                          : row_has(row, column->key))
            return true;
    }
    return false;
}

static void widen(struct layout *layout, size_t width)
{
    if (width > layout->width && width <= WIDEST_COLUMN)
        layout->width = width;
}

static void lay_out(struct table *table)
{
    table->layouts = g_array_new(false, false, sizeof(struct layout));
    for (const struct column *column = table->columns; column->heading; column++) {
        if (!is_shown(table, column))
            continue;
        struct layout layout = {.column = column};
        widen(&layout, display_width(cell_text(table, column, NULL)));
        for (size_t i = 0; i < json_array_size(table->held_rows); i++)
            widen(&layout,
                  display_width(cell_text(table, column, json_array_get(table->held_rows, i))));
        g_array_append_val(table->layouts, layout);
    }
}

static void print_row(struct table *table, const json_t *row)
{
    g_string_truncate(table->line, 0);
    size_t spaces = 0; /* owed before the next text, so that no line ends in them */
    for (size_t i = 0; i < table->layouts->len; i++) {
        struct layout *layout = &g_array_index(table->layouts, struct layout, i);
        const char *text = cell_text(table, layout->column, row);
        size_t width = display_width(text);
        widen(layout, width);
        size_t padding = layout->width - MIN(width, layout->width);
        bool is_right = layout->column->flags & COLUMN_RIGHT;
        spaces += is_right ? padding : 0;
        for (; *text && spaces > 0; spaces--)
            g_string_append_c(table->line, ' ');
        g_string_append(table->line, text);
        spaces += GAP + (is_right ? 0 : padding);
    }
    console_write(table->console, g_string_append_c(table->line, '\n')->str);
    print_frames(table->console, json_object_get(row, "frames"));
}

void print_frames(struct console *console, const json_t *frames)
{
    for (size_t depth = 0; depth < json_array_size(frames); depth++) {
        g_autofree char *frame = formatted(format_site, json_array_get(frames, depth), "function");
        console_printf(console, "    #%-2zu %s\n", depth, frame);
    }
}

struct table *table_create(struct console *console, const struct column *columns,
                           struct table_style style)
{
    struct table *table = g_new0(struct table, 1);
    table->console = console;
    table->columns = columns;
    table->style = style;
    table->held_rows = json_array();
    table->cell = g_string_new(NULL);
    table->line = g_string_new(NULL);
    return table;
}

void table_flush(struct table *table)
{
    if (json_array_size(table->held_rows) == 0)
        return;
    lay_out(table);
    print_row(table, NULL);
    for (size_t i = 0; i < json_array_size(table->held_rows); i++)
        print_row(table, json_array_get(table->held_rows, i));
    json_array_clear(table->held_rows);
}

void table_add(struct table *table, json_t *row)
{
    if (table->layouts) {
        print_row(table, row);
        return;
    }
    json_array_append(table->held_rows, row);
    if (json_array_size(table->held_rows) == MEASURED_ROWS)
        table_flush(table);
}

void table_destroy(struct table *table)
{
    table_flush(table);
    json_decref(table->held_rows);
    g_clear_pointer(&table->layouts, g_array_unref);
    g_string_free(table->cell, true);
    g_string_free(table->line, true);
    g_free(table);
}
