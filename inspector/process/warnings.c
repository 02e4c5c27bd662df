#include "inspector/process/warnings.h"

enum { MOST_WARNINGS = 10 };

GPtrArray *warnings_create(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)error_destroy);
}

static gboolean has_same_cause(const void *left, const void *right)
{
    const struct error *a = left;
    const struct error *b = right;
    return g_str_equal(a->cause, b->cause);
}

void warnings_add(GPtrArray *warnings, struct error *error)
{
    CLEANUP(error) struct error *owned = error;
    if (!owned || g_ptr_array_find_with_equal_func(warnings, owned, has_same_cause, NULL))
        return;
    if (warnings->len < MOST_WARNINGS)
        g_ptr_array_add(warnings, g_steal_pointer(&owned));
    else if (warnings->len == MOST_WARNINGS)
        g_ptr_array_add(warnings, error_new("there were more problems, which are not shown."));
}
