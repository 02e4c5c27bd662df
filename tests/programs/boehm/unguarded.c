/* A thread waits on a coroutine or, with an argument, in a signal handler. Its own stack has no
 * guard page, and the heap lies between the two stacks. */
#include "probe.h"

#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { DROPPED = 1000, DROPPED_SIZE = 1000, STACK_SIZE = 1 << 20 };

static void *map_stack(void)
{
    return mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void wait_in_handler(__attribute__((unused)) int number)
{
    ready();
}

static void *work(void *argument)
{
    GC_disable();
    GC_expand_hp(3 << 20);
    for (int i = 0; i < DROPPED; i++)
        *(void **)GC_malloc(DROPPED_SIZE) = GC_malloc(DROPPED_SIZE);
    fact("dropped", "objects", 2L * DROPPED);
    clear_stack();

    stack_t other = {.ss_sp = map_stack(), .ss_size = STACK_SIZE};
    if (argument) {
        struct sigaction action = {.sa_handler = wait_in_handler, .sa_flags = SA_ONSTACK};
        sigaltstack(&other, NULL);
        sigaction(SIGUSR1, &action, NULL);
        raise(SIGUSR1);
    }
    ucontext_t thread;
    ucontext_t coroutine;
    getcontext(&coroutine);
    coroutine.uc_stack = other;
    coroutine.uc_link = &thread;
    makecontext(&coroutine, ready, 0);
    swapcontext(&thread, &coroutine);
    return NULL;
}

int main(__attribute__((unused)) int count, char **arguments)
{
    GC_INIT();
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, map_stack(), STACK_SIZE);
    pthread_t thread;
    return pthread_create(&thread, &attributes, work, arguments[1]) ?: pthread_join(thread, NULL);
}
