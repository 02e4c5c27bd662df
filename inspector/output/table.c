#include "inspector/output/table.h"

#include "inspector/output/layout.h"

#include <math.h>

enum {
    MEASURED_ROWS = 1000,
    /* Without a terminal width, a longer cell pushes its neighbours aside. */
    WIDEST_COLUMN = 80,
    NARROWEST_TEXT = 26, /* narrower wrapped text is hard to read */
    FULL_BAR = 40,
    NARROWEST_BAR = 10,
};

struct table {
    struct console *console;
    const struct column *columns;
    struct table_style style;
    json_t *buffered_rows;

    /* These arrays have an element for each shown column. They are NULL until the heading is
     * printed. */
    const struct column **shown;
    struct column_size *sizes;
    GString **cells;
    const char **rests; /* the part of each cell that is not printed yet */
    size_t count;
};

bool column_is_shown(const struct column *column, struct table_style style, const json_t *rows)
{
    if (column->flags & COLUMN_PER_PROCESS)
        return style.has_several_processes;
    if (!(column->flags & (COLUMN_OPTIONAL | COLUMN_IF_ANY)))
        return true;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        if (column->flags & COLUMN_IF_ANY
                ? row_integer(row, column->key) != 0
                : json_object_get(row, column->key) && row_has(row, column->key))
            return true;
    }
    return false;
}

/* Returns a copy of a site's row with its file relative to the directory, or NULL if it is not in
 * it. */
static json_t *with_relative_file(const json_t *row, const char *directory)
{
    const char *file = row_optional_text(row, "file");
    if (!directory || !file || !g_str_has_prefix(file, directory) || file[strlen(directory)] != '/')
        return NULL;
    json_t *copy = json_deep_copy(row);
    json_object_set_new(copy, "file", json_string(file + strlen(directory) + 1));
    return copy;
}

void append_cell(GString *out, const struct column *column, struct table_style style,
                 const json_t *row)
{
    bool is_lower_bound =
        style.pauses_are_lower_bounds || row_optional_integer(row, "pause_is_lower_bound");
    if (is_lower_bound && column->flags & COLUMN_PAUSE && row_has(row, column->key))
        g_string_append(out, LOWER_BOUND_MARK);
    g_autoptr(json_t) relative =
        column->format == format_site ? with_relative_file(row, style.application_directory) : NULL;
    column->format(out, relative ?: row, column->key);
}

double bar_length(const struct column *column, const json_t *rows, const json_t *row)
{
    double own = json_number_value(row_value(row, column->key));
    double largest = own;
    for (size_t i = 0; i < json_array_size(rows); i++)
        largest = MAX(largest, json_number_value(row_value(json_array_get(rows, i), column->key)));
    return own > 0 ? own / largest : 0;
}

static void append_bar(GString *out, double length, size_t width)
{
    for (int i = 0; i < ceil(length * (double)width); i++)
        g_string_append_c(out, '#');
}

/* Returns the cell's text, or the heading if `row` is NULL. */
static const char *fill_cell(struct table *table, size_t index, const json_t *row)
{
    const struct column *column = table->shown[index];
    GString *cell = g_string_truncate(table->cells[index], 0);
    if (!row)
        append_printable(cell, column->heading);
    else if (column->flags & COLUMN_BAR)
        append_bar(cell, bar_length(column, table->buffered_rows, row), table->sizes[index].width);
    else
        append_cell(cell, column, table->style, row);
    return cell->str;
}

/* Widens a column for a row that came after the measured rows, if the line has room. */
static void widen(const struct table *table, struct column_size *size, size_t width)
{
    if (width <= size->width)
        return;
    if (!table->console->terminal.width) {
        size->width = width <= WIDEST_COLUMN ? width : size->width;
        return;
    }
    struct column_size *last = size;
    while (last + 1 < table->sizes + table->count && !last[1].starts_line)
        last++;
    size_t added = MIN(width - size->width, last->room);
    size->width += added;
    last->room -= added;
}

static struct column_size measure(struct table *table, size_t index)
{
    unsigned flags = table->shown[index]->flags;
    if (flags & COLUMN_BAR)
        return (struct column_size){FULL_BAR, NARROWEST_BAR};
    size_t most = table->console->terminal.width ? SIZE_MAX : WIDEST_COLUMN;
    size_t width = MIN(display_width(fill_cell(table, index, NULL)), most);
    for (size_t i = 0; i < json_array_size(table->buffered_rows); i++) {
        size_t cell =
            display_width(fill_cell(table, index, json_array_get(table->buffered_rows, i)));
        width = cell <= most ? MAX(width, cell) : width;
    }
    return (struct column_size){width, MIN(width, NARROWEST_TEXT)};
}

