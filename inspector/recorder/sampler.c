#include "inspector/recorder/sampler.h"

#include "inspector/recorder/base/clock.h"

#include <math.h>

THREAD_LOCAL struct sampler sampler_state;

/* Never returns 0. */
static uint64_t next_random(void)
{
    sampler_state.random += 0x9e3779b97f4a7c15;
    return ring_mix(ring_mix(0, sampler_state.random), 0) | 1;
}

/* -ln(bits / 2^64), to six digits. The recorder has no libm. */
static double negative_log(uint64_t bits)
{
    enum { LAST_POWER = 11 };
    int halvings = __builtin_clzll(bits);
    double fraction = (double)(bits << halvings) * 0x1p-64; /* from 1/2 to 1 */
    /* -ln(fraction) = 2 atanh(ratio), whose series is short for a ratio of 1/3 at most. */
    double ratio = (1 - fraction) / (1 + fraction);
    double series = 0;
    for (int power = LAST_POWER; power > 0; power -= 2)
        series = series * ratio * ratio + 1.0 / power;
    return halvings * M_LN2 + 2 * ratio * series;
}

static double next_gap(int64_t interval)
{
    double place = (double)(next_random() >> 11) * 0x1p-53 * (double)interval;
    double gap = sampler_state.rest_of_interval + place;
    sampler_state.rest_of_interval = (double)interval - place;
    return gap;
}

static void seed_once(int64_t interval)
{
    if (sampler_state.interval == interval)
        return;
    sampler_state.interval = interval;
    sampler_state.rest_of_interval = 0;
    sampler_state.random +=
        ring_mix((uint64_t)clock_ns(CLOCK_MONOTONIC), (uint64_t)host_thread_id());
    sampler_state.bytes_to_point = next_gap(interval);
}

int64_t sampler_weigh_slowly(int64_t size, int64_t interval)
{
    if (size >= interval)
        return size;
    seed_once(interval);
    int64_t weight = 0;
    sampler_state.bytes_to_point -= (double)size;
    while (sampler_state.bytes_to_point < 0) {
        weight += interval;
        sampler_state.bytes_to_point += next_gap(interval);
    }
    return weight;
}

uint64_t sampler_skip(int64_t unit, int64_t interval)
{
    static const double longest = 0x1p60;
    if (unit >= interval)
        return 0;
    seed_once(interval);
    /* The geometric distribution: an exponential one with the rate -ln(1 - p), rounded down. */
    double rate = negative_log(UINT64_MAX - UINT64_MAX / (uint64_t)interval * (uint64_t)unit);
    double draw = negative_log(next_random());
    return (uint64_t)(draw < rate * longest ? draw / rate : longest);
}

void sampler_restart(void)
{
    sampler_state = (struct sampler){0};
}
