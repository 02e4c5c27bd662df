/* Times pauses inside the program. Reading the thread's CPU clock is a system call that can cost
 * more than a short pause, so a short pause's CPU time is taken to be its duration. After a long
 * pause, the next pause of that phase reads the clock at both ends. Any other long pause starts
 * from an earlier reading and is capped by its duration, which overstates the CPU time by at most
 * MAX_READING_AGE_NS, and only if the thread was descheduled. */
#include "inspector/recorder/base/clock.h"
#include "inspector/recorder/tracking/host.h"

enum { SHORT_PAUSE_NS = 50000, MAX_READING_AGE_NS = 2000000 };

static void read_cpu(struct pause_clock *clock, int64_t now_ns)
{
    clock->cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    clock->cpu_read_ns = now_ns;
}

void host_start_clock(struct pause_clock *clock, enum ring_phase expected)
{
    clock->start_ns = clock_ns(CLOCK_MONOTONIC);
    clock->expected = expected;
    if (clock->always_reads_cpu || clock->was_long[expected] ||
        clock->start_ns - clock->cpu_read_ns > MAX_READING_AGE_NS)
        read_cpu(clock, clock->start_ns);
}

void host_suspend_clock(struct pause_clock *clock)
{
    clock->suspended_ns = clock_ns(CLOCK_MONOTONIC);
}

void host_resume_clock(struct pause_clock *clock)
{
    int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    int64_t skipped_ns = now_ns - clock->suspended_ns;
    int64_t so_far_ns = clock->suspended_ns - clock->start_ns;
    clock->start_ns += skipped_ns;
    if (skipped_ns < SHORT_PAUSE_NS) {
        clock->cpu_ns += skipped_ns;
        return;
    }
    /* The thread may have been descheduled meanwhile, so its CPU time is counted anew from here. */
    int64_t before_ns = clock->cpu_ns;
    read_cpu(clock, now_ns);
    clock->cpu_ns = clock->cpu_ns - so_far_ns > before_ns ? clock->cpu_ns - so_far_ns : before_ns;
}

struct pause_times host_stop_clock(struct pause_clock *clock)
{
    int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    int64_t duration_ns = now_ns - clock->start_ns;
    struct pause_times times = {clock->start_ns, duration_ns, duration_ns};
    clock->was_long[clock->expected] = duration_ns >= SHORT_PAUSE_NS;
    if (duration_ns >= SHORT_PAUSE_NS) {
        int64_t before_ns = clock->cpu_ns;
        read_cpu(clock, now_ns);
        if (clock->cpu_ns - before_ns < duration_ns)
            times.cpu_ns = clock->cpu_ns - before_ns;
    }
    return times;
}
