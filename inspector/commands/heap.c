#include "inspector/analysis/analysis.h"
#include "inspector/source/heap_source.h"
#include "sql/embedded.h"
#include "sql/heap_tables.h"

static const struct column MEMORY_COLUMNS[] = {
    {"memory", "part", format_plain},
    {"size", "size", format_size, COLUMN_RIGHT},
    {"objects", "count", format_remark, COLUMN_RIGHT},
    {"", "meaning", format_remark},
    {0},
};

static const struct column TYPE_COLUMNS[] = {
    {"reachable", "size", format_size, COLUMN_RIGHT},
    {"external", "external_size", format_size, COLUMN_RIGHT | COLUMN_IF_ANY},
    {"share", "share", format_share, COLUMN_RIGHT},
    {"objects", "count", format_plain, COLUMN_RIGHT},
    {"garbage", "garbage_size", format_size, COLUMN_RIGHT | COLUMN_IF_ANY},
    {"type", "type", format_plain},
    {0},
};

static const struct column INSTANCE_COLUMNS[] = {
    {"size", "size", format_size, COLUMN_RIGHT},
    {"external", "external_size", format_size, COLUMN_RIGHT | COLUMN_IF_ANY},
    {"retained", "retained_size", format_size, COLUMN_RIGHT},
    {"address", "address", format_address},
    {"type", "type", format_plain},
    {"held by", "holder", format_holder},
    {0},
};

static void print_memory(struct report *report, const json_t *memory)
{
    static const struct {
        const char *part, *meaning;
        bool is_shown_if_zero;
    } PARTS[] = {
        {"reachable", NULL, true},
        {"uncertain", "may be garbage: no exact root holds it"},
        {"garbage", "not collected yet", true},
        {"free", "in the collector's heap", true},
        {"external", "owned by objects, outside the heap", true},
        {"unexplained", "at least: code, stacks, malloc"},
        {"resident", "without pages that are unused or swapped out"},
    };
    g_autoptr(json_t) rows = json_array();
    for (size_t i = 0; i < G_N_ELEMENTS(PARTS); i++) {
        g_autofree char *size = g_strconcat(PARTS[i].part, "_size", NULL);
        g_autofree char *count = g_strconcat(PARTS[i].part, "_count", NULL);
        if (PARTS[i].is_shown_if_zero || row_integer(memory, size))
            json_array_append_new(rows, json_pack("{ss sO? sO? ss?}", "part", PARTS[i].part, "size",
                                                  json_object_get(memory, size), "count",
                                                  json_object_get(memory, count), "meaning",
                                                  PARTS[i].meaning));
    }
    report_table(report, NULL, MEMORY_COLUMNS, rows);
}

static struct error *show_memory(const struct source *source, struct report *report)
{
    g_autoptr(json_t) memory = NULL;
    g_autoptr(json_t) spaces = NULL;
    TRY(rows_query_one(source->database, sql_heap_memory, NO_VALUES, &memory));
    TRY(rows_query(source->database, "SELECT * FROM heap_by_space ORDER BY space", NO_VALUES,
                   &spaces));
    report_member(report, "memory", memory);
    report_member(report, "spaces", spaces);
    print_memory(report, memory);
    return NULL;
}

static struct error *show_types(const struct source *source, const struct invocation *invocation)
{
    g_autoptr(json_t) types = NULL;
    TRY(rows_query(source->database, sql_heap_types, NO_VALUES, &types));
    apply_limit(invocation->report, types,
                options_row_limit(invocation->options, DEFAULT_HEAP_ROWS));
    report_member(invocation->report, "types", types);
    report_table(invocation->report, NULL, TYPE_COLUMNS, types);
    return NULL;
}

struct error *show_census(const struct source *source, const struct invocation *invocation)
{
    TRY(show_memory(source, invocation->report));
    return show_types(source, invocation);
}

/* Puts the census of the marked objects in place of the whole heap's. */
static struct error *narrow_census(const struct source *source, const struct heap *heap)
{
    g_autoptr(GArray) types = g_array_new(false, false, sizeof(struct census_row));
    g_autoptr(GArray) spaces = g_array_new(false, false, sizeof(struct census_row));
    TRY(census_compute(heap, OBJECT_MARK, types, spaces));
    TRY(statement_run_script(source->database,
                             "DROP VIEW temp.heap_by_type; CREATE TEMP TABLE heap_by_type AS "
                             "SELECT * FROM main.heap_by_type LIMIT 0"));
    return heap_tables_write_census(source->database, "temp.heap_by_type",
                                    row_integer(source->chosen_snapshot, "id"), types);
}

static struct error *show_instances(const struct heap *heap, const bool *is_wanted,
                                    const struct invocation *invocation)
{
    const struct options *options = invocation->options;
    size_t limit = options->limit < 0 ? DEFAULT_HEAP_ROWS : (size_t)options->limit;
    g_autoptr(GArray) objects =
        largest_instances(heap, is_wanted, options->inside ? OBJECT_MARK : 0, limit);
    g_autoptr(json_t) rows = object_rows(heap, objects);
    note_uncertain_rows(invocation->report, rows);
    report_member(invocation->report, "objects", rows);
    report_table(invocation->report, NULL, INSTANCE_COLUMNS, rows);
    return NULL;
}

static struct error *show_selection(struct source *source, const struct invocation *invocation)
{
    const struct options *options = invocation->options;
    struct heap *heap = NULL;
    object_id under = NO_OBJECT;
    g_autofree bool *is_wanted = NULL;
    TRY(heap_source_graph(source, &heap));
    if (options->type)
        TRY(find_types(heap, options->type, &is_wanted));
    if (options->inside) {
        TRY(find_reached_object(heap, options->inside, invocation->report, &under));
        retained_mark(heap, under);
    }
    show_heap_heading(source, invocation->report);
    if (options->inside)
        show_object(heap, under, "under", invocation->report);
    if (is_wanted)
        return show_instances(heap, is_wanted, invocation);
    TRY(narrow_census(source, heap));
    return show_types(source, invocation);
}

static struct error *run_heap(const struct invocation *invocation)
{
    bool is_selection = invocation->options->type || invocation->options->inside;
    CLEANUP(source) struct source *source = NULL;
    TRY(heap_source_open(invocation, is_selection ? SNAPSHOT_HOLDERS : 0, &source));
    if (is_selection)
        return show_selection(source, invocation);
    show_heap_heading(source, invocation->report);
    return show_census(source, invocation);
}

const struct command heap_command = {
    .name = "heap",
    .summary = "Split memory into reachable, garbage and free, and count the objects by type",
    .description = "Sizes include headers. --type lists the largest objects of a type instead.",
    .example = "--limit 5",
    .option_groups = OPTIONS_HEAP_REPORT | OPTIONS_LIMIT | OPTIONS_TYPE | OPTIONS_INSIDE,
    .run = run_heap,
};
