/* Analyses a copied heap and adds it to the database, in a child process. Meanwhile we can go on
 * draining rings and passing on signals, and afterwards all of that memory is free again. */
#pragma once

#include "core_reader/model/history.h"

struct snapshot_job;

/* Makes the OOM killer choose this process before the user's program. */
void offer_self_to_oom_killer(void);

/* The caller must have closed its connection to the database, and may close the program at once.
 * The job takes the stacks of sampled objects from its own copy of `reader`. */
struct error *snapshot_job_start(struct program *captured, struct history_reader *reader,
                                 const char *path, int64_t process_id, struct snapshot_job **job);

/* Once this is true, the job is freed and *error is what went wrong, or NULL. */
bool snapshot_job_has_ended(struct snapshot_job *job, struct error **error);
