/* Its main thread is nearly always in a system call with the locks of malloc held: in "fork", or in
 * "malloc_stats" on a full pipe. Another thread waits for a mutex. SIGUSR1 ends it. */
#include "probe.h"

#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

enum { PIPE_SIZE = 1 << 16 };

static _Atomic int is_ending;
static int pipe_ends[2];
static pthread_mutex_t never_released = PTHREAD_MUTEX_INITIALIZER;

static void end(int number)
{
    static char drained[2 * PIPE_SIZE];
    if (read(pipe_ends[0], drained, sizeof drained) > 0)
        is_ending = number;
}

static void *stay_idle(void *unused)
{
    announce();
    pthread_mutex_lock(&never_released);
    return unused;
}

int main(int count, char **arguments)
{
    static char filling[PIPE_SIZE];
    GC_INIT();
    signal(SIGCHLD, SIG_IGN);
    signal(SIGUSR1, end);
    if (pipe(pipe_ends) != 0 || write(pipe_ends[1], filling, sizeof filling) < 0)
        return EXIT_FAILURE;
    pthread_t thread;
    pthread_mutex_lock(&never_released);
    pthread_create(&thread, NULL, stay_idle, NULL);
    if (strcmp(arguments[count - 1], "malloc_stats") == 0) {
        dup2(pipe_ends[1], STDERR_FILENO);
        malloc_stats();
    }
    while (!is_ending) {
        if (fork() == 0)
            _exit(EXIT_SUCCESS);
        sched_yield(); /* on a busy machine, a thread that waits for those locks would starve */
    }
}
