/* Parts of reports that more than one command shows. Each takes a narrowed source. */
#pragma once

#include "inspector/source/warnings.h"

/* "process 4121 (ocaml 4.14 native): ./server --port 80". The caller frees it. */
char *describe_process(const json_t *process);

/* Which process a report is about, or how many. */
char *describe_source(const struct source *source);
void show_heading(const struct source *source, struct report *report);

/* The threads inside the collector, and the site that triggered it. *rows is the caller's. */
struct error *query_in_progress(const struct source *source, json_t **rows);
void show_in_progress(struct report *report, const json_t *rows);

/* The sites command's table, under a line with the totals. */
struct error *show_sites(const struct source *source, const struct invocation *invocation);

/* The pauses command's first paragraph. */
struct error *show_pause_summary(const struct source *source, const struct invocation *invocation);
struct error *query_pause_summary(const struct source *source, const struct options *options,
                                  json_t **summary);

/* Its histogram with the totals by phase, and its last table. */
struct error *show_pause_histogram(const struct source *source, struct report *report);
struct error *show_worst_pauses(const struct source *source, const struct invocation *invocation);

/* The stats command's counters and settings. */
struct error *show_processes(const struct source *source, struct report *report);

/* The allocs command's table, under a line with the totals. */
struct error *show_allocations(const struct source *source, const struct invocation *invocation);

/* Fails when allocations were not sampled, or their live bytes are needed and unknown. */
struct error *require_samples(const struct source *source, const struct invocation *invocation,
                              bool needs_live_bytes);

/* Says what the samples cover, and how exact they are. */
struct error *note_sampling(const struct source *source, struct report *report);

/* Says so if no stack holds the function of --under. */
struct error *note_unknown_function(const struct source *source,
                                    const struct invocation *invocation);

/* A copy of the rows for people, each with its `pid` and, unless the total is 0, the `share` that
 * its figure under the key has of that. JSON keeps the rows as the views have them. */
struct error *copy_with_shares(const struct source *source, const json_t *rows, const char *key,
                               int64_t total, json_t **copy);

/* Drops the rows beyond a limit, unless that is 0, and notes how many there were. */
void apply_limit(struct report *report, json_t *rows, size_t limit);
