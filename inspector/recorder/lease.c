#include "inspector/recorder/lease.h"

#include "inspector/recorder/base/clock.h"
#include "inspector/recorder/ring/writer.h"

#include <string.h>

bool lease_is_over;
static struct control_sampling *leased;

void lease_prepare(struct control_sampling *sampling)
{
    STORE(lease_is_over, true);
    leased = sampling;
}

void lease_start(void)
{
    STORE(lease_is_over, false);
}

void lease_refuse(const char *reason)
{
    if (!leased)
        return;
    COPY_TEXT(leased->refusal, reason);
    STORE(leased->state, SAMPLING_REFUSED);
}

bool lease_exists(void)
{
    return leased;
}

/* A deadline that is too far away comes from the clock of another time namespace. */
static bool is_before_deadline(void)
{
    for (size_t i = 0; i < MAX_LEASES; i++) {
        int64_t deadline_ns = LOAD(leased->deadlines_ns[i]);
        int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
        if (now_ns < deadline_ns && deadline_ns - now_ns <= SAMPLING_LEASE_NS)
            return true;
    }
    return false;
}

bool lease_allows_sample(void)
{
    if (!leased || (!lease_has_ended() && is_before_deadline()))
        return true;
    if (!__atomic_exchange_n(&lease_is_over, true, __ATOMIC_ACQ_REL)) {
        ring_stop_sampling(RING_LEASE_ENDED);
        STORE(leased->state, SAMPLING_PREPARED);
    }
    return false;
}
