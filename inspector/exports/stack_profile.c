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

uint32_t profile_named_child(struct profile *profile, uint32_t parent, const char *name)
{
    return profile_child(profile, parent, profile_add_frame(profile, (struct profile_frame){name}));
}

struct error *profile_add_stack(struct profile *profile, struct database *database,
                                int64_t stack_id, uint32_t *node)
{
    sqlite3_stmt *frames = NULL;
    TRY(database_cached_statement(database, sql_profile_frames, &frames));
    sqlite3_bind_int64(frames, 1, stack_id);
    uint32_t start = *node;
    int result = 0;
    while ((result = sqlite3_step(frames)) == SQLITE_ROW) {
        struct profile_frame frame = {
            statement_text(frames, FUNCTION), (const char *)sqlite3_column_text(frames, FILE_NAME),
            sqlite3_column_int64(frames, LINE), sqlite3_column_int(frames, IS_LIBRARY)};
        *node = profile_child(profile, *node, profile_add_frame(profile, frame));
    }
    if (*node == start)
        *node = profile_named_child(profile, start, NO_STACK);
    struct error *error = result == SQLITE_DONE ? NULL : database_error(database);
    sqlite3_reset(frames);
    return error;
}

static struct error *add_total(struct profile *profile, struct database *database,
                               sqlite3_stmt *total)
{
    uint32_t node = PROFILE_ROOT;
    if (!sqlite3_column_int(total, EXACT)) {
        node = profile_named_child(profile, node, INEXACT_MARK);
        profile->has_marks = true;
    }
    TRY(profile_add_stack(profile, database, sqlite3_column_int64(total, STACK_ID), &node));
    profile_charge(profile, node, sqlite3_column_int64(total, AMOUNT));
    return NULL;
}

struct error *profile_add_stacks(struct profile *profile, struct database *database)
{
    g_autoptr(sqlite3_stmt) totals = NULL;
    TRY(statement_prepare(database, profile->kind->sql, NO_VALUES, &totals));
    int result = 0;
    for (size_t i = 0; (result = sqlite3_step(totals)) == SQLITE_ROW; i++) {
        TRY(progress_step(NULL, i, 0));
        if (sqlite3_column_int64(totals, AMOUNT) > 0)
            TRY(add_total(profile, database, totals));
    }
    return result == SQLITE_DONE ? NULL : database_error(database);
}
