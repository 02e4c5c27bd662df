/* Holds an object on a stack that it splits into several mappings, as guarding a key does.
 * Its arguments say how it does that, and where it waits. */
#include "probe.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { PAGE = 4096, HELD_SIZE = 100000 };

static char **words;
static void *volatile first; /* of its section, which libgc's variables may hold */

static bool is_asked(const char *word)
{
    char **each = words;
    while (*each && strcmp(*each, word) != 0)
        each++;
    return *each;
}

static void guard(char *key)
{
    char *page = key - (uintptr_t)key % PAGE;
    if (is_asked("read-only") ? mprotect(page, PAGE, PROT_READ) : mlock(page, PAGE))
        abort();
    if (is_asked("secret") && madvise(page, PAGE, MADV_DONTDUMP) != 0)
        abort();
}

KEPT static void wait_on_coroutine(void)
{
    static char stack[1 << 16];
    static ucontext_t thread;
    static ucontext_t coroutine;
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    makecontext(&coroutine, ready, 0);
    swapcontext(&thread, &coroutine);
}

/* The stack pointer is in one of the two pages, which are well below the caller's frame. */
KEPT static void wait_at_key(void)
{
    char key[2 * PAGE];
    guard(key);
    guard(key - PAGE);
    ready();
}

KEPT static void *hold(void *unused)
{
    struct {
        void *volatile held;
        char key[3 * PAGE];
    } frame = {0};
    guard(frame.key + PAGE);
    frame.held = GC_malloc_atomic(HELD_SIZE);
    fact("held", "bytes", (long)GC_size(frame.held));
    clear_stack();
    (is_asked("coroutine") ? wait_on_coroutine : is_asked("tip") ? wait_at_key : ready)();
    return unused;
}

int main(__attribute__((unused)) int count, char **arguments)
{
    words = arguments;
    GC_INIT();
    GC_expand_hp(1 << 20);
    first = GC_malloc_atomic(HELD_SIZE);
    pthread_t thread;
    if (is_asked("thread"))
        return pthread_create(&thread, NULL, hold, NULL) ?: pthread_join(thread, NULL);
    return hold(NULL) != NULL;
}
