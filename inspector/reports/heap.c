#include "inspector/reports/heap.h"

#include "core_reader/base/bitmap.h"
#include "inspector/analysis/analysis.h"
#include "inspector/reports/allocated_at.h"
#include "inspector/reports/memory.h"
#include "inspector/source/holder_names.h"
#include "inspector/source/warnings.h"
#include "sql/embedded.h"

void format_external(GString *out, const json_t *row, const char *key)
{
    g_string_append(out, row_integer(row, "external_is_estimate") ? ESTIMATE_MARK : "");
    format_size(out, row, key);
}

void note_if_estimated(struct report *report, const json_t *rows)
{
    for (size_t i = 0; i < json_array_size(rows); i++) {
        if (row_integer(json_array_get(rows, i), "external_is_estimate"))
            note_estimates(report);
    }
}

static const struct column TYPE_COLUMNS[] = {
    {"reachable", "size", format_size, COLUMN_RIGHT},
    {"external", "external_size", format_external, COLUMN_RIGHT | COLUMN_IF_ANY},
    {"share", "share", format_share, COLUMN_RIGHT},
    {"objects", "count", format_plain, COLUMN_RIGHT},
    {"garbage", "garbage_size", format_size, COLUMN_RIGHT | COLUMN_IF_ANY},
    {"type", "type", format_plain},
    {0},
};

static void format_closure(GString *out, const json_t *row, const char *key)
{
    if (!row_has(row, key))
        return;
    g_string_append_printf(out, "%ld of ", row_integer(row, "closure_count"));
    format_plain(out, row, key);
}

/* A holder of malloc's blocks has no object. */
static void format_largest(GString *out, const json_t *row, const char *key)
{
    if (row_has(row, key))
        format_address(out, row, key);
}

static const struct column HOLDER_COLUMNS[] = {
    {"retained", "retained_size", format_size, COLUMN_RIGHT},
    {"external", "retained_external_size", format_external, COLUMN_RIGHT | COLUMN_IF_ANY},
    {"uncertain", "uncertain_size", format_size, COLUMN_RIGHT | COLUMN_IF_ANY},
    {"share", "share", format_share, COLUMN_RIGHT},
    {"objects", "retained_count", format_plain, COLUMN_RIGHT},
    {"largest object", "address", format_largest},
    {"kind", "kind", format_plain},
    {"holder", "name", format_holder},
    ALLOCATED_AT_COLUMN,
    {"commonest closure", "closure", format_closure, COLUMN_OPTIONAL},
    {0},
};

void show_heap_heading(const struct source *source, struct report *report)
{
    const json_t *snapshot = source->chosen_snapshot;
    g_autofree char *process = describe_process(snapshot);
    g_autofree char *date = formatted(format_date, snapshot, "taken_at");
    report_printf(report, "%s\n", process);
    if (row_integer(snapshot, "snapshots") > 1 ||
        !g_strcmp0(row_text(snapshot, "source"), "record"))
        report_printf(report, "snapshot %ld, taken at %s\n", row_integer(snapshot, "id"), date);
}

static json_t *thread_of(const struct holder *holder)
{
    return holder->thread ? json_integer(holder->thread) : json_null();
}

json_t *holder_row(const struct holder *holder)
{
    return json_pack("{ss ss so si}", "kind", holder->kind, "name", holder->name, "thread",
                     thread_of(holder), "exact", holder->is_exact);
}

static json_t *object_row(const struct heap *heap, object_id object)
{
    bool is_reached = heap->flags[object] & OBJECT_IS_REACHED;
    json_t *row = json_pack(
        "{sI ss sI sI si si}", "address", (json_int_t)heap_address_of(heap, object), "type",
        heap_type_of(heap, object), "size", (json_int_t)heap_size_of(heap, object), "external_size",
        (json_int_t)heap_external_size(heap, object), "reachable", is_reached, "exact",
        !(heap->flags[object] & OBJECT_IS_UNCERTAIN));
    bool is_estimate = heap->dominators && is_reached ? bitmap_has(heap->retains_estimate, object)
                                                      : heap_external_is_estimate(heap, object);
    json_object_set_new(row, "external_is_estimate", json_integer(is_estimate));
    if (!heap->dominators || !is_reached)
        return row;
    const struct holder *holder = heap_holder(heap, heap->holder_of[object]);
    json_object_update_new(
        row,
        json_pack("{sI sI sI ss so}", "retained_size", (json_int_t)heap_retained_size(heap, object),
                  "retained_external_size", (json_int_t)heap_retained_external(heap, object),
                  "retained_count", (json_int_t)heap_retained_count(heap, object), "holder",
                  holder->name, "thread", thread_of(holder)));
    return row;
}

