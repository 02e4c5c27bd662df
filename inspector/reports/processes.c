/* Lists each process of a source, with its runtime's counters and settings. */
#include "inspector/reports/sections.h"
#include "sql/embedded.h"

enum { WORD_SIZE = 8 };

/* Appends the unit. For words and bytes, also appends the size, as in "words (2.00 MiB)". */
static void format_unit(GString *out, const json_t *row, const char *key)
{
    format_or_blank(out, row, key);
    const char *unit = row_text(row, key) ?: "";
    int64_t value = row_integer(row, "value");
    bool is_words = g_str_equal(unit, "words");
    if (value <= 0 || (!is_words && !g_str_equal(unit, "bytes")))
        return;
    append_size(g_string_append(out, " ("), (double)value * (is_words ? WORD_SIZE : 1));
    g_string_append_c(out, ')');
}

static void format_caveat(GString *out, const json_t *row, const char *key)
{
    if (row_has(row, key))
        format_or_blank(g_string_append(out, "not exact: "), row, key);
}

static const struct column COUNTER_COLUMNS[] = {
    {"counter", "name", format_plain},
    {"value", "value", format_plain, COLUMN_RIGHT},
    {"", "unit", format_unit, COLUMN_OPTIONAL},
    {"", "caveat", format_caveat, COLUMN_OPTIONAL},
    {0},
};

static const struct column SETTING_COLUMNS[] = {
    {"setting", "name", format_plain},
    {"value", "value", format_plain, COLUMN_RIGHT},
    {"", "unit", format_unit, COLUMN_OPTIONAL},
    {"origin", "origin", format_plain, COLUMN_OPTIONAL},
    {"change it with", "set_by", format_or_blank, COLUMN_OPTIONAL},
    {0},
};

static const struct column PROGRAM_COLUMNS[] = {
    {"processes", "processes", format_plain, COLUMN_RIGHT},
    {"recorded", "recorded_ns", format_duration, COLUMN_RIGHT},
    {"collections", "collections", format_plain, COLUMN_RIGHT},
    {"pause", "pause_ns", format_duration, COLUMN_RIGHT | COLUMN_PAUSE},
    {"largest heap", "max_heap_size", format_size, COLUMN_RIGHT},
    {"runtime", "runtime", format_plain},
    {"program", "program", format_plain},
    {0},
};

static void print_snapshot_table(struct report *report, const struct column *columns,
                                 const json_t *rows, int64_t snapshot_id)
{
    g_autoptr(json_t) own = json_array();
    for (size_t i = 0; i < json_array_size(rows); i++)
        if (row_integer(json_array_get(rows, i), "snapshot_id") == snapshot_id)
            json_array_append(own, json_array_get(rows, i));
    report_table(report, NULL, columns, own);
}

static void print_process(struct report *report, const json_t *process)
{
    g_autofree char *description = describe_process(process);
    report_paragraph(report);
    report_printf(report, "%s\n", description);
    if (row_has(process, "snapshot_id")) {
        g_autofree char *date = formatted(format_date, process, "taken_at");
        g_autofree char *size = formatted(format_size, process, "heap_size");
        report_printf(report, "taken at   %s\nheap size  %s\n", date, size);
    }
    if (row_has(process, "started_at")) {
        g_autofree char *date = formatted(format_date, process, "started_at");
        g_autofree char *length = formatted(format_duration, process, "recorded_ns");
        report_printf(report, "history    %s from %s\n", length, date);
    } else {
        report_printf(report, "history    none\n");
    }
}

struct error *show_processes(const struct source *source, struct report *report)
{
    g_autoptr(json_t) processes = NULL;
    g_autoptr(json_t) counters = NULL;
    g_autoptr(json_t) settings = NULL;
    TRY(rows_query(source->database, sql_stats_processes, NO_VALUES, &processes));
    TRY(rows_query(source->database, sql_stats_counters, NO_VALUES, &counters));
    TRY(rows_query(source->database, sql_stats_settings, NO_VALUES, &settings));
    report_member(report, "processes", processes);
    report_member(report, "counters", counters);
    report_member(report, "settings", settings);

    g_autoptr(json_t) programs = NULL;
    TRY(rows_query(source->database, sql_stats_programs, NO_VALUES, &programs));
    report_member(report, "programs", programs);
    if (json_array_size(processes) > MAX_DETAILED_PROCESSES) {
        report_table(report, NULL, PROGRAM_COLUMNS, programs);
        report_note(report,
                    "The %zu processes are grouped by program. `pauses --by process` lists them, "
                    "and `stats --process PID` shows the counters and settings of one.",
                    json_array_size(processes));
        return NULL;
    }

    for (size_t i = 0; i < json_array_size(processes); i++) {
        const json_t *process = json_array_get(processes, i);
        print_process(report, process);
        print_snapshot_table(report, COUNTER_COLUMNS, counters,
                             row_integer(process, "snapshot_id"));
        print_snapshot_table(report, SETTING_COLUMNS, settings,
                             row_integer(process, "snapshot_id"));
    }
    return NULL;
}
