/* Locks a page of its stack, as one does for a key. That splits the stack into three mappings.
 * With an argument, it also keeps that page out of cores. */
#include "probe.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>

enum { PAGE = 4096, HELD_SIZE = 100000 };

KEPT static int hold(bool is_secret)
{
    struct {
        char key[2 * PAGE];
        void *volatile held;
    } frame = {0};
    char *page = frame.key + -(uintptr_t)frame.key % PAGE;
    if (mlock(page, PAGE) != 0 || (is_secret && madvise(page, PAGE, MADV_DONTDUMP) != 0))
        return 1;
    frame.held = GC_malloc_atomic(HELD_SIZE);
    fact("held", "bytes", (long)GC_size(frame.held));
    clear_stack();
    ready();
    return 0;
}

int main(int count, __attribute__((unused)) char **arguments)
{
    GC_INIT();
    return hold(count > 1);
}
