#include "inspector/reports/sections.h"

#include "core_reader/model/source_files.h"
#include "sql/embedded.h"

enum { LONGEST_COMMAND = 120, DEFAULT_ROWS = 20 };

void format_command(GString *out, const json_t *row, const char *key)
{
    g_autofree char *command = formatted(format_plain, row, key);
    long length = g_utf8_strlen(command, -1);
    if (length <= LONGEST_COMMAND) {
        g_string_append(out, command);
        return;
    }
    /* A compiler's command ends with the file that tells it from the others. */
    g_autofree char *start = g_utf8_substring(command, 0, LONGEST_COMMAND / 2);
    g_string_append_printf(out, "%s...%s", start,
                           g_utf8_offset_to_pointer(command, length - LONGEST_COMMAND / 2));
}

char *describe_process(const json_t *process)
{
    if (row_is_of_dump(process)) {
        g_autofree char *runtime = formatted(format_plain, process, "runtime");
        return g_strdup_printf("heap dump (%s)", runtime);
    }
    GString *text = g_string_new("process ");
    format_plain(text, process, "pid");
    const char *separator = " (";
    for (const char *const *key = (const char *[]){"runtime", "runtime_version", "mode", NULL};
         *key; key++)
        if (row_has(process, *key)) {
            format_plain(g_string_append(text, separator), process, *key);
            separator = " ";
        }
    format_command(g_string_append(text, "): "), process, "command");
    return g_string_free(text, false);
}

char *describe_source(const struct source *source)
{
    int64_t processes = row_integer(source->overview, "processes");
    return processes > 1 ? g_strdup_printf("%ld processes", processes)
                         : describe_process(source->overview);
}

void show_heading(const struct source *source, struct report *report)
{
    g_autofree char *subject = describe_source(source);
    report_paragraph(report);
    report_printf(report, "%s\n", subject);
}

struct error *query_in_progress(const struct source *source, json_t **rows)
{
    TRY(rows_query(source->database, sql_in_progress, NO_VALUES, rows));
    return rows_add_frames(source->database, *rows);
}

void show_in_progress(struct report *report, const json_t *rows)
{
    report_member(report, "in_progress", rows);
    if (json_array_size(rows) > 0)
        report_paragraph(report);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        g_autofree char *phase = formatted(format_plain, row, "gc_phase");
        g_autofree char *cause = formatted(format_plain, row, "gc_cause");
        g_autofree char *site = formatted(format_site, row, "function");
        report_printf(report, "Thread %ld is in the collector (phase %s",
                      row_integer(row, "thread"), phase);
        if (row_has(row, "gc_cause"))
            report_printf(report, ", cause %s", cause);
        if (row_integer(row, "triggered_gc")) {
            report_printf(report, "), triggered by %s\n", site);
            report_frames(report, json_object_get(row, "frames"));
        } else {
            report_printf(report, "), but did not trigger it; it stopped in %s\n", site);
        }
    }
}

struct error *note_unknown_function(const struct source *source,
                                    const struct invocation *invocation)
{
    int64_t stacks = 0;
    TRY(statement_integer(source->database, sql_any_stack_under, NO_VALUES, &stacks));
    if (stacks > 0)
        return NULL;
    const char *under = invocation->options->scope.under;
    g_autoptr(json_t) similar = NULL;
    TRY(rows_query_one(source->database, sql_similar_functions, NO_VALUES, &similar));
    if (row_has(similar, "names"))
        report_note(invocation->report, "No recorded stack holds %s. Did you mean %s?", under,
                    row_text(similar, "names"));
    else
        report_note(invocation->report,
                    "No recorded stack holds %s; `sites --by caller` lists the names.", under);
    return NULL;
}

/* Returns whether it dropped any. */
static bool drop_beyond_limit(const struct options *options, json_t *rows, size_t text_default)
{
    size_t limit = options_limit(options, options->wants_json ? 0 : text_default);
    size_t count = json_array_size(rows);
    if (limit == 0 || count <= limit)
        return false;
    while (count > limit)
        json_array_remove(rows, --count);
    return true;
}

void apply_limit(const struct invocation *invocation, json_t *rows, size_t text_default)
{
    size_t count = json_array_size(rows);
    if (drop_beyond_limit(invocation->options, rows, text_default))
        report_note(invocation->report, "These are the first %zu of %zu rows; --limit 0 shows all.",
                    json_array_size(rows), count);
}

const struct grouping *find_grouping(const struct grouping *groupings,
                                     const struct options *options)
{
    while (options->by && groupings->name && !g_str_equal(options->by, groupings->name))
        groupings++;
    return groupings->name ? groupings : NULL;
}

struct error *check_only_option(const struct grouping *grouping, const struct options *options)
{
    if (options->only && !g_str_equal(grouping->subject.key, "function"))
        return error_usage("--only selects functions, and --by %s has none; use --under.",
                           grouping->name);
    return NULL;
}

