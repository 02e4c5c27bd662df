/* A list whose nodes have three size classes in an irregular order, and no declared type. */
#include "probe.h"

#include <stdlib.h>

enum { NODES = 5000 };

void *list;

KEPT static void fill(void)
{
    for (int i = 0; i < NODES; i++) {
        /* The first half has long runs of one size, and the second has none. */
        size_t size_class = i < NODES / 2 ? i % 100 < 30 : (size_t)random() % 3;
        void **node = GC_MALLOC(40 + 32 * size_class);
        *node = list;
        list = node;
        if (i == 0)
            fact("oldest", "address", (long)node);
    }
}

int main(void)
{
    GC_INIT();
    fill();
    clear_stack();
    ready();
}
