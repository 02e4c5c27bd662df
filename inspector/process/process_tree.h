/* A running process and its descendants, each of which gets the recorder if it has a runtime.
 * A forked child inherits it. But nothing tells of an exec, so those are found by looking. */
#pragma once

#include "inspector/process/attach.h"
#include "inspector/process/recording.h"

struct process_tree;

/* Fails if the first process cannot be recorded. What concerns the others goes to the warnings. All
 * that is given is borrowed. */
struct error *process_tree_create(const struct recording_options *options, struct drain *drain,
                                  struct listener *listener, GPtrArray *warnings,
                                  struct process_tree **process_tree);

/* Whether it has started programs that were not recorded, which may have had no runtime. */
bool process_tree_has_unrecorded(const struct process_tree *process_tree);

/* Also takes our address out of their recorders. */
void process_tree_destroy(struct process_tree *process_tree);

/* Looks for new programs, if that is due. Returns the milliseconds until it is again, or -1 once
 * the first process and all that were recorded have ended. */
int process_tree_poll(struct process_tree *process_tree);
