/* Holds objects through a mark procedure, by pointers that only it can read. */
#include "probe.h"

enum { COUNT = 700 };

void **table;

static struct GC_ms_entry *mark_table(GC_word *words, struct GC_ms_entry *top,
                                      struct GC_ms_entry *limit, GC_word unused)
{
    (void)unused;
    for (int i = 0; i < COUNT; i++)
        top = words[i] ? GC_mark_and_push(GC_REVEAL_POINTER(words[i]), top, limit, NULL) : top;
    return top;
}

KEPT static void fill(void)
{
    unsigned kind = GC_new_kind(GC_new_free_list(), GC_MAKE_PROC(GC_new_proc(mark_table), 0), 0, 1);
    table = GC_generic_malloc(COUNT * sizeof *table, (int)kind);
    for (int i = 0; i < COUNT; i++)
        table[i] = (void *)GC_HIDE_POINTER(GC_malloc(100));
}

int main(void)
{
    GC_INIT();
    GC_expand_hp(1 << 20); /* an object that has to wait for memory may get another size */
    fill();
    clear_stack();
    GC_gcollect();
    ready();
}
