#include "sql/trim.h"

#include "sql/statement.h"

/* Events are deleted in batches that are small enough to end before a ring wraps. */
enum {
    LIMIT_PER_PAUSE_IN_BATCH = 8192,
    LARGEST_BATCH = 4096,
    JOURNAL_SHARE = 8,
    SQLITE_PAGE_BYTES = 4096
};

/* ?1 is a process's first id. There may be millions of rows, so the queries use only primary
 * keys. */
#define OF_PROCESS "id BETWEEN ?1 AND ?1 + (1 << 40) - 1"
_Static_assert(LOCAL_ID_BITS == 40, "the queries have this number");

#define PROCESS_WITH_OLDEST_EVENT                                                                  \
    "SELECT id FROM (SELECT id, coalesce("                                                         \
    " (SELECT start_ns FROM pause_events"                                                          \
    "  WHERE id BETWEEN (p.id - 1) << 40 AND (p.id << 40) - 1 ORDER BY id LIMIT 1),"               \
    " (SELECT taken_at FROM memory_samples WHERE process_id = p.id"                                \
    "  ORDER BY taken_at LIMIT 1 OFFSET 1)) AS oldest FROM processes AS p)"                        \
    " WHERE oldest NOTNULL ORDER BY oldest LIMIT 1"

struct error *trim_measure(struct database *database, int64_t *size)
{
    int64_t pages = 0;
    int64_t free_pages = 0;
    TRY(statement_integer(database, "PRAGMA page_count", NO_VALUES, &pages));
    TRY(statement_integer(database, "PRAGMA freelist_count", NO_VALUES, &free_pages));
    *size = (pages - free_pages) * SQLITE_PAGE_BYTES;
    return NULL;
}

static struct error *drop_batch(struct database *database, int64_t process_id, int64_t batch)
{
    struct value first_id = value_integer((process_id - 1) << LOCAL_ID_BITS);
    int64_t kept_from = 0;
    TRY(statement_run(database,
                      "DELETE FROM pause_events WHERE id IN"
                      " (SELECT id FROM pause_events WHERE " OF_PROCESS " ORDER BY id LIMIT ?2)",
                      VALUES(first_id, value_integer(batch))));
    int64_t dropped = sqlite3_changes(database_connection(database));
    TRY(statement_integer(
        database, "SELECT start_ns FROM pause_events WHERE " OF_PROCESS " ORDER BY id LIMIT 1",
        VALUES(first_id), &kept_from));
    struct value cutoff = value_integer(kept_from ?: INT64_MAX);
    /* Unfinished collections stay, since they will be written again. A pause has only a few
     * collections. */
    TRY(statement_run(database,
                      "DELETE FROM collections WHERE end_ns < ?3 AND id IN"
                      " (SELECT id FROM collections WHERE " OF_PROCESS " ORDER BY id LIMIT 8 * ?2)",
                      VALUES(first_id, value_integer(batch), cutoff)));
    dropped += sqlite3_changes(database_connection(database));
    TRY(statement_run(database,
                      "DELETE FROM memory_samples WHERE process_id = ?1 AND taken_at < (SELECT"
                      " max(taken_at) FROM memory_samples WHERE process_id = ?1 AND taken_at < ?2)",
                      VALUES(value_integer(process_id), cutoff)));
    return statement_run(database,
                         "UPDATE processes SET dropped_events = dropped_events + ?2,"
                         " lost_events = lost_events + ?2 WHERE id = ?1",
                         VALUES(value_integer(process_id), value_integer(dropped)));
}

static struct error *drop_until(struct database *database, int64_t size_limit, int64_t batch,
                                bool *fits)
{
    for (int64_t size = 0, process_id = 0;;) {
        TRY(trim_measure(database, &size));
        *fits = size <= size_limit;
        if (!*fits)
            TRY(statement_integer(database, PROCESS_WITH_OLDEST_EVENT, NO_VALUES, &process_id));
        if (*fits || !process_id)
            return statement_run_script(database, "PRAGMA incremental_vacuum");
        TRY(drop_batch(database, process_id, batch));
    }
}

struct error *trim_to(struct database *database, int64_t limit, int64_t spared, bool *fits)
{
    enum { USUAL_JOURNAL = 1000 * SQLITE_PAGE_BYTES };
    int64_t journal_size = MIN(limit / JOURNAL_SHARE, USUAL_JOURNAL);
    g_autofree char *settings =
        g_strdup_printf("PRAGMA journal_size_limit = %ld; PRAGMA wal_autocheckpoint = %ld",
                        journal_size, journal_size / SQLITE_PAGE_BYTES);
    TRY(statement_run_script(database, settings));
    int64_t batch = MIN(limit / LIMIT_PER_PAUSE_IN_BATCH, LARGEST_BATCH);
    return drop_until(database, spared + limit - 2 * journal_size, batch, fits);
}
