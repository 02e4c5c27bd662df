/* `gcwhy why`: the path from a GC root to an object, or the commonest paths to a type. */
#include "core_reader/model/redaction.h"
#include "inspector/analysis/analysis.h"
#include "inspector/cli/quantities.h"
#include "inspector/reports/allocated_at.h"
#include "inspector/reports/heap.h"
#include "inspector/reports/paths.h"

enum { DEFAULT_PATHS = 3, MAX_STEPS_IN_TEXT = 40, LEAST_FOLDED_STEPS = 3 };

static void format_label(GString *out, const json_t *row, const char *key)
{
    format_or_blank(out, row, key);
    if (row_is_inexact(row))
        g_string_append(out, " (may not be a pointer)");
}

static void format_step(GString *out, const json_t *row, const char *key)
{
    format_plain(out, row, key);
    if (row_optional_text(row, "name"))
        format_plain(g_string_append_c(out, ' '), row, "name");
    if (row_integer(row, "count") <= 1)
        return;
    bool is_container = row_integer(row, "container");
    g_string_append_printf(out, is_container ? ", %ld of its blocks" : ", %ld in a chain",
                           row_integer(row, "count"));
    if (!is_container && row_has(row, "through"))
        format_plain(g_string_append(out, " through "), row, "through");
    format_address(g_string_append(out, ", up to "), row, "last_address");
}

static const struct column STEP_COLUMNS[] = {
    {"reference", "label", format_label},
    {"address", "address", format_address},
    {"retained", "retained_size", format_size, COLUMN_RIGHT},
    {"external", "retained_external_size", format_size, COLUMN_RIGHT | COLUMN_IF_ANY},
    {"type", "type", format_step},
    {0},
};

static json_t *row_for_omitted(size_t count, const char *what)
{
    return json_pack("{sn sn sn sn sn so}", "label", "address", "retained_size",
                     "retained_external_size", "count", "type",
                     json_sprintf("(%zu %s, which --json has)", count, what));
}

static enum code_origin origin_of_step(const struct heap *heap, const json_t *step)
{
    return heap_origin_of_type(heap, row_text(step, "type") ?: "");
}

/* The last library closure in the run that starts at `first`. A run ends before a closure of the
 * user's, a chain or a guess. */
static size_t end_of_library_run(const struct heap *heap, const json_t *steps, size_t first)
{
    size_t last = first;
    for (size_t i = first; i < json_array_size(steps); i++) {
        const json_t *step = json_array_get(steps, i);
        enum code_origin origin = origin_of_step(heap, step);
        if (origin == ORIGIN_USER || row_integer(step, "count") > 1 || row_is_inexact(step) ||
            (i == first && origin != ORIGIN_LIBRARY))
            break;
        last = origin == ORIGIN_LIBRARY ? i : last;
    }
    return last;
}

/* Replaces the steps between the first and last closure of a run of library code with one row. */
static json_t *fold_library_steps(const struct heap *heap, const json_t *steps)
{
    json_t *folded = json_array();
    for (size_t i = 0; i < json_array_size(steps); i++) {
        json_array_append(folded, json_array_get(steps, i));
        size_t last = end_of_library_run(heap, steps, i);
        if (last > i + LEAST_FOLDED_STEPS) {
            json_array_append_new(folded, row_for_omitted(last - i - 1, "steps in library code"));
            i = last - 1;
        }
    }
    return folded;
}

static void print_path(const struct heap *heap, struct report *report, const json_t *path)
{
    json_t *root = json_object_get(path, "root");
    g_autoptr(json_t) steps = fold_library_steps(heap, json_object_get(path, "steps"));
    g_autofree char *kind = formatted(format_plain, root, "kind");
    g_autofree char *holder = formatted(format_holder, root, "name");
    if (g_str_equal(kind, HOLDER_UNKNOWN))
        report_printf(report, "From %s:\n", holder);
    else
        report_printf(report, "From %s (%s):\n", holder, kind);
    if (row_is_inexact(root))
        note_uncertain(report);
    note_if_unknown_root(report, root, "name");

    size_t count = json_array_size(steps);
    for (size_t i = 0; i < count; i++) {
        if (g_strcmp0(row_text(json_array_get(steps, i), "label"), UNNAMED_KEY) == 0)
            report_note(report, UNNAMED_KEY " is a hash key that is not shown. A database keeps "
                                            "strings and numbers only with `export --strings`.");
    }
    g_autoptr(json_t) shown = json_array();
    for (size_t i = 0; i < count; i++) {
        if (i < MAX_STEPS_IN_TEXT / 2 || count - i <= MAX_STEPS_IN_TEXT / 2)
            json_array_append(shown, json_array_get(steps, i));
        else if (i == MAX_STEPS_IN_TEXT / 2)
            json_array_append_new(shown, row_for_omitted(count - MAX_STEPS_IN_TEXT, "more steps"));
    }
    report_table(report, NULL, STEP_COLUMNS, shown);
}

