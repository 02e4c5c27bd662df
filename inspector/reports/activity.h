/* Sums a source up as a gc_activity, which the rules of `explain` and `tune` read. */
#pragma once

#include "core_reader/model/finding.h"
#include "inspector/reports/sections.h"

/* Call this after source_apply_scope, and after heap_source_choose if the source has a heap. */
struct error *activity_read(const struct source *source, const struct invocation *invocation,
                            struct gc_activity *activity);

/* Reads only the counters and settings of one snapshot. */
struct error *activity_read_figures(const struct source *source, int64_t snapshot_id,
                                    struct gc_activity *activity);

/* NULL if the runtime is unknown, or if the processes have different ones. */
const struct advisor *activity_advisor(const struct gc_activity *activity);
