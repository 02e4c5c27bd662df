#include "inspector/tuning/experiment.h"

#include "core_reader/base/intern.h"
#include "core_reader/base/progress.h"
#include "inspector/process/launch.h"

#include <sys/wait.h>

enum {
    FEWEST_CHOOSING_ROUNDS = 2,
    FEWEST_CONFIRMING_ROUNDS = 3,
    /* The first run, the recording, and those rounds for one candidate. */
    FEWEST_RUNS = 2 + 2 * (FEWEST_CHOOSING_ROUNDS + FEWEST_CONFIRMING_ROUNDS),
    /* The confirmation is judged after this many rounds, then after twice as many, and so on. Each
     * further look would be another chance to take noise for a gain. */
    FIRST_LOOK = 6,
};

static const int64_t DEFAULT_TIME_NS = 10 * NS_PER_MINUTE;
static const int64_t CHOOSING_TIME_NS = 10 * NS_PER_SECOND; /* short programs get more rounds */
static const double SAME_GAIN = 0.02, PROVEN_GAIN = 0.01;

static void candidate_destroy(void *candidate)
{
    json_decref(((struct candidate *)candidate)->environment);
    g_free(candidate);
}

static void add_candidate(GPtrArray *candidates, const json_t *environment)
{
    struct candidate *candidate = g_new0(struct candidate, 1);
    candidate->environment = environment ? json_deep_copy(environment) : json_object();
    g_ptr_array_add(candidates, candidate);
}

void experiment_clear(struct experiment *experiment)
{
    g_clear_pointer(&experiment->candidates, g_ptr_array_unref);
    g_clear_pointer(&experiment->confirmation, g_ptr_array_unref);
}

struct estimate candidate_change(const struct candidate *present, const struct candidate *candidate,
                                 enum measure measure)
{
    return estimate_change(present->values[measure], candidate->values[measure],
                           MIN(present->runs, candidate->runs));
}

static int64_t runs_that_fit(const struct experiment *experiment)
{
    return (experiment->limits.deadline_us - g_get_monotonic_time()) * NS_PER_US /
           experiment->first.wall_ns;
}

static struct error *run_first(const struct options *options, struct experiment *experiment,
                               int64_t time_ns)
{
    const char *program = experiment->command[0];
    struct trial *first = &experiment->first;
    struct trial_limits limits = {experiment->start_us + time_ns / FEWEST_RUNS / NS_PER_US,
                                  options->max_memory};
    TRY(trial_run(experiment->command, NULL, limits, first));
    if (first->outcome == TRIAL_OUT_OF_TIME)
        return error_advise(
            error_new("%s was still running after %s, and tune needs at least %d runs.", program,
                      duration_text(time_ns / FEWEST_RUNS), FEWEST_RUNS),
            "Give a shorter job that ends by itself, or a longer --max-time.");
    if (first->outcome == TRIAL_OUT_OF_MEMORY)
        return error_advise(error_new("%s takes more than %s with its present settings.", program,
                                      size_text(options->max_memory)),
                            "tune trades memory for speed, so give a larger --max-memory.");
    if (WIFSIGNALED(first->wait_status))
        return error_advise(error_new("%s ended with %s.", program, trial_ending(first)),
                            "Run it by itself to see its output.");
    experiment->limits.max_memory = options->max_memory ?: 2 * first->peak_size;
    return NULL;
}

static struct error *run_candidate(struct experiment *experiment, struct candidate *candidate)
{
    g_auto(GStrv) environment = g_get_environ();
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(candidate->environment, name, value) environment =
        g_environ_setenv(environment, name, json_string_value(value), true);
    bool is_present = json_object_size(candidate->environment) == 0;
    struct trial_limits limits = {experiment->limits.deadline_us,
                                  is_present ? 0 : experiment->limits.max_memory};
    struct trial trial;
    TRY(trial_run(experiment->command, environment, limits, &trial));
    if (trial.outcome == TRIAL_OUT_OF_TIME) {
        experiment->was_cut_short = true;
    } else if (trial.outcome == TRIAL_OUT_OF_MEMORY) {
        candidate->dropped = intern_printf("it took more than %s", size_text(limits.max_memory));
    } else if (trial.wait_status != experiment->first.wait_status && is_present) {
        return error_advise(error_new("%s ended first with %s, and then with %s.",
                                      experiment->command[0], trial_ending(&experiment->first),
                                      trial_ending(&trial)),
                            "tune needs a job that does the same work each time.");
    } else if (trial.wait_status != experiment->first.wait_status) {
        candidate->dropped = intern_printf("the program ended with %s", trial_ending(&trial));
    } else {
        candidate->values[MEASURE_CPU][candidate->runs] = (double)trial.cpu_ns;
        candidate->values[MEASURE_WALL][candidate->runs] = (double)trial.wall_ns;
        candidate->values[MEASURE_PEAK][candidate->runs++] = (double)trial.peak_size;
    }
    return NULL;
}

/* Each round starts with the next candidate, so that none always runs first. */
static struct error *run_round(struct experiment *experiment, GPtrArray *candidates, size_t round,
                               size_t rounds, const char *task)
{
    for (size_t i = 0; i < candidates->len && !experiment->was_cut_short; i++) {
        struct candidate *candidate = candidates->pdata[(round + i) % candidates->len];
        TRY(progress_report(task, round * candidates->len + i, rounds * candidates->len));
        if (!candidate->dropped)
            TRY(run_candidate(experiment, candidate));
    }
    return NULL;
}