static struct error *explain_object(const struct heap *heap, object_id object, bool is_named,
                                    struct report *report)
{
    show_object(heap, object, "object", report);
    g_autoptr(json_t) path = json_pack("{sn s[]}", "root", "steps");
    bool is_reached = heap->flags[object] & OBJECT_IS_REACHED;
    if (is_reached)
        TRY(add_path(heap, object, path));
    report_member(report, "root", json_object_get(path, "root"));
    report_member(report, "steps", json_object_get(path, "steps"));
    if (!is_reached) {
        report_printf(report, "Nothing holds it: it is garbage that has not been collected yet.\n");
        return NULL;
    }
    print_path(heap, report, path);
    const struct holder *holder = heap_holder(heap, heap->holder_of[object]);
    if (g_str_equal(holder->kind, HOLDER_SHARED))
        report_note(report, "That is not the only path to this object: it is held by %s.",
                    holder->name);
    else if (!is_named &&
             g_strcmp0(holder->name, row_text(json_object_get(path, "root"), "name")) != 0)
        report_note(report, "The top command lists it under %s (%s).", holder->name, holder->kind);
    return NULL;
}

static struct error *explain_type(struct heap *heap, const bool *is_wanted,
                                  const struct invocation *invocation)
{
    struct report *report = invocation->report;
    g_autoptr(GArray) groups = g_array_new(false, false, sizeof(struct path_group));
    TRY(paths_group(heap, is_wanted, groups));
    size_t limit = options_limit(invocation->options, DEFAULT_PATHS);
    size_t count = MIN(limit ?: groups->len, groups->len);
    if (count < groups->len)
        report_note(report, "These are the commonest %zu of %u paths; --limit 0 shows all.", count,
                    groups->len);
    if (count == 0)
        report_printf(report, "No reachable object has that type.\n");

    g_autoptr(json_t) paths = json_array();
    for (size_t i = 0; i < count; i++) {
        const struct path_group *group = &g_array_index(groups, struct path_group, i);
        json_t *path = json_pack("{sI sI}", "count", (json_int_t)group->count, "size",
                                 (json_int_t)group->size);
        json_array_append_new(paths, path);
        TRY(add_path(heap, group->example, path));
        g_autofree char *size = formatted(format_size, path, "size");
        report_paragraph(report);
        report_printf(report, "%lu object%s, %s, on paths like this one.\n", group->count,
                      plural((int64_t)group->count), size);
        print_path(heap, report, path);
    }
    report_member(report, "paths", paths);
    return NULL;
}

static struct error *run_why(const struct invocation *invocation)
{
    const struct options *options = invocation->options;
    if (options->operands->len != (options->type ? 0 : 1))
        return error_usage("why needs either an address or --type TYPE.");
    if (!options->type)
        TRY(address_or_name_check(options->operands->pdata[0]));
    CLEANUP(source) struct source *source = NULL;
    struct heap *heap = NULL;
    TRY(heap_source_open(invocation, SNAPSHOT_HOLDERS | SNAPSHOT_PATHS | SNAPSHOT_ALLOCATIONS,
                         &source));
    if (!options->type && !is_holder_name(options->operands->pdata[0])) {
        address at = 0;
        TRY(address_parse(options->operands->pdata[0], &at));
        TRY(heap_source_try_excerpt(source, (struct excerpt){.path_to = at}));
    }
    TRY(heap_source_graph(source, &heap));

    g_autofree bool *is_wanted = NULL;
    object_id object = NO_OBJECT;
    TRY(options->type
            ? find_types(heap, options->type, &is_wanted)
            : find_object(heap, options->operands->pdata[0], invocation->report, &object));
    show_heap_heading(source, invocation->report);
    if (options->type) {
        TRY(explain_type(heap, is_wanted, invocation));
        return show_allocated_at_types(source, invocation, is_wanted);
    }
    bool is_named = is_holder_name(options->operands->pdata[0]);
    TRY(explain_object(heap, object, is_named, invocation->report));
    return is_named ? show_allocated_at_holder(source, invocation, object)
                    : show_allocated_at_object(source, invocation, object);
}

const struct command why_command = {
    .name = "why",
    .operands = "[ADDRESS]",
    .summary = "Show the path from a root that keeps an object alive",
    .description =
        "It prints a shortest path, in which a whole list or container is one step. --type "
        "shows the commonest paths to the objects of a type instead. A holder's name "
        "may stand for the address.",
    .example = "0x7f3a5c0012a8",
    .option_groups = OPTIONS_HEAP_REPORT | OPTIONS_TYPE | OPTIONS_LIMIT,
    .takes_address = true,
    .run = run_why,
};
