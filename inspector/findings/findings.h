/* Runs the rules of `explain` on a source, for the command and for the HTML page. The rules that
 * are about one runtime are in its folder, behind struct advisor. */
#pragma once

#include "inspector/reports/activity.h"

/* The snapshot parts that the rules read. */
#define FINDINGS_PARTS                                                                             \
    (SNAPSHOT_COUNTERS | SNAPSHOT_STACKS | SNAPSHOT_HEAP | SNAPSHOT_HOLDERS | SNAPSHOT_PATHS |     \
     SNAPSHOT_ALLOCATIONS)

/* Applies the scope, warns of what the source lacks, and chooses its largest heap if it has any.
 * For the HTML page, it also hides the program's data. */
struct error *findings_prepare(struct source *source, const struct invocation *invocation);

/* *explanation has these keys:
 *   summary   sentences that give the main figures
 *   findings  rows with rule, cost, diagnosis, evidence, next_step, command and setting
 *   verdict   a sentence if there is no finding, and else null */
struct error *findings_explain(struct source *source, const struct invocation *invocation,
                               json_t **explanation);

/* The rest is for the files of this folder. `findings` holds struct finding. */

/* In time_rules.c. Call it last, since it says what the other findings leave unexplained. */
void add_time_findings(const struct gc_activity *activity, GPtrArray *findings);

/* In holder_rule.c. *explained_size is the memory that these findings account for. */
struct error *add_holder_findings(struct source *source, const struct invocation *invocation,
                                  const struct gc_activity *activity, GPtrArray *findings,
                                  int64_t *explained_size);

/* In memory_rules.c. */
struct error *add_part_findings(const struct source *source, const struct gc_activity *activity,
                                int64_t explained_size, GPtrArray *findings);
finding_rule find_resident_growth;

static inline void findings_add(GPtrArray *findings, struct finding *finding_or_null)
{
    if (finding_or_null)
        g_ptr_array_add(findings, finding_or_null);
}
