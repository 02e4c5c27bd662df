/* Holds an object only in a frame that is hard to read. Its argument says which. */
#include "probe.h"

#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <ucontext.h>

enum { PAGE = 4096, HELD_SIZE = 100000, STACK_LIMIT = 8 << 20, DEPTH = 20000 };

static void *volatile first; /* of its section, which libgc's variables may hold */
static int *volatile nowhere;

/* Inverted, so that no stale word holds it. */
KEPT static uintptr_t hidden_object(void)
{
    void *object = GC_malloc_atomic(HELD_SIZE);
    fact("held", "bytes", (long)GC_size(object));
    return ~(uintptr_t)object;
}

static stack_t new_stack(void)
{
    void *start =
        mmap(NULL, STACK_LIMIT, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return (stack_t){.ss_sp = start, .ss_size = STACK_LIMIT};
}

KEPT static void crash_in_leaf(uintptr_t hidden)
{
    __asm__ volatile("not %0; mov %0, -64(%%rsp); not %0" : "+r"(hidden));
    *nowhere = 1;
}

KEPT static void touch(char *bytes)
{
    *bytes = 1;
}

KEPT static void overflow(uintptr_t hidden, size_t size)
{
    volatile uintptr_t held = ~hidden;
    char bytes[size];
    touch(bytes);
    (void)held;
}

KEPT static void keep_large_secret(uintptr_t hidden)
{
    struct {
        char key[2 << 20];
        volatile uintptr_t held;
    } frame = {.held = ~hidden};
    char *pages = frame.key + -(uintptr_t)frame.key % PAGE + PAGE;
    if (madvise(pages, sizeof frame.key - 2L * PAGE, MADV_DONTDUMP) != 0)
        abort();
    clear_stack();
    ready();
}

/* NOLINTNEXTLINE(misc-no-recursion): its purpose */
KEPT static int descend(int depth)
{
    volatile int kept = depth;
    depth ? (void)descend(depth - 1) : ready();
    return kept;
}

static void go_deep(void)
{
    descend(DEPTH);
}

static void run_coroutine(void)
{
    static ucontext_t thread;
    static ucontext_t coroutine;
    getcontext(&coroutine);
    coroutine.uc_stack = new_stack();
    makecontext(&coroutine, go_deep, 0);
    swapcontext(&thread, &coroutine);
}

static void wait_in_handler(__attribute__((unused)) int number)
{
    ready();
}

int main(__attribute__((unused)) int count, char **arguments)
{
    GC_INIT();
    GC_expand_hp(1 << 20);
    first = GC_malloc_atomic(HELD_SIZE);
    setrlimit(RLIMIT_STACK, &(struct rlimit){STACK_LIMIT, STACK_LIMIT});
    stack_t other = new_stack();
    sigaltstack(&other, NULL);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = wait_in_handler, .sa_flags = SA_ONSTACK},
              NULL);

    uintptr_t hidden = hidden_object();
    clear_stack();
    if (strcmp(arguments[1], "leaf") == 0)
        crash_in_leaf(hidden);
    else if (strcmp(arguments[1], "overflow") == 0)
        overflow(hidden, 2L * STACK_LIMIT);
    else if (strcmp(arguments[1], "secret") == 0)
        keep_large_secret(hidden);
    else
        run_coroutine();
    return 0;
}
