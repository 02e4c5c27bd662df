/* Built once for each NAME. */
#include "probe.h"

void *volatile plugin_result;

KEPT static void NAME(void)
{
    plugin_result = GC_malloc(100);
    GC_gcollect();
    plugin_result = NULL;
}

void run(void);

void run(void)
{
    NAME();
    plugin_result = NULL;
}