static void lay_out(struct table *table)
{
    size_t most = 1;
    while (table->columns[most - 1].heading)
        most++;
    table->shown = g_new(const struct column *, most);
    table->sizes = g_new0(struct column_size, most);
    table->cells = g_new(GString *, most);
    table->rests = g_new(const char *, most);
    for (const struct column *column = table->columns; column->heading; column++) {
        if (!column_is_shown(column, table->style, table->buffered_rows))
            continue;
        size_t index = table->count++;
        table->shown[index] = column;
        table->cells[index] = g_string_new(NULL);
        table->sizes[index] = measure(table, index);
    }
    if (table->console->terminal.width)
        layout_fit(table->sizes, table->count, table->console->terminal.width);
}

/* Takes the next line of a cell. A number never wraps, even if it is wider than its column. */
static char *take_piece(struct table *table, size_t index)
{
    const struct column_size *size = &table->sizes[index];
    bool is_figure =
        table->shown[index]->flags & COLUMN_RIGHT && table->cells[index]->len <= NARROWEST_TEXT;
    bool wraps = table->console->terminal.width && !is_figure;
    return take_line(&table->rests[index], wraps ? size->width : SIZE_MAX, BREAK_LONG_WORDS);
}

/* Prints a piece of each cell from `first` up to `end`, and returns whether any has more. */
static bool print_line(struct table *table, size_t first, size_t end, bool is_heading)
{
    bool has_more = false;
    size_t spaces = first ? CONTINUATION_INDENT : 0; /* delayed, so no line ends in spaces */
    for (size_t i = first; i < end; i++) {
        g_autofree char *piece = take_piece(table, i);
        size_t padding = table->sizes[i].width - MIN(display_width(piece), table->sizes[i].width);
        unsigned flags = table->shown[i]->flags;
        spaces += flags & COLUMN_RIGHT ? padding : 0;
        if (*piece) {
            enum colour colour = is_heading           ? COLOUR_HEADING
                                 : flags & COLUMN_BAR ? COLOUR_BAR
                                                      : COLOUR_PLAIN;
            for (; spaces > 0; spaces--)
                console_write(table->console, " ");
            console_write_coloured(table->console, colour, piece);
        }
        spaces += COLUMN_GAP + (flags & COLUMN_RIGHT ? 0 : padding);
        has_more |= *table->rests[i] != '\0';
    }
    console_write(table->console, "\n");
    return has_more;
}

static void print_row(struct table *table, const json_t *row)
{
    for (size_t first = 0, end = 0; first < table->count; first = end) {
        bool has_text = first == 0;
        do {
            table->rests[end] = fill_cell(table, end, row);
            widen(table, &table->sizes[end], display_width(table->rests[end]));
            has_text |= *table->rests[end] != '\0';
        } while (++end < table->count && !table->sizes[end].starts_line);
        while (has_text)
            has_text = print_line(table, first, end, !row);
    }
    print_frames(table->console, json_object_get(row, "frames"), table->style.folds_frames);
}

/* How many library frames from `depth` on lie between two other library frames. */
static size_t count_foldable(const json_t *frames, size_t depth)
{
    if (depth == 0)
        return 0;
    size_t end = depth - 1;
    while (end < json_array_size(frames) &&
           row_optional_integer(json_array_get(frames, end), "is_library"))
        end++;
    return end > depth + 1 ? end - depth - 1 : 0;
}

void print_frames(struct console *console, const json_t *frames, bool may_fold)
{
    enum { DEEP_STACK = 32, SHORTEST_FOLD = 2 };
    for (size_t depth = 0; depth < json_array_size(frames); depth++) {
        size_t folded =
            may_fold && json_array_size(frames) > DEEP_STACK ? count_foldable(frames, depth) : 0;
        if (folded >= SHORTEST_FOLD) {
            console_printf(console, "        (%zu library frames)\n", folded);
            depth += folded;
        }
        g_autofree char *frame = formatted(format_site, json_array_get(frames, depth), "function");
        g_autofree char *number = g_strdup_printf("    #%-2zu ", depth);
        console_write_line(console, COLOUR_PLAIN, number, frame);
    }
}

struct table *table_create(struct console *console, const struct column *columns,
                           struct table_style style)
{
    struct table *table = g_new0(struct table, 1);
    table->console = console;
    table->columns = columns;
    table->style = style;
    table->buffered_rows = json_array();
    return table;
}

void table_flush(struct table *table)
{
    if (json_array_size(table->buffered_rows) == 0)
        return;
    lay_out(table);
    print_row(table, NULL);
    for (size_t i = 0; i < json_array_size(table->buffered_rows); i++)
        print_row(table, json_array_get(table->buffered_rows, i));
    json_array_clear(table->buffered_rows);
}

void table_add(struct table *table, json_t *row)
{
    if (table->sizes) {
        print_row(table, row);
        return;
    }
    json_array_append(table->buffered_rows, row);
    if (json_array_size(table->buffered_rows) == MEASURED_ROWS)
        table_flush(table);
}

void table_destroy(struct table *table)
{
    table_flush(table);
    json_decref(table->buffered_rows);
    for (size_t i = 0; i < table->count; i++)
        g_string_free(table->cells[i], true);
    g_free(table->shown);
    g_free(table->sizes);
    g_free(table->cells);
    g_free(table->rests);
    g_free(table);
}
