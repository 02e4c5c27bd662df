/* `gcwhy diff`: compares the heaps and histories of two sources, or two snapshots of one source. */
#include "core_reader/model/runtime.h"
#include "inspector/reports/allocated_at.h"
#include "inspector/reports/changed_rows.h"
#include "inspector/reports/changed_totals.h"
#include "inspector/reports/heap.h"
#include "inspector/reports/memory.h"
#include "inspector/reports/renamed_holders.h"
#include "sql/embedded.h"

#define ALL_BLOCKS "(blocks)"

static const struct column SITE_COLUMNS[] = {
    {"collections", "collections_change", format_change, COLUMN_RIGHT},
    {"before", "old_collections", format_plain, COLUMN_RIGHT},
    {"after", "new_collections", format_plain, COLUMN_RIGHT},
    {"pause before", "old_pause_ns", format_duration, COLUMN_RIGHT},
    {"pause after", "new_pause_ns", format_duration, COLUMN_RIGHT},
    {"site", "name", format_plain},
    {0},
};

/* A section compares the rows of a query in the two sources, matched by their column `name`. */
static const struct section {
    const char *key, *sql;
    const char *figures[5];   /* for changed_rows */
    const char *heap_subject; /* the heading of `name`; NULL in a section on the history */
} SECTIONS[] = {
    {"holders", sql_diff_holders, {"size", "count", "certain_size", "uncertain_size"}, "holder"},
    {"types", sql_diff_types, {"size", "count", "certain_size", "uncertain_size"}, "type"},
    {"sites", sql_diff_sites, {"collections", "pause_ns"}},
};

/* The compared figures of one source, copied so that its heap need not stay in memory. */
struct side {
    bool has_heap, has_history, is_dump;
    const struct runtime *runtime; /* of the heap, or NULL */
    json_t *totals;
    json_t *allocations; /* from growth_read_sites */
    json_t *rows[G_N_ELEMENTS(SECTIONS)];
};

static void side_clear(struct side *side)
{
    json_decref(side->totals);
    json_decref(side->allocations);
    for (size_t i = 0; i < G_N_ELEMENTS(SECTIONS); i++)
        json_decref(side->rows[i]);
}

static struct error *read_side(const struct invocation *invocation, bool wants_history,
                               struct side *side)
{
    CLEANUP(source) struct source *source = NULL;
    struct needs needs = {wants_history ? HISTORY_OPTIONAL : HISTORY_UNUSED,
                          SNAPSHOT_HEAP | SNAPSHOT_HOLDERS | SNAPSHOT_ALLOCATIONS};
    TRY(source_open(invocation, needs, &source));
    TRY(source_apply_scope(source, invocation, "heap"));
    int64_t heaps = 0;
    TRY(statement_integer(source->database, sql_snapshot_count, NO_VALUES, &heaps));
    side->has_history = wants_history && has_history(source);
    side->has_heap = heaps > 0;
    side->totals = json_pack("{so}", "source", json_from_text(source->name));
    if (side->has_heap || source->program || !side->has_history) {
        TRY(heap_source_choose(source, LATEST_HEAP, invocation->report));
        g_autoptr(json_t) memory = NULL;
        TRY(rows_query_one(source->database, sql_heap_memory, NO_VALUES, &memory));
        json_object_update(side->totals, memory);
        json_object_set(side->totals, "pid", json_object_get(source->chosen_snapshot, "pid"));
        side->runtime = runtime_named(row_text(source->chosen_snapshot, "runtime") ?: "");
        side->is_dump = row_is_of_dump(source->chosen_snapshot);
    }
    if (side->has_history) {
        TRY(require_history(source, invocation));
        TRY(note_lost_events(source, invocation->report,
                             filters_events(invocation->options)
                                 ? "With a filter, the figures cover"
                                 : "The percentile covers"));
        TRY(totals_add_history(source, side->totals));
    }
    for (size_t i = 0; i < G_N_ELEMENTS(SECTIONS); i++) {
        TRY(rows_query(source->database, SECTIONS[i].sql, NO_VALUES, &side->rows[i]));
        if (SECTIONS[i].heap_subject)
            TRY(growth_read_sites(source, SECTIONS[i].heap_subject, side->rows[i],
                                  &side->allocations));
    }
    return NULL;
}

static bool both_have(const struct side sides[2], bool heap)
{
    return heap ? sides[0].has_heap && sides[1].has_heap
                : sides[0].has_history && sides[1].has_history;
}

