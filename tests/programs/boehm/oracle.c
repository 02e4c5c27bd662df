/* Linked or preloaded into any program, this tells what libgc says of itself: the number of
 * collections at the exit and, under ORACLE_WAITS, what is marked after one more. */
#include "probe.h"

#include <stdlib.h>

struct count {
    long objects, bytes;
    FILE *addresses;
};

static void count_object(void *object, size_t size, void *data)
{
    struct count *count = data;
    count->objects++;
    count->bytes += (long)size;
    fprintf(count->addresses, "%lu %zu\n", (unsigned long)object, size);
}

static void *enumerate(void *count)
{
    GC_enumerate_reachable_objects_inner(count_object, count);
    return NULL;
}

void oracle_count(void);

void oracle_count(void)
{
    struct count count = {.addresses = fopen("marked.txt", "w")};
    GC_gcollect();
    GC_call_with_alloc_lock(enumerate, &count);
    fclose(count.addresses);
    fact("marked", "objects", count.objects);
    fact("marked", "bytes", count.bytes);
    fact("marked", "gc_no", (long)GC_get_gc_no());
}

__attribute__((destructor)) static void at_exit(void)
{
    if (!GC_is_init_called())
        return;
    if (getenv("ORACLE_WAITS")) {
        oracle_count();
        ready();
    }
    fact("total", "gc_no", (long)GC_get_gc_no());
    fflush(stdout);
}
