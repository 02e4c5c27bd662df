/* A hash table of about that many objects, with random cross links. With a second argument, it goes
 * on to allocate that many more, which die at once. */
#include "probe.h"

#include <stdlib.h>

struct record {
    long id;
    struct record *friend;
    char *name;
};

struct bucket {
    long key;
    struct record *record;
    struct bucket *next;
};

struct bucket **table;
void *volatile last;

static unsigned long next_random(void)
{
    static unsigned long state = 1;
    state = state * 6364136223846793005 + 1442695040888963407;
    return state >> 33;
}

KEPT static void fill(long count)
{
    struct record **records = malloc(count * sizeof *records);
    table = GC_malloc(count / 2 * sizeof *table);
    for (long i = 0; i < count; i++) {
        struct bucket **head = &table[next_random() % (count / 2)];
        struct bucket *bucket = GC_malloc(sizeof *bucket);
        *bucket = (struct bucket){i, GC_malloc(sizeof **records), *head};
        *head = bucket;
        records[i] = bucket->record;
        *records[i] = (struct record){i, records[next_random() % (i + 1)], GC_strdup("name")};
    }
    free(records);
}

int main(int count, char **arguments)
{
    GC_INIT();
    fill(strtol(arguments[1], NULL, 10) / 3);
    for (long i = count > 2 ? strtol(arguments[2], NULL, 10) : 0; i > 0; i--)
        last = GC_malloc(64);
    clear_stack();
    fact("total", "gc_no", (long)GC_get_gc_no());
    ready();
}
