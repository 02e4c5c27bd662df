#include "inspector/debugger/breakpoints.h"

struct breakpoint_set {
    breakpoint_switch *set_enabled;
    GHashTable *users; /* maps an address to its reference count */
};

struct breakpoint_set *breakpoints_create(breakpoint_switch *set_enabled)
{
    return g_memdup2(&(struct breakpoint_set){set_enabled, g_hash_table_new(NULL, NULL)},
                     sizeof(struct breakpoint_set));
}

void breakpoints_destroy(struct breakpoint_set *breakpoints)
{
    g_hash_table_unref(breakpoints->users);
    g_free(breakpoints);
}

static void change(struct breakpoint_set *breakpoints, address at, size_t size, int difference)
{
    int before = GPOINTER_TO_INT(g_hash_table_lookup(breakpoints->users, GSIZE_TO_POINTER(at)));
    g_hash_table_insert(breakpoints->users, GSIZE_TO_POINTER(at),
                        GINT_TO_POINTER(before + difference));
    if (at && (before == 0 || before + difference == 0))
        breakpoints->set_enabled(at, size, before == 0);
}

void breakpoints_add(struct breakpoint_set *breakpoints, address at, size_t size)
{
    change(breakpoints, at, size, 1);
}

void breakpoints_remove(struct breakpoint_set *breakpoints, address at, size_t size)
{
    change(breakpoints, at, size, -1);
}
