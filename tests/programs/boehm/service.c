/* A service to attach to, which checks its own results and system calls. Its argument says what it
 * does between requests: "malloc", "threads" or "sleep"; or, beside other threads, "fork", "system"
 * or "dlopen", in which the C library holds locks. A request is a line on stdin. */
#include "probe.h"

#include <dlfcn.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <time.h>

enum { CELLS = 2000, COLLECTIONS = 5, THREADS = 3 };

typedef double vector __attribute__((vector_size(32)));

struct cell {
    struct cell *next;
    long value;
};

static _Atomic long failures;
static long interruptions;
static _Atomic int is_ending;
void *volatile last;

static void check(int holds)
{
    failures += !holds;
}

/* It keeps its state in vector registers and errno, where a careless call would change it. */
#if defined __x86_64__ && defined __GLIBC__ /* musl cannot choose between clones */
__attribute__((target_clones("avx", "default")))
#endif
static void
compute(void)
{
    vector sum = {0};
    errno = ENOTTY;
    for (int i = 0; i < CELLS * 10; i++)
        sum += (vector){1, 2, 3, 4};
    check(sum[0] == CELLS * 10 && sum[3] == CELLS * 40 && *(volatile int *)&errno == ENOTTY);
}

KEPT static void churn(void)
{
    struct cell *list = NULL;
    long sum = 0;
    for (long i = 0; i < CELLS; i++) {
        struct cell *cell = GC_malloc(sizeof *cell);
        *cell = (struct cell){list, i};
        list = cell;
        for (int j = 0; j < 8; j++)
            free(last = malloc((size_t)(2000 + i)));
    }
    for (; list; list = list->next)
        sum += list->value;
    check(sum == (long)CELLS * (CELLS - 1) / 2);
    compute();
}

static void *work(void *unused)
{
    while (!is_ending)
        churn();
    return unused;
}

KEPT static void serve(void)
{
    GC_word before = GC_get_gc_no();
    while (GC_get_gc_no() < before + COLLECTIONS)
        last = GC_malloc(48);
    fact("serve", "collections", (long)(GC_get_gc_no() - before));
}

static void serve_in_child(char **arguments, int execs)
{
    fflush(stdout);
    if (fork() == 0) {
        if (execs)
            execv(arguments[0], arguments);
        serve();
        fact("child", "pid", getpid());
        exit(EXIT_SUCCESS);
    }
    check(wait(NULL) > 0);
}

/* Any stop makes the first two fail, unless the tracer sees to it. */
static int sleep_until_request(int epoll)
{
    struct timespec moment = {.tv_nsec = 3000000};
    sigset_t none;
    sigemptyset(&none);
    int count = epoll_wait(epoll, &(struct epoll_event){0}, 1, 3);
    interruptions += count < 0;
    interruptions += sigtimedwait(&none, NULL, &moment) < 0 && errno != EAGAIN;
    check(nanosleep(&moment, NULL) == 0);
    return count > 0;
}

static void fork_and_wait(void)
{
    pid_t child = fork();
    if (child == 0)
        _exit(EXIT_SUCCESS);
    check(waitpid(child, NULL, 0) == child);
}

/* A collection would crash on the data of a library that is unloaded meanwhile. */
static void load_and_unload(void)
{
    GC_disable();
    void *library = dlopen("libresolv.so.2", RTLD_NOW);
    check(library && dlclose(library) == 0);
    GC_enable();
    usleep(100);
}

static int has_request(const char *mode, int epoll)
{
    if (strcmp(mode, "sleep") == 0)
        return sleep_until_request(epoll);
    if (strcmp(mode, "fork") == 0)
        fork_and_wait();
    else if (strcmp(mode, "system") == 0)
        check(system("true") == 0); /* NOLINT(cert-env33-c) */
    else if (strcmp(mode, "dlopen") == 0)
        load_and_unload();
    else
        churn();
    return poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, 0) > 0;
}

static void check_signals(const stack_t *alternate)
{
    sigset_t mask;
    stack_t now;
    check(sigprocmask(SIG_BLOCK, NULL, &mask) == 0 && sigismember(&mask, SIGUSR1) &&
          !sigismember(&mask, SIGTERM));
    check(sigaltstack(NULL, &now) == 0 && now.ss_sp == alternate->ss_sp);
}

int main(int count, char **arguments)
{
    static char room[1 << 16];
    const char *mode = arguments[count - 1];
    int thread_count = strcmp(mode, "malloc") == 0 || strcmp(mode, "sleep") == 0 ? 0 : THREADS;
    pthread_t threads[THREADS];
    stack_t alternate = {.ss_sp = room, .ss_size = sizeof room};
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR1);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    sigaltstack(&alternate, NULL);
    int epoll = epoll_create1(EPOLL_CLOEXEC);
    epoll_ctl(epoll, EPOLL_CTL_ADD, STDIN_FILENO, &(struct epoll_event){.events = EPOLLIN});
    GC_set_handle_fork(1);
    GC_INIT();
    for (int i = 0; i < thread_count; i++)
        pthread_create(&threads[i], NULL, work, NULL);

    for (char request = 0;;) {
        announce();
        while (!has_request(mode, epoll)) {
        }
        if (read(STDIN_FILENO, &request, 1) != 1)
            break;
        if (request == 'x')
            execv(arguments[0], arguments);
        else if (request == 'f' || request == 's')
            serve_in_child(arguments, request == 's');
        else
            serve();
    }
    is_ending = 1;
    for (int i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);
    check_signals(&alternate);
    fact("total", "failures", failures);
    fact("total", "interruptions", interruptions);
}
