/* Builds the profiles that come from recorded stacks: triggers, pauses and allocations. */
#include "inspector/exports/profile.h"

#include "core_reader/base/progress.h"
#include "inspector/output/format.h"
#include "sql/embedded.h"

const struct profile_kind TRIGGERS_PROFILE = {"triggers", "count", "collections triggered",
                                              FROM_TOTALS, sql_profile_triggers};

/* Pause times are always exact: the stack waited, even if it did not trigger the collection. */
const struct profile_kind PAUSES_PROFILE = {"pauses", "nanoseconds", "pause time", FROM_TOTALS,
                                            sql_profile_pauses};

const struct profile_kind ALLOCATIONS_PROFILE = {"allocations", "bytes", "allocated memory",
                                                 FROM_SAMPLES, sql_profile_allocations};

const struct profile_kind LIVE_PROFILE = {"live", "bytes", "allocated memory that is still live",
                                          FROM_SAMPLES, sql_profile_live};

enum { STACK_ID, AMOUNT, EXACT };
enum { FUNCTION, FILE_NAME, LINE, IS_LIBRARY };

static uint32_t named_child(struct profile *profile, uint32_t parent, const char *name)
{
    return profile_child(profile, parent, profile_add_frame(profile, (struct profile_frame){name}));
}

static struct error *add_stack(struct profile *profile, struct database *database,
                               sqlite3_stmt *total, sqlite3_stmt *frames)
{
    uint32_t start = PROFILE_ROOT;
    if (!sqlite3_column_int(total, EXACT)) {
        start = named_child(profile, start, INEXACT_MARK);
        profile->has_marks = true;
    }
    sqlite3_reset(frames);
    sqlite3_bind_value(frames, 1, sqlite3_column_value(total, STACK_ID));
    uint32_t node = start;
    int result = 0;
    while ((result = sqlite3_step(frames)) == SQLITE_ROW) {
        struct profile_frame frame = {
            statement_text(frames, FUNCTION), (const char *)sqlite3_column_text(frames, FILE_NAME),
            sqlite3_column_int64(frames, LINE), sqlite3_column_int(frames, IS_LIBRARY)};
        node = profile_child(profile, node, profile_add_frame(profile, frame));
    }
    if (node == start)
        node = named_child(profile, start, NO_STACK);
    profile_charge(profile, node, sqlite3_column_int64(total, AMOUNT));
    return result == SQLITE_DONE ? NULL : database_error(database);
}

struct error *profile_add_stacks(struct profile *profile, struct database *database)
{
    g_autoptr(sqlite3_stmt) totals = NULL;
    g_autoptr(sqlite3_stmt) frames = NULL;
    TRY(statement_prepare(database, profile->kind->sql, NO_VALUES, &totals));
    TRY(statement_prepare(database, sql_profile_frames, NO_VALUES, &frames));
    int result = 0;
    for (size_t i = 0; (result = sqlite3_step(totals)) == SQLITE_ROW; i++) {
        TRY(progress_step(NULL, i, 0));
        if (sqlite3_column_int64(totals, AMOUNT) > 0)
            TRY(add_stack(profile, database, totals, frames));
    }
    return result == SQLITE_DONE ? NULL : database_error(database);
}
