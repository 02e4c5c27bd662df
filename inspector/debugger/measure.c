#include "inspector/debugger/measure.h"

#include "core_reader/model/ring.h"
#include "inspector/source/warnings.h"

static const char *const KEYS[FIGURES] = {
    "allocated_bytes", "allocated_objects", "heap_growth", "collections", "minor",
    "major",           "compactions",       "pause_ns"};

static const struct column COLUMNS[] = {
    {"calls", "calls", format_plain, COLUMN_RIGHT},
    {"bytes", "allocated_bytes", format_plain, COLUMN_RIGHT | COLUMN_OPTIONAL},
    {"objects", "allocated_objects", format_plain, COLUMN_RIGHT | COLUMN_OPTIONAL},
    {"heap", "heap_growth", format_size_change, COLUMN_RIGHT},
    {"collections", "collections", format_plain, COLUMN_RIGHT},
    {"minor", "minor", format_plain, COLUMN_RIGHT | COLUMN_OPTIONAL},
    {"major", "major", format_plain, COLUMN_RIGHT | COLUMN_OPTIONAL},
    {"compacting", "compactions", format_plain, COLUMN_RIGHT},
    {"GC time", "pause_ns", format_duration, COLUMN_RIGHT | COLUMN_PAUSE},
    {"function", "function", format_plain},
    {0},
};

static json_t *call_row(const struct measured_call *call, uint32_t time_flags)
{
    static const char *const endings[] = {"returned", "raised", "lost"};
    json_t *row =
        json_pack("{ss si si ss si si si}", "function", call->function, "thread", call->thread,
                  "depth", call->depth, "ending", endings[call->ending], "overlaps", call->overlaps,
                  "times_are_disturbed", !!(time_flags & RING_TIMES_ARE_DISTURBED),
                  "times_are_lower_bounds", !!(time_flags & RING_TIMES_ARE_LOWER_BOUNDS));
    for (size_t i = 0; i < FIGURES; i++)
        json_object_set_new(row, KEYS[i],
                            call->cost[i] == NOT_MEASURED ? json_null()
                                                          : json_integer(call->cost[i]));
    return row;
}

static void increase(json_t *row, const char *key, int64_t amount)
{
    json_object_set_new(row, key, json_integer(row_optional_integer(row, key) + amount));
}

/* If any call lacks a figure, that figure's total is unknown. */
static void add_to_totals(json_t *totals, const struct measured_call *call)
{
    json_t *total = json_object_get(totals, call->function);
    if (!total) {
        total = json_pack("{ss si si si}", "function", call->function, "calls", 0, "inner_calls", 0,
                          "lost_calls", 0);
        for (size_t i = 0; i < FIGURES; i++)
            increase(total, KEYS[i], 0);
        json_object_set_new(totals, call->function, total);
    }
    increase(total, "calls", 1);
    increase(total, "inner_calls", call->depth > 1);
    increase(total, "lost_calls", call->depth == 1 && call->ending == CALL_LOST);
    increase(total, "overlapping_calls", call->overlaps);
    for (size_t i = 0; i < FIGURES; i++) {
        if (call->share[i] != NOT_MEASURED && row_has(total, KEYS[i]))
            increase(total, KEYS[i], call->share[i]);
        else
            json_object_set_new(total, KEYS[i], json_null());
    }
}

static void append_figure(GString *line, const json_t *row, const char *key, const char *before,
                          formatter *format, const char *after)
{
    if (!row_has(row, key))
        return;
    g_string_append(g_string_append(line, line->str[line->len - 1] == ':' ? " " : ", "), before);
    format(line, row, key);
    g_string_append(line, after);
}

static void append_cost(GString *line, const json_t *row)
{
    bool is_disturbed = row_integer(row, "times_are_disturbed") && row_integer(row, "pause_ns");
    append_figure(line, row, "allocated_bytes", "", format_plain, " bytes");
    append_figure(line, row, "allocated_objects", "", format_plain, " objects");
    append_figure(line, row, "heap_growth", "heap ", format_size_change, "");
    if (!row_has(row, "major"))
        append_figure(line, row, "collections", "", format_plain, " minor or major");
    append_figure(line, row, "minor", "", format_plain, " minor");
    append_figure(line, row, "major", "", format_plain, " major");
    append_figure(line, row, "compactions", "", format_plain, " compacting");
    append_figure(line, row, "pause_ns",
                  row_integer(row, "times_are_lower_bounds") ? "GC " LOWER_BOUND_MARK : "GC ",
                  format_duration, is_disturbed ? " [disturbed]" : "");
}

static void print_call(const struct measured_call *call, const json_t *row, struct report *report)
{
    g_autoptr(GString) line = g_string_new(NULL);
    format_plain(line, row, "function");
    if (call->depth > 1)
        g_string_append_printf(line, " (depth %d)", call->depth);
    if (!call->is_in_main_thread)
        g_string_append_printf(line, " in thread %d", call->thread);
    g_string_append(line, call->ending == CALL_RAISED ? " raised:" : ":");
    if (call->ending == CALL_LOST)
        g_string_append(line, " not measured, since it was left by a jump that was not seen");
    append_cost(line, row);
    g_string_append(line, call->overlaps ? " [overlaps]" : "");
    report_printf(report, "%s\n", line->str);
}

void measure_add_calls(struct inferior_run *run, const GArray *calls, struct report *report)
{
    for (size_t i = 0; i < calls->len; i++) {
        const struct measured_call *call = &g_array_index(calls, struct measured_call, i);
        g_autoptr(json_t) row = call_row(call, run_time_flags(run));
        add_to_totals(run_totals(run), call);
        g_autofree char *json = json_dumps(row, JSON_COMPACT | JSON_ENSURE_ASCII);
        if (report && report->rendering != RENDER_TEXT)
            console_printf(report->console, "%s\n", json);
        else if (report)
            print_call(call, row, report);
    }
}

void measure_show_totals(struct inferior_run *run, struct report *report)
{
    g_autoptr(json_t) rows = json_array();
    uint32_t time_flags = run_time_flags(run);
    const char *function = NULL;
    json_t *row = NULL;
    json_object_foreach(run_totals(run), function, row)
    {
        json_array_append(rows, row);
        if (row_integer(row, "inner_calls"))
            report_note(report,
                        "The cost of recursive calls is counted once, in the outermost call.");
        if (row_integer(row, "overlapping_calls"))
            report_note(report, "Calls marked [overlaps] ran at the same time, so each may include "
                                "the others' work. The totals count it once.");
        if (row_integer(row, "lost_calls"))
            report_warn(report, "%ld calls of %s were not measured, so its totals are too low.",
                        row_integer(row, "lost_calls"), function);
    }
    size_t open = run_count_open_calls(run);
    if (open)
        report_note(report, "%zu call%s not ended, and %s left out.", open,
                    open == 1 ? " has" : "s have", open == 1 ? "is" : "are");
    if (time_flags & RING_TIMES_ARE_DISTURBED && json_array_size(rows))
        report_note(report, DISTURBED_TIMES_NOTE);
    report->style.pauses_are_lower_bounds = time_flags & RING_TIMES_ARE_LOWER_BOUNDS;
    report_member(report, "functions", rows);
    report_table(report, NULL, COLUMNS, rows);
    if (json_array_size(rows) == 0)
        report_printf(report, "No measured call has ended.\n");
    report_finish(report);
}
