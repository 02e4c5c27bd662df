/* Collects under frames that are hard to unwind, and compares pointers to libgc's functions. */
#include "probe.h"

#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { PAGE = 4096, STACK_SIZE = 1 << 18 };

void *volatile last;
static void *(*volatile hook)(size_t) = GC_malloc;

KEPT static void on_signal(int number)
{
    GC_gcollect();
    last = GC_malloc((size_t)number);
}

/* Its frame is found through a stored pointer. */
KEPT static void aligned(size_t size)
{
    _Alignas(256) volatile char fixed[256];
    volatile char growing[size];
    fixed[0] = growing[0] = 0;
    raise(SIGUSR1);
    last = (void *)(long)(fixed[0] + growing[0]);
}

KEPT static void in_fiber(void)
{
    GC_gcollect();
    last = GC_malloc(8);
    fact("fiber", "has_ended", 1);
    exit(0);
}

/* Stale return addresses lead out of the stack, and through a frame pointer that is no address. */
KEPT static void enter_fiber(void *junk)
{
    void **stack =
        mmap(NULL, STACK_SIZE + PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    void **end = stack + STACK_SIZE / sizeof *stack;
    mprotect(end, PAGE, PROT_NONE);
    for (void **word = stack; word < end; word++)
        *word = junk;
    GC_set_stackbottom(NULL, &(struct GC_stack_base){end});
    __asm__ volatile("mov %0, %%rsp; mov $0x5558, %%rbp; jmp *%1" : : "a"(end - 9), "d"(in_fiber));
}

int main(int count, char **arguments)
{
    GC_INIT();
    fact("hook", "is_equal", hook == GC_malloc);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL);
    aligned((size_t)count);
    bool is_code = strcmp(arguments[1], "code") == 0;
    enter_fiber(is_code ? (char *)aligned + 60 : (void *)0x5555555555555555);
}
