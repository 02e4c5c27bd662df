#include "inspector/process/problems.h"

enum { MOST_PROBLEMS = 10 };

GPtrArray *problems_create(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)error_destroy);
}

static gboolean has_same_cause(const void *left, const void *right)
{
    const struct error *a = left;
    const struct error *b = right;
    return g_str_equal(a->cause, b->cause);
}

void problems_add(GPtrArray *problems, struct error *problem)
{
    CLEANUP(error) struct error *owned = problem;
    if (!owned || g_ptr_array_find_with_equal_func(problems, owned, has_same_cause, NULL))
        return;
    if (problems->len < MOST_PROBLEMS)
        g_ptr_array_add(problems, g_steal_pointer(&owned));
    else if (problems->len == MOST_PROBLEMS)
        g_ptr_array_add(problems, error_new("there were more problems, which are not shown."));
}
