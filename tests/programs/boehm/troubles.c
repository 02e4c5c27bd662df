/* Has the one trouble that its argument names, and otherwise only builds and drops lists. */
#include "probe.h"

#include <stdlib.h>
#include <string.h>

struct node {
    struct node *next;
    char payload[1000];
};

struct node *registry;
struct {
    unsigned long checksum;
} stats;

KEPT static struct node *build(int length)
{
    struct node *head = NULL;
    for (int i = 0; i < length; i++) {
        struct node *node = GC_malloc(sizeof *node);
        node->next = head;
        head = node;
    }
    return head;
}

static void finalize(void *object, void *data)
{
    (void)object;
    (void)data;
}

KEPT static void make_cycles(void)
{
    for (int i = 0; i < 2000; i++) {
        struct node *pair = build(2);
        pair->next->next = pair;
        GC_register_finalizer(pair, finalize, NULL, NULL, NULL);
    }
}

KEPT static void churn(int rounds)
{
    for (int i = 0; i < rounds; i++)
        build(10);
}

KEPT static void tidy(void)
{
    for (int i = 0; i < 300; i++)
        GC_gcollect();
}

KEPT static void make_trouble(const char *trouble, int amount)
{
    if (!strcmp(trouble, "integer")) {
        stats.checksum = (unsigned long)build(4000) + 37;
        return;
    }
    registry = build(!strcmp(trouble, "holder") ? 24000 : 4000);
    if (!strcmp(trouble, "cycles"))
        make_cycles();
    if (!strcmp(trouble, "explicit"))
        tidy();
    if (!strcmp(trouble, "disabled"))
        GC_disable();
    churn(amount);
}

int main(int count, char **arguments)
{
    GC_INIT();
    GC_set_warn_proc(GC_ignore_warn_proc);
    make_trouble(arguments[1], count > 2 ? (int)strtol(arguments[2], NULL, 10) : 0);
    clear_stack();
    fact("libgc", "bytes", (long)GC_get_total_bytes());
    ready();
}
