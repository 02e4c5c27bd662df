/* Locks a page of its stack, as one does for a key. That splits the stack into three mappings. */
#include "probe.h"

#include <sys/mman.h>

enum { PAGE = 4096, HELD_SIZE = 100000 };

KEPT static int hold(void)
{
    void *volatile room[3 * (PAGE / sizeof(void *))] = {0};
    void *volatile *middle = &room[sizeof room / sizeof *room / 2];
    if (mlock((void *)middle, 1) != 0)
        return 1;
    *middle = GC_malloc_atomic(HELD_SIZE);
    fact("held", "bytes", (long)GC_size(*middle));
    clear_stack();
    ready();
    return 0;
}

int main(void)
{
    GC_INIT();
    return hold();
}
