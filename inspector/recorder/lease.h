/* Limits the sampling that `gcwhy record -p --allocations` starts. gcwhy keeps moving a deadline in
 * the control page forward, so the sampling ends by itself however gcwhy ends. The samples that
 * were taken are still followed afterwards. Sampling from the program's start has no lease. */
#pragma once

#include "inspector/recorder/base/atomics.h"
#include "inspector/recorder/control.h"

#include <stdbool.h>

extern bool lease_is_over;

/* Allows no sample until lease_start. */
void lease_prepare(struct control_sampling *sampling);
void lease_start(void);

/* Tells a later gcwhy that the process cannot be sampled any more. `reason` is a clause. */
void lease_refuse(const char *reason);

/* Whether this process samples under a lease, or did so earlier. */
bool lease_exists(void);

/* Call before taking a sample. The first call after the deadline ends the lease. */
bool lease_allows_sample(void);

/* Reads no clock, so it is cheap enough for each allocation. */
static inline bool lease_has_ended(void)
{
    return LOAD(lease_is_over);
}
