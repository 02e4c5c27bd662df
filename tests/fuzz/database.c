/* The input changes cells and then bytes of a real database, named by GCWHY_FUZZ_DATABASE, and
 * chooses a report. Raw bytes would hardly ever get past SQLite. */
#include "inspector/cli/command.h"
#include "tests/fuzz/harness.h"

#include <sqlite3.h>

enum { MOST_EDITS = 16 };

struct edit {
    uint8_t change, small;
    uint16_t column;
    uint32_t place;
    int64_t operand;
};

static const char *const REPORTS[][4] = {{"stats"},
                                         {"sites"},
                                         {"sites", "--by", "stack"},
                                         {"pauses"},
                                         {"log"},
                                         {"allocs"},
                                         {"stack"},
                                         {"heap"},
                                         {"heap", "--type", "*"},
                                         {"top"},
                                         {"why", "--type", "*"},
                                         {"verify"},
                                         {"diff"},
                                         {"top", "--json"},
                                         {"pauses", "--json"}};

static char *content;
static size_t content_size;
static GPtrArray *tables, *columns, *keys;

static sqlite3 *open_copy(void)
{
    sqlite3 *connection = NULL;
    sqlite3_open(":memory:", &connection);
    void *copy = memcpy(sqlite3_malloc64(content_size), content, content_size);
    sqlite3_deserialize(connection, "main", copy, (int64_t)content_size, (int64_t)content_size,
                        SQLITE_DESERIALIZE_FREEONCLOSE | SQLITE_DESERIALIZE_RESIZEABLE);
    return connection;
}

static int add_column(G_GNUC_UNUSED void *context, G_GNUC_UNUSED int count, char **values,
                      G_GNUC_UNUSED char **names)
{
    g_ptr_array_add(tables, g_strdup(values[0]));
    g_ptr_array_add(columns, g_strdup(values[1]));
    g_ptr_array_add(keys, g_strdup(values[2]));
    return 0;
}

int LLVMFuzzerInitialize(G_GNUC_UNUSED int *count, G_GNUC_UNUSED char ***arguments)
{
    if (!g_file_get_contents(g_getenv("GCWHY_FUZZ_DATABASE"), &content, &content_size, NULL))
        g_error("cannot read the database");
    tables = g_ptr_array_new();
    columns = g_ptr_array_new();
    keys = g_ptr_array_new();
    sqlite3 *connection = open_copy();
    sqlite3_exec(connection,
                 "SELECT t.name, c.name, iif(t.wr, (SELECT group_concat(name)"
                 "  FROM pragma_table_info(t.name) WHERE pk), 'rowid')"
                 " FROM pragma_table_list AS t, pragma_table_info(t.name) AS c"
                 " WHERE t.type = 'table' AND t.name NOT LIKE 'sqlite%'",
                 add_column, NULL, NULL);
    sqlite3_close(connection);
    g_assert(columns->len > 0);
    return 0;
}

static void change_cell(sqlite3 *connection, const struct edit *edit)
{
    const char *table = tables->pdata[edit->column % columns->len];
    const char *column = columns->pdata[edit->column % columns->len];
    const char *key = keys->pdata[edit->column % columns->len];
    g_autofree char *number = g_strdup_printf("%ld", edit->operand >> edit->small % 64);
    g_autofree char *nearby = g_strdup_printf("\"%s\" + %d", column, (int8_t)edit->small);
    const char *values[] = {number, nearby, "NULL", "'%s\x1b'", "1e308", "-1", "x'ff00'"};
    g_autofree char *sql = g_strdup_printf(
        "UPDATE OR REPLACE %s SET \"%s\" = %s WHERE (%s) IN (SELECT %s FROM %s LIMIT 1"
        " OFFSET %u %% max(1, (SELECT count(*) FROM %s)))",
        table, column, values[edit->change / 2 % G_N_ELEMENTS(values)], key, key, table,
        edit->place, table);
    sqlite3_exec(connection, sql, NULL, NULL, NULL);
}

static bool changes_byte(const struct edit *edit)
{
    return edit->change % 8 == 0;
}

static const char *write_edited(const struct edit *edits, size_t count)
{
    sqlite3 *connection = open_copy();
    for (size_t i = 0; i < count; i++) {
        if (!changes_byte(&edits[i]))
            change_cell(connection, &edits[i]);
    }
    sqlite3_int64 size = 0;
    uint8_t *bytes = sqlite3_serialize(connection, "main", &size, SQLITE_SERIALIZE_NOCOPY);
    for (size_t i = 0; i < count; i++)
        bytes[edits[i].place % size] ^= changes_byte(&edits[i]) ? edits[i].small : 0;
    const char *path = input_file(bytes, (size_t)size);
    sqlite3_close(connection);
    return path;
}

static bool discard(G_GNUC_UNUSED enum stream stream, G_GNUC_UNUSED const char *text)
{
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct edit edits[MOST_EDITS];
    if (size == 0)
        return 0;
    size_t count = MIN((size - 1) / sizeof *edits, MOST_EDITS);
    memcpy(edits, bytes + 1, count * sizeof *edits);
    const char *const *report = REPORTS[*bytes % G_N_ELEMENTS(REPORTS)];
    const char *arguments[] = {report[0], write_edited(edits, count), report[1], report[2], NULL};
    CLEANUP(console) struct console *console = console_create(discard);
    command_execute((char **)arguments, console, NULL);
    return 0;
}
