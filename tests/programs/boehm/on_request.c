/* Allocates on request. "k" keeps cells amid garbage, "d" drops them all, and "f" forks and goes on
 * in the child. Each request ends with a full collection. */
#include "probe.h"

#include <sys/wait.h>

enum { CELLS = 100000 };

struct cell {
    struct cell *next;
    long padding[4];
};

struct cell *kept;
void *volatile last;

KEPT static void keep_cells(void)
{
    for (long i = 0; i < CELLS; i++) {
        struct cell *cell = GC_MALLOC(sizeof *cell);
        cell->next = kept;
        kept = cell;
    }
    fact("keep", "bytes", CELLS * (long)GC_size(kept));
}

KEPT static void make_garbage(void)
{
    for (long i = 0; i < CELLS; i++)
        last = GC_MALLOC(sizeof(struct cell));
}

/* Cuts every link, so that a stale pointer keeps only one cell. */
static void drop(void)
{
    while (kept) {
        struct cell *cell = kept;
        kept = cell->next;
        cell->next = NULL;
    }
}

int main(void)
{
    GC_set_handle_fork(1);
    GC_INIT();
    for (char request = 0;; GC_gcollect()) {
        announce();
        if (read(STDIN_FILENO, &request, 1) != 1 || (request == 'f' && fork() && wait(NULL)))
            return 0;
        if (request == 'k')
            keep_cells();
        if (request == 'd')
            drop();
        make_garbage();
    }
}
