#include "inspector/source/holder_names.h"

#include <inttypes.h>

enum { MAX_LISTED_NAMES = 5 };

enum match { NO_MATCH, SAME_START, SAME_LASTING_NAME, SAME_NAME }; /* from worst to best */

static enum match match_of(const struct holder *holder, const char *name)
{
    if (g_str_equal(holder->name, name))
        return SAME_NAME;
    if (g_str_equal(holder->kind, HOLDER_SHARED))
        return NO_MATCH;
    if (g_str_equal(holder->lasting_name, name))
        return SAME_LASTING_NAME;
    bool is_start = g_str_has_prefix(holder->name, name);
    return is_start && strchr(" .[+", holder->name[strlen(name)]) ? SAME_START : NO_MATCH;
}

/* The distinct names that match best. Holders in several threads may have the same name. */
static GPtrArray *matching_names(const struct heap *heap, const char *name)
{
    GPtrArray *names = g_ptr_array_new();
    enum match best = SAME_START;
    for (uint32_t i = 0; i < heap->holders->len; i++) {
        const struct holder *holder = heap_holder(heap, i);
        enum match match = match_of(holder, name);
        if (match > best)
            g_ptr_array_set_size(names, 0);
        best = MAX(best, match);
        if (match == best && names->len <= MAX_LISTED_NAMES &&
            !g_ptr_array_find(names, holder->name, NULL))
            g_ptr_array_add(names, (void *)holder->name);
    }
    return names;
}

static struct error *ambiguous(const char *name, const GPtrArray *names)
{
    g_autoptr(GString) list = g_string_new(NULL);
    for (size_t i = 0; i < names->len; i++) {
        g_string_append(list, i ? "; " : "");
        append_printable(list, i < MAX_LISTED_NAMES ? names->pdata[i] : "and more");
    }
    return error_usage("'%s' fits several holders: %s.", name, list->str);
}

struct choice {
    const struct heap *heap;
    const char *name; /* interned, like the names of holders */
    object_id object;
    bool has_others;
};

static void offer(struct choice *choice, uint32_t holder, object_id object)
{
    const struct heap *heap = choice->heap;
    if (heap_holder(heap, holder)->name != choice->name || object == choice->object ||
        !(heap->flags[object] & OBJECT_IS_REACHED))
        return;
    choice->has_others = choice->object != NO_OBJECT;
    if (!choice->has_others ||
        heap_retained_total(heap, object) > heap_retained_total(heap, choice->object))
        choice->object = object;
}

struct error *find_held_object(const struct heap *heap, const char *name, struct report *report,
                               object_id *object)
{
    g_autoptr(GPtrArray) names = matching_names(heap, name);
    if (names->len == 0)
        return error_usage("'%s' is not an address, or the name of a holder that `top` lists.",
                           name);
    if (names->len > 1)
        return ambiguous(name, names);

    struct choice choice = {heap, names->pdata[0], NO_OBJECT};
    for (size_t i = 0; i < heap->root_count; i++)
        offer(&choice, heap->roots[i].holder, heap->roots[i].object);
    for (size_t i = 0; i < heap->variable_count; i++)
        offer(&choice, heap->variables[i].holder, heap->variables[i].object);
    for (uint32_t i = 0; i < heap->reached_count; i++) { /* a shared holder has no roots */
        object_id each = heap->dominators_first[i];
        if (heap->dominators[each] == NO_OBJECT)
            offer(&choice, heap->holder_of[each], each);
    }
    *object = choice.object;
    if (*object == NO_OBJECT)
        return error_new("%s holds no object of its own.", name);
    if (choice.has_others)
        report_note(report,
                    "%s holds several objects. This is about the one that retains most, at "
                    "%#" PRIx64 ".",
                    name, heap->addresses[*object]);
    return NULL;
}
