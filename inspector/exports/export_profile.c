/* Exports a source for other tools: as folded stacks, as a pprof profile, or as a trace. */
#include "inspector/exports/export.h"
#include "inspector/reports/live_sites.h"
#include "sql/embedded.h"
#include "sql/heap_tables.h"

static const struct profile_kind *const KINDS[] = {
    &TRIGGERS_PROFILE, &PAUSES_PROFILE, &ALLOCATIONS_PROFILE, &LIVE_PROFILE, &RETAINED_PROFILE};

enum { RETAINED_PARTS = SNAPSHOT_HEAP | SNAPSHOT_HOLDERS };

struct error *choose_profile(const struct options *options, const struct profile_kind **kind)
{
    *kind = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(KINDS); i++)
        if (g_strcmp0(options->profile, KINDS[i]->name) == 0)
            *kind = KINDS[i];
    if (*kind || !options->profile)
        return NULL;
    return error_usage("--profile takes triggers, pauses, allocations, live or retained, not '%s'.",
                       options->profile);
}

const char *profile_mark(const struct source *source, const struct profile_kind *kind)
{
    if (kind == &PAUSES_PROFILE && row_integer(source->overview, "times_are_lower_bounds"))
        return LOWER_BOUND_MARK;
    return kind->origin == FROM_SAMPLES && row_integer(source->overview, "samples_are_estimates")
               ? ESTIMATE_MARK
               : "";
}

static struct error *add_heap(struct source *source, struct report *report, struct profile *profile)
{
    struct heap *heap = NULL;
    source->parts |= RETAINED_PARTS;
    TRY(heap_source_graph(source, &heap));
    TRY(profile_add_heap(profile, heap));
    if (profile->has_marks)
        note_uncertain(report);
    return NULL;
}

/* The source must have the data that the kind needs. Adds notes and warnings to the report. */
static struct error *build_profile(struct source *source, const struct invocation *invocation,
                                   const struct profile_kind *kind, struct profile **profile)
{
    struct report *report = invocation->report;
    *profile = profile_create(kind);
    if (kind->origin == FROM_HEAP)
        return add_heap(source, report, *profile);
    TRY(profile_add_stacks(*profile, source->database));
    if ((*profile)->has_marks)
        note_inexact_sites(report);
    if (report->style.has_several_processes)
        report_note(report, "The processes' stacks are added up; --process PID takes one.");
    if (kind->origin == FROM_SAMPLES)
        return note_sampling(source, report);
    if ((*profile)->total == 0 && filters_events(invocation->options))
        report_note(report, "No event matches the filters.");
    return filters_events(invocation->options)
               ? note_lost_events(source, report, "With a filter, the figures cover")
               : NULL;
}

static struct error *require_origin(struct source *source, const struct invocation *invocation,
                                    const struct profile_kind *kind)
{
    if (kind->origin == FROM_TOTALS)
        return require_history(source, invocation);
    if (filters_events(invocation->options))
        return error_usage("--since, --until and --longer-than do not apply to %s.", kind->meaning);
    if (kind->origin == FROM_SAMPLES)
        return require_samples(source, invocation, kind == &LIVE_PROFILE);
    return heap_source_choose(source, LARGEST_HEAP, invocation->report);
}

/* Without --profile, the profile is of pauses if there is a history, or else of retained memory. */
static struct error *read_profile(const struct export_job *job, struct profile **profile)
{
    struct source *source = job->source;
    const struct profile_kind *kind = NULL;
    TRY(choose_profile(job->invocation->options, &kind));
    struct needs needs = {HISTORY_REQUIRED, .parts_without_history = kind ? 0 : RETAINED_PARTS};
    if (kind == &RETAINED_PROFILE)
        needs = (struct needs){.parts = RETAINED_PARTS};
    TRY(kind == &LIVE_PROFILE ? live_sites_load(source, job->invocation->report, false)
                              : source_load(source, needs));
    TRY(source_apply_scope(source, job->invocation, "heap"));
    TRY(heap_tables_hide_data(source->database));
    kind = kind ?: has_history(source) ? &PAUSES_PROFILE : &RETAINED_PROFILE;
    TRY(require_origin(source, job->invocation, kind));
    TRY(build_profile(source, job->invocation, kind, profile));

    json_object_update_new(job->contents,
                           json_pack("{ss ss sI}", "profile", kind->name, "unit", kind->unit,
                                     "total", (json_int_t)(*profile)->total));
    formatter *format = kind == &PAUSES_PROFILE     ? format_duration
                        : kind == &TRIGGERS_PROFILE ? format_plain
                                                    : format_size;
    g_string_append_printf(job->summary, "%s, %s", kind->meaning, profile_mark(source, kind));
    format(job->summary, job->contents, "total");
    g_string_append(job->summary, " in all");
    return NULL;
}

/* The warnings and notes go into the file, since it may be passed to someone else. */
static json_t *comments_of(const struct report *report)
{
    json_t *comments = json_copy(report->warnings);
    json_array_extend(comments, report->notes);
    return comments;
}

struct error *export_folded(const struct export_job *job)
{
    CLEANUP(profile) struct profile *profile = NULL;
    TRY(read_profile(job, &profile));
    folded_write(job->file, profile);
    return NULL;
}

struct error *export_pprof(const struct export_job *job)
{
    CLEANUP(profile) struct profile *profile = NULL;
    TRY(read_profile(job, &profile));
    g_autoptr(json_t) comments = comments_of(job->invocation->report);
    g_autoptr(json_t) overview = json_copy(job->source->overview);
    if (filters_events(job->invocation->options)) { /* pprof divides by the duration */
        g_autoptr(json_t) window = NULL;
        TRY(rows_query_one(job->source->database, sql_profile_window, NO_VALUES, &window));
        json_object_update(overview, window);
    }
    pprof_write(job->file, profile, overview, comments);
    return NULL;
}

struct error *export_trace(const struct export_job *job)
{
    struct source *source = job->source;
    struct report *report = job->invocation->report;
    TRY(source_load(source, (struct needs){.history = HISTORY_REQUIRED}));
    TRY(source_apply_scope(source, job->invocation, NULL));
    TRY(require_history(source, job->invocation));
    TRY(note_lost_events(source, report, "The trace covers"));
    g_autoptr(json_t) comments = comments_of(report);
    TRY(trace_write(job->file, source->database, source->overview, comments));

    g_autoptr(json_t) counts = NULL;
    TRY(rows_query_one(source->database, sql_trace_counts, NO_VALUES, &counts));
    json_object_update(job->contents, counts);
    int64_t collections = row_integer(counts, "collections");
    int64_t pauses = row_integer(counts, "pauses");
    g_string_append_printf(job->summary, "a trace of %ld collection%s and %ld pause%s", collections,
                           plural(collections), pauses, plural(pauses));
    return NULL;
}