/* Half of the time is kept for the confirmation. Candidates that do not fit are left out. */
static size_t plan_rounds(const struct experiment *experiment)
{
    GPtrArray *candidates = experiment->candidates;
    int64_t runs = runs_that_fit(experiment) / 2;
    while (candidates->len > 2 && runs < FEWEST_CHOOSING_ROUNDS * (int64_t)candidates->len)
        g_ptr_array_remove_index(candidates, candidates->len - 1);
    int64_t wanted = CLAMP(CHOOSING_TIME_NS / experiment->first.wall_ns / candidates->len, 4, 10);
    return (size_t)MAX(MIN(wanted, runs / candidates->len), FEWEST_CHOOSING_ROUNDS);
}

/* Of candidates that gain about the same, the last takes the least memory. NULL if none gains. */
static const struct candidate *choose_best(const GPtrArray *candidates)
{
    const struct candidate *best = NULL;
    double lowest = -LEAST_GAIN / 2;
    for (size_t i = 1; i < candidates->len; i++) {
        const struct candidate *each = candidates->pdata[i];
        double change = candidate_change(candidates->pdata[0], each, MEASURE_CPU).mean;
        if (each->dropped || change > lowest + (best ? SAME_GAIN : 0))
            continue;
        best = each;
        lowest = MIN(lowest, change);
    }
    return best;
}

/* Sets has_gain, and returns whether more rounds are needless. */
static bool judge(struct experiment *experiment)
{
    const struct candidate *present = experiment->confirmation->pdata[0];
    const struct candidate *best = experiment->confirmation->pdata[1];
    struct estimate cpu = candidate_change(present, best, MEASURE_CPU);
    struct estimate wall = candidate_change(present, best, MEASURE_WALL);
    experiment->has_gain = !best->dropped && best->runs >= FEWEST_CONFIRMING_ROUNDS &&
                           cpu.mean <= -LEAST_GAIN && cpu.mean + cpu.margin < -PROVEN_GAIN &&
                           wall.mean - wall.margin < 0;
    return experiment->has_gain || cpu.mean - cpu.margin > -LEAST_GAIN;
}

static struct error *confirm(struct experiment *experiment, const struct candidate *best)
{
    GPtrArray *pair = experiment->confirmation;
    add_candidate(pair, NULL);
    add_candidate(pair, best->environment);
    progress_note("Measuring the best candidate again, in %d to %d new rounds.", FIRST_LOOK,
                  MAX_ROUNDS);
    for (size_t round = 0, look = FIRST_LOOK; round < MAX_ROUNDS; round++) {
        TRY(run_round(experiment, pair, round, look, "Confirming the best candidate"));
        if (experiment->was_cut_short || ((struct candidate *)pair->pdata[1])->dropped ||
            (round + 1 == look && judge(experiment)))
            break;
        look *= round + 1 == look ? 2 : 1;
    }
    judge(experiment);
    return NULL;
}

static struct error *compare(struct experiment *experiment)
{
    GPtrArray *candidates = experiment->candidates;
    size_t rounds = candidates->len > 1 ? plan_rounds(experiment) : FEWEST_CONFIRMING_ROUNDS;
    if (candidates->len > 1)
        progress_note(
            "Trying %u candidate%s beside the present settings, in %zu rounds. That takes about "
            "%s.",
            candidates->len - 1, plural(candidates->len - 1), rounds,
            duration_text((int64_t)(rounds * candidates->len) * experiment->first.wall_ns));
    for (size_t round = 0; round < rounds; round++)
        TRY(run_round(experiment, candidates, round, rounds, "Trying the candidates"));
    const struct candidate *best = choose_best(candidates);
    return best && !experiment->was_cut_short ? confirm(experiment, best) : NULL;
}

struct error *experiment_run(const struct invocation *invocation, struct experiment *experiment)
{
    const struct options *options = invocation->options;
    int64_t time_ns = options->max_time_ns ?: DEFAULT_TIME_NS;
    *experiment =
        (struct experiment){.command = (char *const *)options->operands->pdata,
                            .start_us = g_get_monotonic_time(),
                            .candidates = g_ptr_array_new_with_free_func(candidate_destroy),
                            .confirmation = g_ptr_array_new_with_free_func(candidate_destroy)};
    experiment->limits.deadline_us = experiment->start_us + time_ns / NS_PER_US;
    TRY(launch_check(experiment->command[0]));
    progress_note(
        "tune runs %s up to 100 times, for at most %s, and discards its output. Whatever else "
        "the program does happens each time. Ctrl-C stops it.",
        experiment->command[0], duration_text(time_ns));
    TRY(run_first(options, experiment, time_ns));
    g_autoptr(json_t) environments = NULL;
    TRY(candidates_derive(invocation, experiment, &environments));
    add_candidate(experiment->candidates, NULL);
    for (size_t i = 0; i < json_array_size(environments); i++)
        add_candidate(experiment->candidates, json_array_get(environments, i));
    return compare(experiment);
}
