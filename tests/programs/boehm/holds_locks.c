/* Its main thread is nearly always in a system call with the locks of malloc held: in "fork", or in
 * "malloc_stats" on a full pipe. Another thread waits for the end of stdin. */
#include "probe.h"

#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

enum { PIPE_SIZE = 1 << 16, SIZE_THAT_SLOWS_FORK = 32 << 20 };

static _Atomic int is_ending;
static int pipe_ends[2];
void *volatile kept;

/* It has an arena of malloc to itself, after the one that malloc_stats is stuck in. */
static void *await_end(void *unused)
{
    static char drained[2 * PIPE_SIZE];
    ready();
    is_ending = 1;
    return read(pipe_ends[0], drained, sizeof drained) < 0 ? NULL : unused;
}

int main(int count, char **arguments)
{
    static char filling[PIPE_SIZE];
    GC_INIT();
    signal(SIGCHLD, SIG_IGN);
    kept = memset(malloc(SIZE_THAT_SLOWS_FORK), 1, SIZE_THAT_SLOWS_FORK);
    if (pipe(pipe_ends) != 0 || write(pipe_ends[1], filling, sizeof filling) < 0)
        return EXIT_FAILURE;
    pthread_t thread;
    pthread_create(&thread, NULL, await_end, NULL);
    if (strcmp(arguments[count - 1], "malloc_stats") == 0) {
        dup2(pipe_ends[1], STDERR_FILENO);
        malloc_stats();
    }
    while (!is_ending) {
        if (fork() == 0)
            _exit(EXIT_SUCCESS);
    }
    return pthread_join(thread, NULL);
}
