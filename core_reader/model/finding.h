/* A finding is one conclusion of `explain`: a diagnosis, its evidence, and the next step. A rule
 * makes a finding from a gc_activity. Each runtime has an advisor with its own rules and settings.
 */
#pragma once

#include "core_reader/base/error.h"
#include "core_reader/base/intern.h"
#include "core_reader/base/json.h"
#include "core_reader/model/activity.h"

/* The strings are static or interned. All but `rule`, `command` and `arguments` are sentences. */
struct finding {
    const char *rule; /* a public name, for programs that read the JSON */
    double cost;      /* the share of the program's time or memory, by which findings are ranked */
    const char *diagnosis;
    GPtrArray *evidence;
    const char *next_step;
    const char *command, *arguments; /* a report that shows more; each may be NULL */
    json_t *environment;             /* maps variables to values that have not been tried */
    int64_t pause_ns;                /* the pauses that the finding accounts for */
};

struct finding *finding_create(const char *rule, double cost, const char *diagnosis, ...)
    G_GNUC_PRINTF(3, 4) RETURNS_NONNULL;
void finding_destroy(struct finding *finding);
void finding_add_evidence(struct finding *finding, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Sets a variable in such a map. */
void environment_set(json_t *environment, const char *name, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* Returns NULL if the rule does not apply. */
typedef struct finding *finding_rule(const struct gc_activity *activity);

/* The parts of rules that several runtimes share. The runtime adds the next step to the result. */

/* Makes a finding about some pauses. `subject` ends before "take 23% of the program's time". */
struct finding *finding_of_pauses(const char *rule, const struct gc_activity *activity,
                                  const struct gc_work *work, const char *subject) RETURNS_NONNULL;

/* NULL unless collections with the cause `external` are costly. `cause` is what starts them. */
struct finding *finding_of_external(const struct gc_activity *activity, const char *cause);

/* NULL unless there is much more garbage than `allowed`. `cause` ends the diagnosis. */
struct finding *finding_of_garbage(const struct gc_activity *activity, int64_t garbage_size,
                                   double allowed, const char *cause);

/* Whether the collections were costly while the heap grew at the program's start. */
bool is_costly_startup(const struct gc_activity *activity);

/* NULL unless they were. */
struct finding *finding_of_startup(const struct gc_activity *activity);

/* What a runtime's counters say of the whole life of a process. -1 where they do not tell. */
struct counted_totals {
    int64_t minor, major, compactions;
    int64_t allocated_bytes, promoted_bytes;
};

/* Adds settings that should save time, at the price of about `spare` more bytes of memory. */
typedef void proposal(const struct gc_activity *activity, int64_t spare, json_t *environment);

struct advisor {
    finding_rule *const *rules; /* ends with NULL */

    /* The next step for a holder whose very name shows a leak, or else NULL. May be NULL. */
    const char *(*advise_on_holder)(const char *name);

    proposal *propose;
    proposal *propose_otherwise; /* other settings, for `tune` to try as well; may be NULL */

    struct counted_totals (*count)(const struct gc_activity *activity);
};
