#include "inspector/source/heap_source.h"

#include "core_reader/model/closure_names.h"
#include "core_reader/model/runtime.h"
#include "inspector/analysis/analysis.h"
#include "inspector/cli/quantities.h"
#include "inspector/source/holder_names.h"
#include "sql/embedded.h"
#include "sql/heap_tables.h"

#include <inttypes.h>

static void note_other_heaps(const json_t *chosen, const json_t *largest, struct report *report)
{
    int64_t heaps = row_integer(largest, "heaps");
    if (heaps <= 1)
        return;
    g_autofree char *size = formatted(format_size, largest, "size");
    g_autofree char *other = g_strdup_printf(". The largest, with %s, is that of %ld", size,
                                             row_integer(largest, "pid"));
    bool is_largest = row_integer(chosen, "pid") == row_integer(largest, "pid");
    report_note(report,
                "%ld processes have a heap, and this is that of process %ld%s. --process PID "
                "selects another.",
                heaps, row_integer(chosen, "pid"), is_largest ? ", the largest" : other);
}

struct error *heap_source_choose(struct source *source, enum heap_choice choice,
                                 struct report *report)
{
    g_autoptr(json_t) largest = NULL;
    TRY(rows_query_one(source->database, sql_heap_largest, NO_VALUES, &largest));
    TRY(statement_run(
        source->database, sql_heap_choose,
        VALUES(value_known(choice == LARGEST_HEAP ? row_integer(largest, "id") : 0))));
    TRY(rows_query_one(source->database, sql_heap_snapshot, NO_VALUES, &source->chosen_snapshot));
    note_other_heaps(source->chosen_snapshot, largest, report);
    if (row_is_of_dump(source->chosen_snapshot))
        note_dump(row_text(source->chosen_snapshot, "runtime") ?: "", report);
    if (row_has(source->chosen_snapshot, "id"))
        return warn_of_snapshot(source, report, "heap");
    TRY(explain_missing_heap(source));
    return require_part(source, report, "heap");
}

struct error *heap_source_load(struct source *source, const struct invocation *invocation,
                               unsigned parts)
{
    TRY(source_load(source,
                    (struct needs){.parts = SNAPSHOT_HEAP | SNAPSHOT_PROGRAM_DATA | parts}));
    TRY(source_apply_scope(source, invocation, "heap"));
    return heap_source_choose(source, LATEST_HEAP, invocation->report);
}

struct error *heap_source_open(const struct invocation *invocation, unsigned parts,
                               struct source **source)
{
    TRY(source_connect(invocation, source));
    return heap_source_load(*source, invocation, parts);
}

static const struct runtime *chosen_runtime(const struct source *source)
{
    return runtime_named(row_text(source->chosen_snapshot, "runtime") ?: "");
}

const char *heap_source_names_note(const struct source *source)
{
    if (source->program && source->program->names_note)
        return source->program->names_note;
    const struct runtime *runtime = chosen_runtime(source);
    if (!runtime || !runtime->naming_of ||
        g_strcmp0(row_text(source->chosen_snapshot, "mode"), "native") != 0)
        return NULL;
    const GPtrArray *types = source->heap->type_names;
    for (size_t i = 0; i < types->len; i++) {
        if (runtime->naming_of(types->pdata[i]) == NAMED_BY_SOURCE)
            return NULL;
    }
    return runtime->names_note;
}

/* A command that fails prints no notes or warnings, so its error must say that names are missing.
 */
static const char *advice_on_names(const struct source *source)
{
    if (!source->program || !source->program->names_warning)
        return heap_source_names_note(source);
    g_autofree char *advice = g_strconcat("Note that ", source->program->names_warning, NULL);
    return intern_text(advice);
}

static struct error *damaged_references(const struct source *source)
{
    return error_advise(
        error_new("the references in %s are damaged, or have been changed.", source->name),
        "Export it again.");
}

static struct error *complete_loaded_heap(struct source *source)
{
    const struct runtime *runtime = chosen_runtime(source);
    source->heap->origin_of = runtime ? runtime->origin_of : NULL;
    if (!(source->parts & SNAPSHOT_ALLOCATIONS))
        return NULL;
    return heap_tables_load_allocations(source->database,
                                        row_integer(source->chosen_snapshot, "id"), source->heap);
}