static void apply_only(const struct invocation *invocation, json_t **rows)
{
    const char *pattern = invocation->options->only;
    const char *name = function_display_name(pattern);
    g_autoptr(json_t) all = *rows;
    *rows = json_array();
    for (size_t i = 0; i < json_array_size(all); i++) {
        const char *function = row_text(json_array_get(all, i), "function");
        if (function && (g_str_equal(name, function) || sqlite3_strglob(pattern, function) == 0))
            json_array_append(*rows, json_array_get(all, i));
    }
    if (json_array_size(*rows) == 0)
        report_note(invocation->report, "No row has a function that matches %s.", pattern);
}

static bool is_covered(const json_t *row, const json_t *by_function, const char *key)
{
    const char *function = row_text(row, "function");
    while ((function = function_enclosing(function))) {
        const json_t *outer = json_object_get(by_function, function);
        /* A block with a larger figure was also called from elsewhere, as a callback is. */
        if (outer && row_integer(outer, key) >= row_integer(row, key))
            return true;
    }
    return false;
}

/* Drops the callers that only repeat a part of the function around them. All rows have names. */
static void drop_inner_functions(json_t *rows, const char *key)
{
    g_autoptr(json_t) by_function = json_object();
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        json_object_set(by_function, row_text(row, "function"), row);
    }
    for (size_t i = json_array_size(rows); i-- > 0;) {
        if (is_covered(json_array_get(rows, i), by_function, key))
            json_array_remove(rows, i);
    }
}

/* Keeps a function's file only if another row has the same name, or if the name is a placeholder
 * such as "<main>". */
static void drop_needless_files(json_t *rows)
{
    g_autoptr(json_t) counts = json_object();
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const char *function = row_text(json_array_get(rows, i), "function") ?: "";
        json_object_set_new(counts, function,
                            json_integer(row_optional_integer(counts, function) + 1));
    }
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        const char *function = row_text(row, "function") ?: "";
        if (row_optional_integer(counts, function) == 1 && !g_str_has_suffix(function, ">"))
            json_object_del(row, "file");
    }
}

static bool has_any_file(const json_t *rows)
{
    for (size_t i = 0; i < json_array_size(rows); i++) {
        if (row_optional_text(json_array_get(rows, i), "file"))
            return true;
    }
    return false;
}

struct error *use_relative_paths(const struct source *source, const struct invocation *invocation)
{
    struct report *report = invocation->report;
    const GPtrArray *given = invocation->options->scope.application_directories;
    int64_t is_found = true;
    if (given && given->len > 0)
        TRY(statement_integer(source->database, sql_any_application_code, NO_VALUES, &is_found));
    if (!is_found)
        report_note(report,
                    "No stack has code under --app. Give the directory as the program saw it.");
    if (invocation->options->wants_json || report->has_sought_directory)
        return NULL;
    report->has_sought_directory = true;
    g_autoptr(json_t) row = NULL;
    TRY(rows_query_one(source->database, sql_application_directory, NO_VALUES, &row));
    report->style.application_directory = g_intern_string(row_text(row, "directory"));
    g_autofree char *directory = formatted(format_plain, row, "directory");
    if (report->style.application_directory)
        report_note(report, "The application's paths are relative to %s.", directory);
    return NULL;
}

const char *site_text(const struct report *report, const json_t *row)
{
    g_autoptr(GString) text = g_string_new(NULL);
    append_cell(text, &(struct column){"", "function", format_site}, report->style, row);
    return intern_text(text->str);
}

static char *ranking_sql(const struct grouping *grouping, const struct ranking *ranking,
                         bool is_text)
{
    const char *outer = is_text ? grouping->outer_text_sql : NULL;
    g_autofree char *sql = statement_nest(outer ?: grouping->outer_sql ?: "$inner", grouping->sql);
    return statement_nest(ranking->order_sql, sql);
}

struct error *query_ranking(const struct source *source, const struct invocation *invocation,
                            const struct grouping *grouping, const struct ranking *ranking,
                            json_t **rows)
{
    const struct options *options = invocation->options;
    g_autofree char *sql = ranking_sql(grouping, ranking, !options->wants_json);
    TRY(rows_query(source->database, sql, NO_VALUES, rows));
    if (options->only)
        apply_only(invocation, rows);
    if (options->only && g_str_equal(grouping->name, "caller"))
        drop_inner_functions(*rows, ranking->key);
    if (!options->wants_json && g_str_equal(grouping->name, "function"))
        drop_needless_files(*rows);
    size_t count = json_array_size(*rows);
    if (drop_beyond_limit(options, *rows, DEFAULT_ROWS) && !invocation->report->is_summary)
        report_note(invocation->report,
                    "The table of `%s` has the first %zu of %zu rows; `%s --limit 0` shows all.",
                    ranking->command, json_array_size(*rows), count, ranking->command);
    if (grouping->shows_frames || g_str_equal(grouping->name, "line") || has_any_file(*rows))
        TRY(use_relative_paths(source, invocation));
    return grouping->shows_frames ? rows_add_frames(source->database, *rows) : NULL;
}

void show_ranking(struct report *report, const struct column *columns, json_t *rows,
                  const char *key, const json_t *totals)
{
    report_member(report, "sites", rows);
    double total = (double)row_integer(totals, key);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        json_object_set_new(row, "share",
                            total > 0 ? json_real((double)row_integer(row, key) / total)
                                      : json_null());
    }
    report_table(report, NULL, columns, rows);
}
