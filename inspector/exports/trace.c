/* Writes a history in Chrome's Trace Event Format, which Perfetto opens. */
#include "inspector/exports/formats.h"

#include "core_reader/base/progress.h"
#include "sql/embedded.h"

/* Each row of the query is a piece of JSON. */
static struct error *write_list(gzFile file, struct database *database, const char *sql,
                                int64_t origin)
{
    g_autoptr(sqlite3_stmt) statement = NULL;
    TRY(statement_prepare(database, sql, VALUES(value_integer(origin)), &statement));
    int result = 0;
    for (size_t i = 0; (result = sqlite3_step(statement)) == SQLITE_ROW; i++) {
        TRY(progress_step("Writing the trace", i, 0));
        g_autofree char *piece = g_utf8_make_valid(statement_text(statement, 0), -1);
        gzputs(file, i ? ",\n" : "\n");
        gzputs(file, piece);
    }
    return result == SQLITE_DONE ? NULL : database_error(database);
}

struct error *trace_write(gzFile file, struct database *database, const json_t *overview,
                          const json_t *comments)
{
    /* Times are relative, since a double cannot hold nanoseconds since the epoch exactly. */
    int64_t origin = row_integer(overview, "started_at");
    gzputs(file, "{\"traceEvents\":[");
    TRY(write_list(file, database, sql_trace_events, origin));
    gzputs(file, "],\n\"displayTimeUnit\":\"ms\",\n\"stackFrames\":{");
    TRY(write_list(file, database, sql_trace_frames, origin));
    g_autoptr(json_t) other = json_pack("{ss sI sO}", "version", "gcwhy " GCWHY_VERSION,
                                        "started_at", (json_int_t)origin, "notes", comments);
    g_autofree char *text = json_dumps(other, 0);
    gzputs(file, "},\n\"otherData\":");
    gzputs(file, text);
    gzputs(file, "}\n");
    return NULL;
}