json_t *object_rows(const struct heap *heap, const GArray *objects)
{
    json_t *rows = json_array();
    for (size_t i = 0; i < objects->len; i++)
        json_array_append_new(rows, object_row(heap, g_array_index(objects, object_id, i)));
    return rows;
}

void format_holder(GString *out, const json_t *row, const char *key)
{
    append_printable(out, row_text(row, key) ?: "(garbage)");
    if (row_optional_integer(row, "thread"))
        g_string_append_printf(out, " in thread %ld", row_integer(row, "thread"));
    if (row_is_inexact(row))
        g_string_append(out, " " UNCERTAIN_MARK);
}

void note_uncertain(struct report *report)
{
    report_note(
        report,
        "Uncertain memory may be reachable or garbage. It is held only by values that might not be "
        "references, as in a register or in C memory, or by no root that gcwhy knows.");
}

void note_if_uncertain_part(struct report *report, const json_t *rows, const char *key)
{
    for (size_t i = 0; i < json_array_size(rows); i++) {
        if (row_optional_integer(json_array_get(rows, i), key)) {
            note_uncertain(report);
            return;
        }
    }
}

void note_if_unknown_root(struct report *report, const json_t *row, const char *key)
{
    if (g_str_equal(row_text(row, key) ?: "", LEAKED_IN_C))
        report_note(report, LEAKED_IN_C
                    " stands for the blocks from malloc that no pointer leads "
                    "to. A tool such as heaptrack or LeakSanitizer finds what allocates them.");
    if (strstr(row_text(row, key) ?: "", UNKNOWN_ROOT))
        report_note(report, UNKNOWN_ROOT
                    " stands for the objects that no known root reaches. Each is either garbage, "
                    "or held by a root that gcwhy cannot read, such as one that C code registers.");
}

/* Ends a heading with what its row retains, and prints it. */
static void print_retained(GString *line, const json_t *row, struct report *report)
{
    if (json_object_get(row, "retained_size")) {
        int64_t count = row_integer(row, "retained_count");
        format_size(g_string_append(line, "; retains "), row, "retained_size");
        g_string_append_printf(line, " in %ld object%s", count, plural(count));
    }
    if (row_optional_integer(row, "retained_external_size"))
        format_external(g_string_append(line, ", and outside the heap "), row,
                        "retained_external_size");
    report_paragraph(report);
    report_printf(report, "%s\n", line->str);
}

void show_object(const struct heap *heap, object_id object, const char *key, struct report *report)
{
    g_autoptr(json_t) row = object_row(heap, object);
    report_member(report, key, row);
    g_autoptr(GString) line = g_string_new(NULL);
    format_address(line, row, "address");
    format_plain(g_string_append(line, ": "), row, "type");
    format_size(g_string_append(line, ", "), row, "size");
    print_retained(line, row, report);
}

void show_under(const struct heap *heap, struct under under, struct report *report)
{
    if (!under.holder) {
        show_object(heap, under.object, "under", report);
        return;
    }
    struct holder holder = holder_named(heap, under.holder);
    g_autoptr(json_t) row = holder_row(&holder);
    json_object_update_new(row, json_pack("{sI sI sI sI}", "address",
                                          (json_int_t)heap_address_of(heap, holder.largest),
                                          "retained_size", (json_int_t)holder.retained_size,
                                          "retained_external_size",
                                          (json_int_t)holder.retained_external_size,
                                          "retained_count", (json_int_t)holder.retained_count));
    json_object_set_new(row, "external_is_estimate", json_integer(holder.retains_estimate));
    report_member(report, "under", row);
    g_autoptr(GString) line = g_string_new(NULL);
    format_holder(line, row, "name");
    print_retained(line, row, report);
}

