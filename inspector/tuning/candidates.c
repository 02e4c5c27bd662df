/* Records the program once, and asks its runtime's advisor for settings to try. */
#include "core_reader/base/directory.h"
#include "inspector/process/installation.h"
#include "inspector/reports/activity.h"
#include "inspector/tuning/experiment.h"

/* The parts of the spare memory that the candidates are given. The advisors' estimates are rough.
 */
static const double MEMORY_SHARES[] = {0.9, 0.5, 0.2, 0};
static const int64_t LEAST_PAUSE_NS = 20 * NS_PER_MS;

static struct error *record(const struct options *options, const struct experiment *experiment,
                            const char *path)
{
    g_autofree char *gcwhy = NULL;
    TRY(installation_find("bin/gcwhy", &gcwhy));
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, gcwhy, "record", "-o", path, NULL);
    if (options->recorder.runtime)
        g_strv_builder_add_many(builder, "--runtime", options->recorder.runtime, NULL);
    g_strv_builder_add(builder, "--");
    g_strv_builder_addv(builder, (const char **)experiment->command);
    g_auto(GStrv) command = g_strv_builder_end(builder);
    struct trial trial;
    TRY(trial_run(command, NULL, (struct trial_limits){experiment->limits.deadline_us}, &trial));
    if (trial.outcome == TRIAL_ENDED && g_file_test(path, G_FILE_TEST_EXISTS))
        return NULL;
    return error_advise(error_new("%s could not be recorded, so there are no settings to try.",
                                  experiment->command[0]),
                        "Run `gcwhy record --` with the same command, which says why.");
}

static struct error *read_activity(const char *path, struct console *console,
                                   struct gc_activity *activity)
{
    struct options options = {.path = path, .scope = SCOPE_EVERYTHING};
    CLEANUP(report) struct report *unseen = report_create(console, RENDER_DATA);
    struct invocation invocation = {&options, unseen};
    CLEANUP(source) struct source *source = NULL;
    TRY(source_open(&invocation, (struct needs){0}, &source));
    TRY(source_apply_scope(source, &invocation, "counters"));
    TRY(activity_read(source, &invocation, activity));
    if (!activity_advisor(activity))
        return error_advise(error_new("the command runs programs with several runtimes."),
                            "Choose the one to tune with --runtime NAME.");
    return NULL;
}

static struct error *observe(const struct invocation *invocation,
                             const struct experiment *experiment, struct gc_activity *activity)
{
    g_autoptr(GError) failure = NULL;
    g_autofree char *directory = g_dir_make_tmp("gcwhy-tune-XXXXXX", &failure);
    if (!directory)
        return error_advise(error_new("%s.", failure->message),
                            "Set TMPDIR to a writable directory.");
    g_autofree char *path = g_build_filename(directory, "tune.db", NULL);
    struct error *error = record(invocation->options, experiment, path)
                              ?: read_activity(path, invocation->report->console, activity);
    directory_remove(directory);
    return error;
}

static void add_if_new(json_t *environments, proposal *propose, const struct gc_activity *activity,
                       double spare)
{
    g_autoptr(json_t) environment = json_object();
    propose(activity, (int64_t)spare, environment);
    bool is_new = json_object_size(environment) > 0;
    for (size_t i = 0; i < json_array_size(environments); i++)
        is_new &= !json_equal(environment, json_array_get(environments, i));
    if (is_new)
        json_array_append(environments, environment);
}

struct error *candidates_derive(const struct invocation *invocation, struct experiment *experiment,
                                json_t **environments)
{
    struct gc_activity activity = {0};
    TRY(observe(invocation, experiment, &activity));
    g_auto(GStrv) inherited = g_get_environ();
    activity.environment = inherited;
    experiment->collector_share = activity.time_share;
    *environments = json_array();
    if (activity.time_share < LEAST_GAIN ||
        (activity.pause_cpu_ns ?: activity.all.pause_ns) < LEAST_PAUSE_NS)
        return NULL;
    double spare = (double)(experiment->limits.max_memory - experiment->first.peak_size);
    const struct advisor *advisor = activity_advisor(&activity);
    for (size_t i = 0; i < G_N_ELEMENTS(MEMORY_SHARES); i++)
        add_if_new(*environments, advisor->propose, &activity, MEMORY_SHARES[i] * spare);
    if (advisor->propose_otherwise)
        add_if_new(*environments, advisor->propose_otherwise, &activity, MEMORY_SHARES[0] * spare);
    return NULL;
}
