/* A thread waits on a coroutine. Its own stack has no guard page, and the heap right below it. */
#include "probe.h"

#include <sys/mman.h>
#include <ucontext.h>

enum { DROPPED = 10000, DROPPED_SIZE = 1000, STACK_SIZE = 8 << 20 };

static char other_stack[1 << 16];

static void *work(void *result)
{
    GC_disable();
    GC_expand_hp(32 << 20);
    for (int i = 0; i < DROPPED; i++)
        *(void **)GC_malloc(DROPPED_SIZE) = GC_malloc(DROPPED_SIZE);
    fact("dropped", "objects", 2L * DROPPED);
    clear_stack();

    ucontext_t thread;
    ucontext_t coroutine;
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack};
    coroutine.uc_link = &thread;
    makecontext(&coroutine, ready, 0);
    swapcontext(&thread, &coroutine);
    return result;
}

int main(void)
{
    GC_INIT();
    void *stack =
        mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(stack, STACK_SIZE, MADV_DONTFORK); /* or the kernel would merge it with the heap */
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, STACK_SIZE);
    pthread_t thread;
    return pthread_create(&thread, &attributes, work, NULL) ?: pthread_join(thread, NULL);
}
