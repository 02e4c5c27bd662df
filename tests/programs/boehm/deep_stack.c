/* Collects below as many frames of `descend` as its argument says. Compile it with -O0. */
#include <gc/gc.h>
#include <stdlib.h>

static void collect(void)
{
    GC_gcollect();
}

static void descend(long depth) // NOLINT(misc-no-recursion)
{
    if (depth == 1)
        collect();
    else
        descend(depth - 1);
}

static void outermost(long depth)
{
    descend(depth);
}

int main(int argc, char **argv)
{
    GC_INIT();
    outermost(argc > 1 ? strtol(argv[1], NULL, 10) : 1);
    return 0;
}
