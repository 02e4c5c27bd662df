/* An array of roots, which has no name once the program is stripped. Its objects grow. */
#include "probe.h"

enum { SLOTS = 100 };

void *volatile slots[SLOTS];

KEPT static void fill(size_t size)
{
    for (int i = 0; i < SLOTS; i++)
        slots[i] = GC_MALLOC_ATOMIC(size);
}

int main(void)
{
    GC_INIT();
    for (size_t size = 100; size <= 200; size += 100) {
        fill(size);
        clear_stack();
        ready();
    }
}
