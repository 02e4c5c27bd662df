/* For `record -p`: attaches to a running process and to each descendant that has a runtime. A
 * forked child inherits the recorder. Nothing reports an exec, so new programs are found by polling
 * /proc. */
#pragma once

#include "inspector/process/attach.h"
#include "inspector/process/leases.h"
#include "inspector/process/recording.h"

struct process_tree;

/* Fails if the first process cannot be recorded; a descendant that cannot gives a warning. All
 * arguments are borrowed. */
struct error *process_tree_create(const struct recording_options *options, struct drain *drain,
                                  struct listener *listener, struct leases *leases,
                                  GPtrArray *warnings, struct process_tree **tree);

/* Whether programs started during the recording and were not recorded. They may lack a runtime. */
bool process_tree_has_unrecorded(const struct process_tree *tree);

/* Also tells the recorders to stop reporting to this gcwhy. */
void process_tree_destroy(struct process_tree *tree);

/* Looks for new programs, if that is due. Returns the milliseconds until the next call, or -1 once
 * the first process and all that were recorded have ended. */
int process_tree_poll(struct process_tree *tree);
