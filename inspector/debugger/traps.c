#include "inspector/debugger/traps.h"

struct traps {
    trap_switch *turn;
    GHashTable *users; /* an address to their number */
};

struct traps *traps_create(trap_switch *turn)
{
    return g_memdup2(&(struct traps){turn, g_hash_table_new(NULL, NULL)}, sizeof(struct traps));
}

void traps_destroy(struct traps *traps)
{
    g_hash_table_unref(traps->users);
    g_free(traps);
}

static void change(struct traps *traps, address at, size_t size, int difference)
{
    int before = GPOINTER_TO_INT(g_hash_table_lookup(traps->users, GSIZE_TO_POINTER(at)));
    g_hash_table_insert(traps->users, GSIZE_TO_POINTER(at), GINT_TO_POINTER(before + difference));
    if (at && (before == 0 || before + difference == 0))
        traps->turn(at, size, before == 0);
}

void traps_add(struct traps *traps, address at, size_t size)
{
    change(traps, at, size, 1);
}

void traps_remove(struct traps *traps, address at, size_t size)
{
    change(traps, at, size, -1);
}
