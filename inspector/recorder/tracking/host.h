/* The code under tracking/ turns a garbage collector's events into collections and pauses in the
 * ring. It is compiled twice, once for each of its two hosts:
 *   - the recorder library (inspector/recorder/), which runs inside the recorded program;
 *   - the breakpoint recorder (inspector/debugger/), which runs in GDB and reads an inferior.
 * A host defines what this header declares, and what each runtime's host.h declares. It also keeps
 * a zeroed state struct for each of the program's threads, and passes that to the tracking code. */
#pragma once

#include "inspector/recorder/ring/writer.h"

#include <string.h>

/* Whether recording began while the program was already running. */
extern bool host_is_late;

/* Opens a ring in a forked child that has none yet. True only for the caller that opened it. */
bool host_open_ring(void);

/* Tells the user that the program cannot be recorded. `reason` has no full stop. */
void host_refuse(const char *reason);

/* A symbol's address in the program, or NULL. Read it with host_read_word. */
void *host_symbol(const char *name);

/* The kernel's id of the thread that has the event. */
int32_t host_thread_id(void);

/* Times one thread's pauses. */
struct pause_clock {
    int64_t start_ns;
    bool always_reads_cpu; /* for a runtime whose pauses are so few that the cost does not matter */

    /* For the library. */
    int64_t cpu_ns, cpu_read_ns; /* the last reading of the thread's CPU clock, and its time */
    int64_t suspended_ns;
    bool was_long[RING_PHASES];
    enum ring_phase expected;

    /* For the debugger: how long it had kept the program stopped when the pause began. */
    int64_t stopped_ns;
};

void host_start_clock(struct pause_clock *clock, enum ring_phase expected);
struct pause_times host_stop_clock(struct pause_clock *clock);

/* The recorder's own work between these two calls is left out of a pause, by moving its start. */
void host_suspend_clock(struct pause_clock *clock);
void host_resume_clock(struct pause_clock *clock);

/* Every pause reads the program's memory and thread pointer many times. So the library's build
 * defines HOST_IS_IN_PROCESS, and gets these two functions inline. */
#ifdef HOST_IS_IN_PROCESS
static inline uint64_t host_read_word(const void *base, size_t offset)
{
    uint64_t word;
    memcpy(&word, (const char *)base + offset, sizeof word);
    return word;
}

static inline const char *host_thread_pointer(void)
{
    return __builtin_thread_pointer();
}
#else
uint64_t host_read_word(const void *base, size_t offset);
const char *host_thread_pointer(void);
#endif

static inline const char *host_read_pointer(const void *base, size_t offset)
{
    return (const char *)host_read_word(base, offset);
}