/* Where the uncertain part of some row has changed, two more columns split each change. */
static void print_heap_changes(struct report *report, const char *subject, const json_t *rows)
{
    g_autoptr(json_t) shown = json_deep_copy(rows);
    bool is_split = false;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        is_split |= row_integer(json_array_get(rows, i), "uncertain_size_change") != 0;
        note_if_unknown_root(report, json_array_get(rows, i), "name");
    }
    for (size_t i = 0; !is_split && i < json_array_size(rows); i++)
        json_object_set_new(json_array_get(shown, i), "certain_size_change", json_null());
    note_if_uncertain_part(report, rows, "uncertain_size_change");
    const struct column columns[] = {
        {"change", "size_change", format_size_change, COLUMN_RIGHT},
        {"certain", "certain_size_change", format_size_change, COLUMN_RIGHT | COLUMN_OPTIONAL},
        {"uncertain", "uncertain_size_change", format_size_change, COLUMN_RIGHT | COLUMN_IF_ANY},
        {"before", "old_size", format_size, COLUMN_RIGHT},
        {"after", "new_size", format_size, COLUMN_RIGHT},
        {"objects", "count_change", format_change, COLUMN_RIGHT},
        {subject, "name", format_plain},
        {"growth allocated at", "allocated_at", format_allocated_at, COLUMN_OPTIONAL},
        {0},
    };
    report_table(report, NULL, columns, shown);
}

static bool are_two_processes(const struct side sides[2])
{
    return both_have(sides, true) &&
           row_integer(sides[0].totals, "pid") != row_integer(sides[1].totals, "pid");
}

static size_t count_named(const struct runtime *runtime, const json_t *types,
                          enum type_naming naming)
{
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(types); i++)
        count += runtime->naming_of(row_text(json_array_get(types, i), "name") ?: "") == naming;
    return count;
}

/* Where only one heap has types from the source, the same objects would seem to change type. */
static void align_types(struct report *report, const struct runtime *runtime, json_t *old_rows,
                        json_t *new_rows)
{
    if (!runtime || !runtime->naming_of ||
        !count_named(runtime, old_rows, NAMED_BY_SOURCE) ==
            !count_named(runtime, new_rows, NAMED_BY_SOURCE))
        return;
    json_t *both[] = {old_rows, new_rows};
    for (size_t side = 0; side < G_N_ELEMENTS(both); side++) {
        for (size_t i = 0; i < json_array_size(both[side]); i++) {
            json_t *row = json_array_get(both[side], i);
            if (runtime->naming_of(row_text(row, "name") ?: "") != NAMED_ALWAYS)
                json_object_set_new(row, "name", json_string(ALL_BLOCKS));
        }
    }
    report_note(report, "Only one heap has the names of types from the source, so records, "
                        "variants, tuples and arrays are compared together, as " ALL_BLOCKS ".");
}

static void show_differences(const struct invocation *invocation, const struct side sides[2])
{
    struct report *report = invocation->report;
    for (size_t i = 0; i < 2; i++) {
        g_autofree char *name = formatted(format_plain, sides[i].totals, "source");
        report_member(report, i ? "new" : "old", sides[i].totals);
        report_printf(report, "%s %s", i ? "after: " : "before:", name);
        if (both_have(sides, true))
            report_printf(report, ", snapshot %ld", row_integer(sides[i].totals, "snapshot_id"));
        if (are_two_processes(sides))
            report_printf(report, ", process %ld", row_integer(sides[i].totals, "pid"));
        report_printf(report, "\n");
    }
    show_changed_totals(report, sides[0].totals, sides[1].totals, both_have(sides, true),
                        both_have(sides, false));
    if (both_have(sides, true))
        show_grown_part(report, sides[0].totals, sides[1].totals);
    for (size_t i = 0; i < G_N_ELEMENTS(SECTIONS); i++) {
        const char *subject = SECTIONS[i].heap_subject;
        if (!both_have(sides, subject))
            continue;
        if (SECTIONS[i].sql == sql_diff_holders)
            holders_align_names(sides[0].rows[i], sides[1].rows[i]);
        if (SECTIONS[i].sql == sql_diff_types)
            align_types(report, sides[1].runtime, sides[0].rows[i], sides[1].rows[i]);
        g_autoptr(json_t) rows =
            changed_rows(SECTIONS[i].figures, sides[0].rows[i], sides[1].rows[i]);
        apply_limit(invocation, rows, DEFAULT_HEAP_ROWS / 2);
        if (subject)
            growth_add_sites(report, rows, sides[0].allocations, sides[1].allocations);
        report_member(report, SECTIONS[i].key, rows);
        if (subject)
            print_heap_changes(report, subject, rows);
        else
            report_table(report, NULL, SITE_COLUMNS, rows);
    }
}

static struct error *explain_missing_pair(const struct source *source, const json_t *heaps,
                                          const struct options *options)
{
    const char *advice = g_strcmp0(row_text(source->overview, "source"), "record") == 0
                             ? "Record with --heap-every S, or give two sources."
                             : "Give two sources, or add a snapshot with `export --append`.";
    if (row_integer(heaps, "heaps") >= 2)
        return error_advise(error_new("%s has %ld snapshots of a heap, but %s.", source->name,
                                      row_integer(heaps, "heaps"),
                                      options->scope.snapshot
                                          ? "no other of that snapshot's process"
                                          : "each is of another process"),
                            "%s --from %ld --snapshot %ld compares two processes.", advice,
                            row_integer(heaps, "first"), row_integer(heaps, "last"));
    if (options->scope.process)
        return error_advise(error_new("process %ld has fewer than two snapshots of its heap in %s.",
                                      options->scope.process, source->name),
                            "%s", advice);
    return error_advise(error_new("%s has fewer than two snapshots of a heap.", source->name), "%s",
                        advice);
}

