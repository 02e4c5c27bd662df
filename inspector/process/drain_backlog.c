/* Bounds what a recording keeps in memory while another program has locked its database. */
#include "inspector/process/drain_state.h"
#include "inspector/process/warnings.h"

enum {
    MOST_WAITING_EVENTS = 500000, /* about 40 MB */
    MOST_WAITING_PROCESSES = 200, /* that have ended; each holds its ring and its symbols */
};

_Static_assert(offsetof(struct stack_total, id) == 0 &&
                   offsetof(struct allocation_total, id) == 0 &&
                   offsetof(struct collection, id) == 0 && offsetof(struct pause, id) == 0,
               "remove_outdated reads the id from the start of each");

/* In a history's arrays, an entry replaces the earlier ones that have its id. */
static void remove_outdated(GArray *entries)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    size_t size = g_array_get_element_size(entries);
    guint first_kept = entries->len;
    for (guint i = entries->len; i-- > 0;) {
        int64_t id = 0;
        memcpy(&id, entries->data + i * size, sizeof id);
        if (g_hash_table_add(seen, GSIZE_TO_POINTER(id)))
            memmove(entries->data + --first_kept * size, entries->data + i * size, size);
    }
    if (first_kept > 0)
        g_array_remove_range(entries, 0, first_kept);
}

/* Returns the number of events that it discarded. */
static guint discard_older_half(GArray *events)
{
    remove_outdated(events);
    guint count = events->len / 2;
    if (count > 0)
        g_array_remove_range(events, 0, count);
    return count;
}

static struct error *locked_too_long(const char *what)
{
    return error_advise(
        error_new("another program kept the database locked for so long that %s.", what),
        "Write to a copy from `gcwhy export` instead.");
}

static void limit_events(struct drain *drain)
{
    size_t waiting = 0;
    for (size_t i = 0; i < drain->processes->len; i++) {
        const struct history *history = process_at(drain, i)->history;
        remove_outdated(history->totals);
        remove_outdated(history->allocations);
        waiting += history->collections->len + history->pauses->len;
    }
    if (waiting <= MOST_WAITING_EVENTS)
        return;
    for (size_t i = 0; i < drain->processes->len; i++) {
        struct recorded *process = process_at(drain, i);
        process->discarded_events += discard_older_half(process->history->collections) +
                                     discard_older_half(process->history->pauses);
    }
    warnings_add(drain->warnings,
                 locked_too_long("some individual events were lost, which the totals still count"));
}

/* A process that has its row is never discarded, since that row would look complete. */
static void limit_processes(struct drain *drain)
{
    size_t waiting = 0;
    for (guint i = 0; i < drain->processes->len;) {
        const struct recorded *process = process_at(drain, i);
        if (process->is_over && !process->process_id && ++waiting > MOST_WAITING_PROCESSES) {
            g_ptr_array_remove_index(drain->processes, i);
            losses_add(drain, LOST_PROCESS, locked_too_long("its history could not be kept"));
        } else {
            i++;
        }
    }
}

void backlog_limit(struct drain *drain)
{
    limit_events(drain);
    limit_processes(drain);
}
