/* Does one thing until a signal ends it, and reports whether anything else disturbed it. Its
 * argument is "pause", "epoll", "sleep" or, on a processor with SVE, "vectors". */
#include "probe.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <time.h>

static volatile sig_atomic_t was_signalled;

static void note_signal(int number)
{
    was_signalled = number;
}

/* The time that is left overwrites the request's nanoseconds, so the sleep cannot start over. */
static int sleep_long(void)
{
    long words[3] = {2000000000};
    return nanosleep((struct timespec *)&words[0], (struct timespec *)&words[1]);
}

/* Any system call clears the upper part of these registers. */
KEPT static int keeps_vectors(void)
{
    int is_kept = 0;
#ifdef __aarch64__
    __asm__ volatile(".arch_extension sve; index z16.d, #1, #1; ptrue p1.d;"
                     "1: ldr %w0, %1; index z17.d, #1, #1; cmpeq p2.d, p1/z, z16.d, z17.d;"
                     "cntp x9, p1, p2.d; cntd x10; cbnz %w0, 2f; cmp x9, x10; b.eq 1b; 2:"
                     : "=&r"(is_kept)
                     : "Q"(was_signalled)
                     : "x9", "x10", "v16", "v17", "cc");
#endif
    return is_kept != 0;
}

static int is_undisturbed(const char *mode)
{
    if (strcmp(mode, "vectors") == 0)
        return keeps_vectors();
    int result = 0;
    if (strcmp(mode, "sleep") == 0)
        result = sleep_long();
    else if (strcmp(mode, "epoll") == 0)
        result = epoll_wait(epoll_create1(EPOLL_CLOEXEC), &(struct epoll_event){0}, 1, -1);
    else
        result = pause();
    return result < 0 && errno == EINTR && was_signalled;
}

int main(int count, char **arguments)
{
    GC_INIT();
    signal(SIGIO, note_signal);
    announce();
    fact("thread", "undisturbed", is_undisturbed(arguments[count - 1]));
    ready();
}