/* Sets the snapshots to compare in one database. *old and *new start as the user's choices. */
static struct error *choose_snapshots(const struct invocation *invocation,
                                      const struct options *options, int64_t *old, int64_t *new)
{
    CLEANUP(source) struct source *source = NULL;
    TRY(source_open(invocation, (struct needs){0}, &source));
    TRY(source_apply_scope(source, invocation, NULL));
    g_autoptr(json_t) heaps = NULL;
    g_autoptr(json_t) pairs = NULL;
    TRY(rows_query_one(source->database, sql_diff_heap_count, NO_VALUES, &heaps));
    TRY(rows_query(source->database, sql_diff_snapshots,
                   VALUES(value_known(*old), value_known(*new)), &pairs));
    const json_t *pair = json_array_get(pairs, 0);
    if (!pair) /* reading a snapshot that does not exist gives a better message */
        return row_integer(heaps, "heaps") >= 2 && (*old || *new > row_integer(heaps, "last"))
                   ? NULL
                   : explain_missing_pair(source, heaps, options);
    *old = row_integer(pair, "old");
    *new = row_integer(pair, "new");
    if (row_integer(pair, "choices") > 1)
        report_note(invocation->report,
                    "%ld processes have several snapshots. This compares those of process %ld, "
                    "whose heap grew most. Choose another with --process PID.",
                    row_integer(pair, "choices"), row_integer(pair, "pid"));
    return NULL;
}

static struct error *run_diff(const struct invocation *invocation)
{
    const struct options *options = invocation->options;
    g_autoptr(GPtrArray) paths = g_ptr_array_copy(options->operands, NULL, NULL);
    if (options->path)
        g_ptr_array_insert(paths, 0, (void *)options->path);
    if (paths->len == 0 || paths->len > (options->pid ? 1 : 2))
        return error_usage("diff compares two sources, or the snapshots of one database.");
    /* GDB's inferior, or the process given with -p, is the newer source. */
    bool ends_now = paths->len == 1 && (options->pid || invocation->debugger);
    bool is_one_source = paths->len == 1 && !ends_now;

    if (is_one_source && filters_events(options))
        return error_usage("--since, --until and --longer-than need two recordings; --from and "
                           "--snapshot choose among snapshots.");

    struct options old = *options;
    struct options new = *options;
    old.pid = old.scope.snapshot = 0;
    old.path = paths->pdata[0];
    new.path = ends_now ? NULL : paths->pdata[paths->len - 1];
    struct invocation of_old = {&old, invocation->report};
    struct invocation of_new = {&new, invocation->report, ends_now ? invocation->debugger : NULL};
    int64_t from = options->from;
    if (is_one_source)
        TRY(choose_snapshots(&of_old, options, &from, &new.scope.snapshot));
    old.scope.snapshot = from;

    __attribute__((cleanup(side_clear))) struct side before = {0};
    __attribute__((cleanup(side_clear))) struct side after = {0};
    TRY(read_side(&of_old, !is_one_source, &before));
    TRY(read_side(&of_new, !is_one_source, &after));
    struct side sides[] = {before, after};
    if (is_one_source && json_equal(before.totals, after.totals))
        return error_usage("that would compare snapshot %ld with itself.", old.scope.snapshot);
    if (!both_have(sides, true) && !both_have(sides, false))
        return error_advise(error_new("one source has only a heap, and the other only a history."),
                            "Compare two cores or exports, or two recordings.");
    if (before.is_dump != after.is_dump)
        return error_advise(error_new("only one source is a heap dump, which has other holders and "
                                      "sizes than a core, process or recording."),
                            "Compare two heap dumps, or two sources that are not heap dumps.");
    show_differences(invocation, sides);
    return NULL;
}

const struct command diff_command = {
    .name = "diff",
    .operands = "[NEWER]",
    .summary = "Show what grew between two heaps, and how collections and pauses changed",
    .description =
        "Objects move, so it compares by holder and by type; sizes include external "
        "memory. With one database, it compares a process's first snapshot with its last. With "
        "-p, and in GDB, the operand is the older source. --since 10s leaves out the "
        "first ten seconds of each recording, such as its boot.",
    .example = "before.db",
    .option_groups = OPTIONS_HEAP_REPORT | OPTIONS_EVENTS | OPTIONS_FROM | OPTIONS_LIMIT,
    .run = run_diff,
};
