/* What a narrowed source lacks, and how far its figures go: the errors, warnings and notes that
 * reports share. */
#pragma once

#include "inspector/source/source.h"

#define DISTURBED_TIMES_NOTE                                                                       \
    "Times are disturbed, and too long: breakpoints in the collector add a millisecond or more "   \
    "to "                                                                                          \
    "a pause, and a stop at gc-break may add all its length."

bool has_history(const struct source *source);

/* Those that only the totals have. */
int64_t count_missing_events(const struct source *source);

bool has_samples(const struct source *source);

/* How to get history next time, as a full sentence. */
const char *history_advice(const struct invocation *invocation);

/* Fails when there is no history, and else warns of what is missing from it. */
struct error *require_history(const struct source *source, const struct invocation *invocation);

/* The warnings alone. They work on a source that is not narrowed too. */
struct error *warn_of_history(const struct source *source, struct report *report);

/* Of one part, or of all if that is NULL. */
struct error *warn_of_snapshot(const struct source *source, struct report *report,
                               const char *part);

/* Fails when no snapshot has the part, and else warns of what is missing from it. */
struct error *require_part(const struct source *source, struct report *report, const char *part);

/* Why the latest snapshot has no heap, if it was meant to; else NULL. */
struct error *explain_missing_heap(const struct source *source);

/* Says what window single events cover, if some were lost. `subject` is what rests on them, with
 * its verb: "The log covers". */
struct error *note_lost_events(const struct source *source, struct report *report,
                               const char *subject);

/* For figures that count all that happened under a function. */
struct error *warn_of_cut_stacks(const struct source *source, struct report *report);
struct error *warn_of_cut_samples(const struct source *source, struct report *report);

/* Says when and why the sampling of allocations stopped early. */
struct error *warn_of_missing_samples(const struct source *source, struct report *report);

/* Explains INEXACT_MARK. */
void note_inexact_sites(struct report *report);

/* Whether the options filter by time or length. */
bool filters_events(const struct options *options);
