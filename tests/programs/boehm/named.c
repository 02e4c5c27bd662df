/* Waits with an empty heap, and again when two globals hold objects. */
#include "probe.h"

void *scene_cache;
void *shelves[2];

KEPT static void fill(void)
{
    scene_cache = GC_MALLOC(5000);
    shelves[1] = GC_MALLOC(7000);
    fact("address", "scene_cache", (long)scene_cache);
    fact("address", "shelves", (long)shelves[1]);
}

int main(void)
{
    GC_INIT();
    ready();
    fill();
    clear_stack();
    ready();
}
