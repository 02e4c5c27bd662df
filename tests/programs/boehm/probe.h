/* How a test program speaks to its test: facts on standard output, and stops to be looked at. */
#pragma once

#define GC_THREADS
#include <gc/gc.h>
#include <gc/gc_mark.h>
#include <stdio.h>
#include <unistd.h>

/* Neither inlined nor copied, so that it keeps its name and its frame. */
#if __has_attribute(noipa)
#define KEPT __attribute__((noipa))
#else
#define KEPT __attribute__((noinline))
#endif

static inline void fact(const char *subject, const char *name, long number)
{
    printf("fact %s %s %ld\n", subject, name, number);
}

static inline void announce(void)
{
    printf("ready %d\n", getpid());
    fflush(stdout);
}

/* Waits until the test lets it go on. */
static inline void ready(void)
{
    char line;
    announce();
    while (read(STDIN_FILENO, &line, 1) < 0) {
    }
}

/* Overwrites the stale pointers that earlier calls have left on the stack. */
KEPT __attribute__((unused)) static void clear_stack(void)
{
    volatile char room[1 << 16];
    for (size_t i = 0; i < sizeof room; i++)
        room[i] = 0;
}
