/* The sections of reports that several commands and the HTML page share. Each function takes a
 * source to which source_apply_scope has been applied. */
#pragma once

#include "inspector/source/warnings.h"

/* "process 4121 (ocaml 4.14 native): ./server --port 80". The caller frees the text. */
char *describe_process(const json_t *process);

/* Describes the source's only process, or says how many it has. */
char *describe_source(const struct source *source);
void show_heading(const struct source *source, struct report *report);

/* The threads that are inside the collector, with their stacks. The caller owns *rows. */
struct error *query_in_progress(const struct source *source, json_t **rows);
void show_in_progress(struct report *report, const json_t *rows);

/* Adds a note if no stack contains the function of --under. */
struct error *note_unknown_function(const struct source *source,
                                    const struct invocation *invocation);

/* A value of --by. An array of groupings starts with the default, and ends with a NULL name. */
struct grouping {
    const char *name, *sql;
    struct column subject;
    bool shows_frames;
    const char *outer_sql;      /* if set, `sql` is nested in it */
    const char *outer_text_sql; /* the same, but not for JSON */
};

/* How a command ranks the rows of its groupings. */
struct ranking {
    const char *command;
    const char *order_sql; /* the grouping's query is nested in it */
    const char *key;       /* the figure whose share the table shows */
};

/* Returns NULL if --by names none of the groupings. */
const struct grouping *find_grouping(const struct grouping *groupings,
                                     const struct options *options);

/* Fails if --only is given, but the grouping's rows have no function. */
struct error *check_only_option(const struct grouping *grouping, const struct options *options);

/* Runs the grouping's query in the ranking's order, and applies --only and --limit. */
struct error *query_ranking(const struct source *source, const struct invocation *invocation,
                            const struct grouping *grouping, const struct ranking *ranking,
                            json_t **rows);

/* Shows the rows. The table also has the key `share`, which is row[key] / totals[key]. */
void show_ranking(struct report *report, const struct column *columns, json_t *rows,
                  const char *key, const json_t *totals);

/* Makes the report's tables show sites relative to the application's directory, if it is known. */
struct error *use_relative_paths(const struct source *source, const struct invocation *invocation);

/* A row's site as the report's tables show it. The text is interned. */
const char *site_text(const struct report *report, const json_t *row);

/* A formatter that leaves out the middle of a long command line. */
void format_command(GString *out, const json_t *row, const char *key);

/* Drops the rows beyond --limit, with a note. Without --limit, JSON keeps all rows. */
void apply_limit(const struct invocation *invocation, json_t *rows, size_t text_default);

/* In sites.c. The options must have passed the check. */
struct error *check_sites_options(const struct options *options);
struct error *show_sites(const struct source *source, const struct invocation *invocation);

/* Sets *advice if the collections are too few to rank their sites. The caller frees it. */
struct error *advise_on_few_collections(const struct source *source, char **advice);

/* In pauses.c. show_pauses_by_thread needs a table that show_pause_histogram creates. */
struct error *query_pause_summary(const struct source *source, const struct options *options,
                                  json_t **summary);
struct error *show_pause_summary(const struct source *source, const struct invocation *invocation);
struct error *show_pause_histogram(const struct source *source, struct report *report);
struct error *show_pauses_by_thread(const struct source *source, struct report *report);
struct error *show_pauses_by_process(const struct source *source, struct report *report);
struct error *show_worst_pauses(const struct source *source, const struct invocation *invocation);

/* In processes.c. Beyond MAX_DETAILED_PROCESSES, it adds them up by program. */
enum { MAX_DETAILED_PROCESSES = 20 };
struct error *show_processes(const struct source *source, struct report *report);

/* In allocations.c. The options must have passed the check. */
struct error *check_allocs_options(const struct options *options);
struct error *show_allocations(const struct source *source, const struct invocation *invocation);

/* Fails if allocations were not sampled, or if live bytes are needed but unknown. */
struct error *require_samples(const struct source *source, const struct invocation *invocation,
                              bool needs_live_bytes);

/* Says which allocations the samples cover, and how exact the figures are. */
struct error *note_sampling(const struct source *source, struct report *report);