static struct error *load_graph(struct source *source)
{
    TRY(heap_tables_load(source->database, row_integer(source->chosen_snapshot, "id"),
                         source->parts & SNAPSHOT_PATHS, &source->heap));
    TRY(complete_loaded_heap(source));
    TRY(analyse_heap(source->heap, source->parts));
    int64_t stored = 0;
    TRY(statement_integer(source->database, sql_heap_reachable_count, NO_VALUES, &stored));
    return stored == source->heap->reached_count ? NULL : damaged_references(source);
}

struct error *heap_source_try_excerpt(struct source *source, struct excerpt wanted)
{
    if (source->heap)
        return NULL;
    TRY(heap_tables_load_excerpt(source->database, row_integer(source->chosen_snapshot, "id"),
                                 wanted, &source->heap));
    if (!source->heap)
        return NULL;
    TRY(complete_loaded_heap(source));
    object_id object = heap_find_around(source->heap, wanted.path_to);
    bool has_path = object != NO_OBJECT && source->heap->flags[object] & OBJECT_IS_REACHED;
    return has_path && !paths_find_root(source->heap, object) ? damaged_references(source) : NULL;
}

struct error *heap_source_graph(struct source *source, struct heap **heap)
{
    const struct runtime *runtime = chosen_runtime(source);
    if (!source->heap)
        TRY(load_graph(source));
    source->heap->is_module = runtime ? runtime->is_module : NULL;
    source->heap->is_inside_container = runtime ? runtime->is_inside_container : NULL;
    source->heap->names_advice = advice_on_names(source);
    *heap = source->heap;
    return NULL;
}

struct error *find_object(const struct heap *heap, const char *text, struct report *report,
                          object_id *object)
{
    if (is_holder_name(text)) {
        const char *name = NULL;
        TRY(find_holder_name(heap, text, report, &name));
        return find_held_object(heap, name, report, object);
    }
    address at = 0;
    TRY(address_parse(text, &at));
    *object = heap_find_around(heap, at);
    if (*object == NO_OBJECT)
        return no_object_at(at);
    if (heap_address_of(heap, *object) != at)
        report_note(report, "%#" PRIx64 " is inside the object at %#" PRIx64 ".", at,
                    heap_address_of(heap, *object));
    return NULL;
}

struct error *find_under(const struct heap *heap, const char *text, struct report *report,
                         struct under *under)
{
    if (is_holder_name(text)) {
        const char *name = NULL;
        TRY(find_holder_name(heap, text, report, &name));
        struct holder holder = holder_named(heap, name);
        if (holder.largest == NO_OBJECT ||
            holder.retained_count <= heap_retained_count(heap, holder.largest))
            return find_held_object(heap, name, report, &under->object);
        under->holder = name;
        return NULL;
    }
    TRY(find_object(heap, text, report, &under->object));
    if (heap->flags[under->object] & OBJECT_IS_REACHED)
        return NULL;
    return error_advise(error_new("the object at %s is garbage, so it retains nothing.", text),
                        "The show command prints it.");
}

static bool type_matches(const char *type, const char *pattern)
{
    return g_str_equal(type, pattern) || sqlite3_strglob(pattern, type) == 0;
}

static bool shorter_name_matches(const char *type, const char *pattern)
{
    g_auto(GStrv) shorter = closure_shorter_names(type);
    for (char **each = shorter; *each; each++) {
        if (type_matches(*each, pattern))
            return true;
    }
    return false;
}

static struct error *unknown_type(const struct heap *heap, const char *name)
{
    struct error *error = error_new("no object has the type '%s'.", name);
    g_autoptr(GPtrArray) types = g_ptr_array_new();
    for (size_t i = 0; i < heap->type_names->len; i++) {
        if (is_without_modules(heap->type_names->pdata[i], name))
            g_ptr_array_add(types, heap->type_names->pdata[i]);
    }
    g_autofree char *list = list_names(types);
    if (types->len)
        return error_advise(error, "Did you mean %s?", list);
    return error_advise(
        error, "The heap command lists the types. A glob, such as 'closure*', works too.%s%s",
        heap->names_advice ? " " : "", heap->names_advice ?: "");
}

struct error *find_types(const struct heap *heap, const char *pattern, bool **is_wanted)
{
    *is_wanted = g_new0(bool, heap->type_names->len + 1);
    bool is_a_type = g_ptr_array_find_with_equal_func(heap->type_names, pattern, g_str_equal, NULL);
    bool has_any = false;
    for (size_t i = 0; i < heap->type_names->len; i++) {
        const char *type = heap->type_names->pdata[i];
        has_any |= (*is_wanted)[i] =
            type_matches(type, pattern) || (!is_a_type && shorter_name_matches(type, pattern));
    }
    return has_any ? NULL : unknown_type(heap, pattern);
}