struct error *show_types(const struct source *source, const struct invocation *invocation)
{
    g_autoptr(json_t) types = NULL;
    TRY(rows_query(source->database, sql_heap_types, NO_VALUES, &types));
    apply_limit(invocation, types, DEFAULT_HEAP_ROWS);
    note_if_estimated(invocation->report, types);
    report_member(invocation->report, "types", types);
    report_table(invocation->report, NULL, TYPE_COLUMNS, types);
    return NULL;
}

struct error *show_census(const struct source *source, const struct invocation *invocation)
{
    TRY(show_memory(source, invocation->report));
    return show_types(source, invocation);
}

void add_shares(json_t *rows, uint64_t whole)
{
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        double retained = (double)row_integer(row, "retained_size") +
                          (double)row_integer(row, "retained_external_size");
        json_object_set_new(row, "share", json_real(retained / (double)MAX(whole, 1)));
    }
}

/* A row's holder in the graph; NULL if it has no objects. A whole graph that was loaded from a
 * database numbers its holders anew. */
static const struct holder *holder_of_row(const struct heap *heap, const json_t *row)
{
    if (!row_has(row, "address"))
        return NULL;
    if (heap->is_excerpt)
        return heap_holder(heap, (uint32_t)row_integer(row, "id"));
    object_id largest = heap_find_around(heap, (address)row_integer(row, "address"));
    bool is_held = largest != NO_OBJECT && heap->flags[largest] & OBJECT_IS_REACHED;
    return is_held ? heap_holder(heap, heap->holder_of[largest]) : NULL;
}

/* The keys `closure` and `closure_count` are null unless closures have piled up. */
static void add_analysed_keys(const struct heap *heap, json_t *row)
{
    enum { LEAST_CLOSURES = 10 };
    const struct holder *holder = holder_of_row(heap, row);
    json_object_update_new(row,
                           !holder || holder->closure_count < LEAST_CLOSURES
                               ? json_pack("{sn sn}", "closure", "closure_count")
                               : json_pack("{ss sI}", "closure", holder->closure, "closure_count",
                                           (json_int_t)holder->closure_count));
    json_object_set_new(row, "external_is_estimate",
                        json_integer(!holder || holder->retains_estimate));
}

struct error *query_top_holders(const struct source *source, const struct invocation *invocation,
                                json_t **holders)
{
    struct report *report = invocation->report;
    size_t limit = options_limit(invocation->options, DEFAULT_TOP_ROWS);
    g_autoptr(json_t) rows = NULL;
    TRY(rows_query(source->database, sql_top_holders, VALUES(value_known((int64_t)limit)), &rows));
    int64_t count = 0;
    TRY(statement_integer(source->database, sql_top_holder_count, NO_VALUES, &count));
    size_t known = 0;
    for (size_t i = 0; i < json_array_size(rows); i++)
        known += g_strcmp0(row_text(json_array_get(rows, i), "kind"), HOLDER_UNKNOWN) != 0;
    if ((size_t)count > json_array_size(rows))
        report_note(report, "These are the first %zu of %ld holders%s; --limit 0 shows all.", known,
                    count, known < json_array_size(rows) ? ", and " UNKNOWN_ROOT : "");
    for (size_t i = 0; i < json_array_size(rows); i++)
        add_analysed_keys(source->heap, json_array_get(rows, i));
    TRY(allocated_at_holders(source, report, rows));
    note_if_estimated(report, rows);
    add_shares(rows, retained_total(source->heap, WHOLE_HEAP));
    if (rows_any_inexact(rows))
        note_uncertain(report);
    for (size_t i = 0; i < json_array_size(rows); i++)
        note_if_unknown_root(report, json_array_get(rows, i), "name");
    note_if_uncertain_part(report, rows, "uncertain_size");
    *holders = g_steal_pointer(&rows);
    return NULL;
}

struct error *show_holders(const struct source *source, const struct invocation *invocation)
{
    g_autoptr(json_t) rows = NULL;
    TRY(query_top_holders(source, invocation, &rows));
    report_member(invocation->report, "holders", rows);
    report_table(invocation->report, NULL, HOLDER_COLUMNS, rows);
    return NULL;
}
