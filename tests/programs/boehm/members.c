/* A struct whose members hold objects alone, together, and together with another variable. */
#include "probe.h"

struct {
    void *cache;
    char *name;
    int *head;
    long *tail;
} app;
void *alias;

KEPT static void fill(void)
{
    app.cache = GC_MALLOC(40000);
    alias = app.name = GC_MALLOC(30000);
    app.head = GC_MALLOC(20000);
    app.tail = (long *)app.head;
}

int main(void)
{
    GC_INIT();
    fill();
    clear_stack();
    ready();
}
