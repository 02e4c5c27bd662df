/* What a target lacks, or has only in a form that cannot be checked. Readers pass over much that
 * they cannot read, so every answer from such a target is marked, whatever it needed. */
#include "core_reader/target/backend.h"

static struct error *check_identity(const struct target *target, const struct module *module)
{
    if (module->identity == IDENTITY_UNSEEN && module == target->executable)
        return error_advise(
            error_new("%s lacks the first pages of its files, so gcwhy cannot check "
                      "that it has the same ones.",
                      target->info.name),
            CHECK_FILTER);
    if (module->identity == IDENTITY_UNSURE)
        return error_advise(
            error_new("%s has no build id and may have been written since, so it may "
                      "be a rebuild with the same first page.",
                      module->path),
            "If it is the original, copy it with its time (cp -p). Link with -Wl,--build-id.");
    return NULL;
}

static void add(GPtrArray *doubts, struct error *doubt)
{
    if (doubt)
        g_ptr_array_add(doubts, doubt);
}

GPtrArray *target_doubts(struct target *target)
{
    GPtrArray *doubts = g_ptr_array_new_with_free_func((GDestroyNotify)error_destroy);
    if (target->operations->check_whole)
        add(doubts, target->operations->check_whole(target));
    add(doubts, target_check_modules(target));
    struct error *first = NULL;
    for (size_t i = 0; i < target->modules->len; i++)
        error_keep_first(&first, check_identity(target, target->modules->pdata[i]));
    add(doubts, first);
    return doubts;
}

struct error *target_explain(struct target *target, struct error *error)
{
    if (!error || error->is_usage)
        return error;
    g_autoptr(GPtrArray) doubts = target_doubts(target);
    if (doubts->len == 0)
        return error;
    CLEANUP(error) struct error *symptom = error;
    const struct error *doubt = doubts->pdata[0];
    bool is_said = strstr(symptom->cause, doubt->cause);
    struct error *both = is_said ? error_new("%s", symptom->cause)
                                 : error_new("%s That may be why %s", doubt->cause, symptom->cause);
    return error_advise(both, "%s", doubt->advice);
}
