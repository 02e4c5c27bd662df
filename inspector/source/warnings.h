/* The errors, warnings and notes that tell the user what a source lacks. A warning says that
 * something is missing from an answer, and a note says how to read the answer. */
#pragma once

#include "inspector/source/source.h"

#define DISTURBED_TIMES_NOTE                                                                       \
    "Times are disturbed, and too long: breakpoints in the collector add a millisecond or more "   \
    "to "                                                                                          \
    "a pause, and a stop at gc-break may add all its length."

bool has_history(const struct source *source);

/* Counts the overwritten and dropped events. The totals include them, but they have no rows. */
int64_t count_missing_events(const struct source *source);

bool has_samples(const struct source *source);

/* A sentence that tells the user how to record a history next time. */
const char *history_advice(const struct invocation *invocation);

/* Fails if there is no history. Otherwise warns of what the history lacks. */
struct error *require_history(const struct source *source, const struct invocation *invocation);

/* Adds the stored warnings. These two functions also work before source_apply_scope. */
struct error *warn_of_history(const struct source *source, struct report *report);

/* `part` is NULL for all parts of the snapshots. */
struct error *warn_of_snapshot(const struct source *source, struct report *report,
                               const char *part);

/* Fails if no snapshot has the part. Otherwise warns of what the part lacks. */
struct error *require_part(const struct source *source, struct report *report, const char *part);

/* Returns the stored reason why a heap could not be read, or NULL if there is none. */
struct error *explain_missing_heap(const struct source *source);

/* If events were lost, says which period the remaining events cover. `subject` starts the sentence,
 * as in "The log covers". */
struct error *note_lost_events(const struct source *source, struct report *report,
                               const char *subject);

/* Warns that the outer frames of some stacks were dropped. `unit` is "collection" or "sample". */
struct error *warn_of_truncated_stacks(const struct source *source, struct report *report,
                                       const char *unit);

/* Says when and why the sampling of allocations stopped early. */
struct error *warn_of_missing_samples(const struct source *source, struct report *report);

/* Explains the mark of a site whose `exact` is 0. */
void note_inexact_sites(struct report *report);

/* Explains ESTIMATE_MARK in the reports on a heap. */
void note_estimates(struct report *report);

/* Whether --since, --until or --longer-than was given. */
bool filters_events(const struct options *options);
