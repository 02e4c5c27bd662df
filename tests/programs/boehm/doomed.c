/* Keeps a list, waits, and then meets the fate that its argument names. As a library, it only
 * keeps the list, beside its host's runtime. */
#include "probe.h"

#include <stdlib.h>
#include <string.h>

enum { CELLS = 5000, CELL_SIZE = 64 };

struct cell {
    struct cell *next;
    char rest[CELL_SIZE - 2 * sizeof(void *)]; /* libgc adds a byte */
};

struct cell *kept;
struct cell *volatile hoard;

KEPT static struct cell *prepend(struct cell *list)
{
    struct cell *cell = GC_malloc(sizeof *cell);
    if (!cell)
        abort();
    cell->next = list;
    return cell;
}

KEPT static void plant(void)
{
    GC_INIT();
    GC_expand_hp(1 << 20); /* libgc's variables hold what lies at the start of a new section */
    hoard = GC_malloc(10000);
    for (int i = 0; i < CELLS; i++)
        kept = prepend(kept);
    GC_gcollect();
    fact("list", "objects", CELLS);
    fflush(stdout);
}

#ifdef IS_GUEST

/* Ruby calls it after loading the library. */
void Init_doomed(void);
void Init_doomed(void)
{
}

__attribute__((constructor)) static void start(void)
{
    plant();
}

#else

/* NOLINTNEXTLINE(misc-no-recursion): it is meant to overflow */
KEPT static long descend(long depth)
{
    volatile long frame = depth;
    return frame < 0 ? 0 : descend(depth + 1) + frame;
}

int main(int count, char **arguments)
{
    const char *fate = arguments[count - 1];
    plant();
    clear_stack();
    ready();
    if (strcmp(fate, "drops") == 0) {
        kept = NULL;
        ready();
    }
    for (long i = 1; strcmp(fate, "collects") == 0; i++)
        hoard = prepend(i % CELLS ? hoard : NULL);
    while (strcmp(fate, "exhausts_memory") == 0)
        hoard = prepend(hoard);
    return strcmp(fate, "overflows_stack") == 0 ? (int)descend(0) : 0;
}

#endif
