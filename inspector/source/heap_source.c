#include "inspector/source/heap_source.h"

#include "inspector/analysis/analysis.h"
#include "inspector/cli/quantities.h"
#include "sql/embedded.h"
#include "sql/heap_tables.h"

#include <inttypes.h>

static void note_other_heaps(const json_t *chosen, const json_t *largest, struct report *report)
{
    g_autofree char *size = formatted(format_size, largest, "size");
    if (row_integer(largest, "heaps") > 1)
        report_note(report,
                    "%ld processes have a heap, and this is that of %ld. The largest, with %s, is "
                    "that of %ld. --process PID chooses.",
                    row_integer(largest, "heaps"), row_integer(chosen, "pid"), size,
                    row_integer(largest, "pid"));
}

struct error *heap_source_choose(struct source *source, enum heap_choice choice,
                                 struct report *report)
{
    g_autoptr(json_t) largest = NULL;
    TRY(rows_query_one(source->database, sql_heap_largest, NO_VALUES, &largest));
    TRY(statement_run(
        source->database,
        "DELETE FROM chosen_snapshots WHERE id != coalesce(?, (SELECT max(id) FROM "
        "chosen_snapshots))",
        VALUES(value_known(choice == LARGEST_HEAP ? row_integer(largest, "id") : 0))));
    TRY(rows_query_one(source->database, sql_heap_snapshot, NO_VALUES, &source->chosen_snapshot));
    note_other_heaps(source->chosen_snapshot, largest, report);
    if (row_has(source->chosen_snapshot, "id"))
        return warn_of_snapshot(source, report, "heap");
    TRY(explain_missing_heap(source));
    return require_part(source, report, "heap");
}

struct error *heap_source_open(const struct invocation *invocation, unsigned parts,
                               struct source **source)
{
    TRY(source_open(invocation, (struct needs){.parts = SNAPSHOT_HEAP | SNAPSHOT_QUOTES | parts},
                    source));
    TRY(source_narrow(*source, invocation, "heap"));
    return heap_source_choose(*source, LATEST_HEAP, invocation->report);
}

struct error *heap_source_graph(struct source *source, struct heap **heap)
{
    if (!source->heap) {
        TRY(heap_tables_load(source->database, row_integer(source->chosen_snapshot, "id"),
                             source->parts & SNAPSHOT_PATHS, &source->heap));
        TRY(analyse_heap(source->heap, source->parts));
        int64_t stored = 0;
        TRY(statement_integer(source->database, "SELECT sum(count) FROM heap_by_space", NO_VALUES,
                              &stored));
        if (stored != source->heap->reached_count)
            return error_advise(
                error_new("the references in %s are damaged, or have been changed.", source->name),
                "Export it again.");
    }
    *heap = source->heap;
    return NULL;
}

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

struct error *find_object(const struct heap *heap, const char *text, struct report *report,
                          object_id *object)
{
    address at = 0;
    TRY(address_parse(text, &at));
    *object = heap_find_around(heap, at);
    if (*object == NO_OBJECT)
        return no_object_at(at);
    if (heap->addresses[*object] != at)
        report_note(report, "%#" PRIx64 " is inside the object at %#" PRIx64 ".", at,
                    heap->addresses[*object]);
    return NULL;
}

struct error *find_reached_object(const struct heap *heap, const char *text, struct report *report,
                                  object_id *object)
{
    TRY(find_object(heap, text, report, object));
    if (heap->flags[*object] & OBJECT_IS_REACHED)
        return NULL;
    return error_advise(error_new("the object at %s is garbage, so it retains nothing.", text),
                        "The show command prints it.");
}

struct error *find_types(const struct heap *heap, const char *pattern, bool **is_wanted)
{
    *is_wanted = g_new0(bool, heap->type_names->len + 1);
    bool has_any = false;
    for (size_t i = 0; i < heap->type_names->len; i++) {
        const char *type = heap->type_names->pdata[i];
        has_any |= (*is_wanted)[i] =
            g_str_equal(type, pattern) || sqlite3_strglob(pattern, type) == 0;
    }
    if (has_any)
        return NULL;
    return error_advise(error_new("no object has the type '%s'.", pattern),
                        "The heap command lists the types. A glob, such as 'closure*', works too.");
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

json_t *object_row(const struct heap *heap, object_id object)
{
    bool is_reached = heap->flags[object] & OBJECT_IS_REACHED;
    json_t *row =
        json_pack("{sI ss sI sI si si}", "address", (json_int_t)heap->addresses[object], "type",
                  heap_type_of(heap, object), "size", (json_int_t)heap_size_of(heap, object),
                  "external_size", (json_int_t)heap_external_size(heap, object), "reachable",
                  is_reached, "exact", !(heap->flags[object] & OBJECT_IS_UNCERTAIN));
    if (!heap->dominators || !is_reached)
        return row;
    const struct holder *holder = heap_holder(heap, heap->holder_of[object]);
    json_object_update_new(
        row,
        json_pack("{sI sI sI ss so}", "retained_size", (json_int_t)heap->retained_sizes[object],
                  "retained_external_size", (json_int_t)heap_retained_external(heap, object),
                  "retained_count", (json_int_t)heap->retained_counts[object], "holder",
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
    if (row_has(row, "thread"))
        g_string_append_printf(out, " in thread %ld", row_integer(row, "thread"));
    if (row_has(row, "exact") && !row_integer(row, "exact"))
        g_string_append(out, " " UNCERTAIN_MARK);
}

void note_uncertain(struct report *report)
{
    report_note(report,
                "What is marked " UNCERTAIN_MARK
                " (exact = 0) may be garbage: it hangs only from a guess, such as "
                "a word in a register or in C's memory, or from a root that was not found.");
}

void note_uncertain_rows(struct report *report, const json_t *rows)
{
    if (rows_contain(rows, "exact", 0))
        note_uncertain(report);
}

void show_object(const struct heap *heap, object_id object, const char *key, struct report *report)
{
    g_autoptr(json_t) row = object_row(heap, object);
    report_member(report, key, row);
    g_autoptr(GString) line = g_string_new(NULL);
    format_address(line, row, "address");
    format_plain(g_string_append(line, ": "), row, "type");
    format_size(g_string_append(line, ", "), row, "size");
    if (row_has(row, "retained_size")) {
        int64_t count = row_integer(row, "retained_count");
        format_size(g_string_append(line, "; retains "), row, "retained_size");
        g_string_append_printf(line, " in %ld object%s", count, plural(count));
    }
    if (row_integer(row, "retained_external_size"))
        format_size(g_string_append(line, ", and outside the heap "), row,
                    "retained_external_size");
    report_paragraph(report);
    report_printf(report, "%s\n", line->str);
}
