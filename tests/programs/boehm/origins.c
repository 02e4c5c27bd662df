/* Fills holders from several sites, and reports each site's line and the bytes that it keeps. The
 * request "f" forks and goes on in the child. Any request adds to `cache` from a new site. */
#include "probe.h"

#include <stdlib.h>
#include <sys/wait.h>

struct node {
    struct node *next;
};

struct site {
    const char *name;
    long line, bytes;
};

struct node *cache, *journal, *rare;
void *buffer;
static struct site sites[8];

static void push(struct node **list, struct node *node, int number, const char *name, int line)
{
    node->next = *list;
    *list = node;
    sites[number] = (struct site){name, line, sites[number].bytes + (long)GC_size(node)};
}

#define PUSH(list, size, number) push(&(list), GC_MALLOC(size), number, __func__, __LINE__)

KEPT static void fill_entries(long count)
{
    for (long i = 0; i < 3 * count; i++)
        PUSH(cache, 200, 0);
}

KEPT static void fill_keys(long count)
{
    for (long i = 0; i < count; i++)
        PUSH(cache, 200, 1);
}

KEPT static void log_lines(long count)
{
    for (long i = 0; i < count; i++)
        PUSH(journal, 40, 2);
}

KEPT static void add_rare(void)
{
    for (long i = 0; i < 200; i++)
        PUSH(rare, 100, 3);
}

KEPT static void leak(long count)
{
    for (long i = 0; i < count; i++)
        PUSH(cache, 200, 4);
}

KEPT static void make_buffer(void)
{
    buffer = GC_MALLOC_ATOMIC(50000);
    sites[5] = (struct site){__func__, __LINE__ - 1, (long)GC_size(buffer)};
}

/* Its objects are garbage, but the recorder cannot know before a collection. */
KEPT static void waste(long count)
{
    for (long i = 0; i < count; i++)
        *(volatile char *)GC_MALLOC(200) = 1;
}

int main(int argument_count, char **arguments)
{
    long count = strtol(arguments[argument_count - 1], NULL, 10);
    GC_set_handle_fork(1);
    GC_INIT();
    GC_disable();
    fill_entries(count);
    fill_keys(count);
    log_lines(count);
    add_rare();
    make_buffer();
    waste(count);
    for (char request;; leak(count)) {
        for (struct site *site = sites; site < sites + 8; site++) {
            if (site->name) {
                fact(site->name, "line", site->line);
                fact(site->name, "bytes", site->bytes);
            }
        }
        clear_stack();
        announce();
        if (read(STDIN_FILENO, &request, 1) != 1)
            return 0;
        if (request == 'f' && fork())
            return wait(NULL) < 0;
    }
}
