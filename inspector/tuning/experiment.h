/* Compares GC settings by running a program with each of them in turn. The first rounds choose the
 * best candidate. Since the best of several is often just the luckiest, new rounds then have to
 * confirm it. */
#pragma once

#include "inspector/cli/command.h"
#include "inspector/tuning/statistics.h"
#include "inspector/tuning/trial.h"

enum { MAX_ROUNDS = 24 };
enum measure { MEASURE_CPU, MEASURE_WALL, MEASURE_PEAK, MEASURES };

struct candidate {
    json_t *environment; /* the variables that it adds; empty for the present settings */
    const char *dropped; /* why it left the experiment, or NULL */
    size_t runs;
    double values[MEASURES][MAX_ROUNDS];
};

struct experiment {
    char *const *command;
    int64_t start_us;
    struct trial_limits limits;
    struct trial first;      /* a run with the present settings, which also warms the caches */
    double collector_share;  /* of the program's time, in the recording */
    GPtrArray *candidates;   /* of struct candidate; the first has the present settings */
    GPtrArray *confirmation; /* the present settings and the best candidate, or empty */
    bool has_gain, was_cut_short;
};

struct error *experiment_run(const struct invocation *invocation, struct experiment *experiment);
void experiment_clear(struct experiment *experiment);

struct estimate candidate_change(const struct candidate *present, const struct candidate *candidate,
                                 enum measure measure);

/* In candidates.c. Records the program once, and returns an array of environments to try, those
 * that need more memory first. It is empty if the collector takes too little time to gain any. */
struct error *candidates_derive(const struct invocation *invocation, struct experiment *experiment,
                                json_t **environments);

static const double LEAST_GAIN = 0.03; /* a smaller change of CPU time is not worth a setting */
