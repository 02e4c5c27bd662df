#include "inspector/source/holder_names.h"

#include "inspector/output/format.h"

#include <inttypes.h>

enum { MAX_LISTED_NAMES = 5 };

enum match { NO_MATCH, SAME_START, SAME_LASTING_NAME, SAME_NAME }; /* from worst to best */

/* A global that has its name from the source had its lasting name and a location before. */
static bool is_former_name(const struct holder *holder, const char *name)
{
    return holder_has_source_name(holder) && g_str_has_prefix(name, holder->lasting_name) &&
           g_str_has_prefix(name + strlen(holder->lasting_name), " (") && !strstr(name, ") and ");
}

static enum match match_of(const struct holder *holder, const char *name)
{
    if (g_str_equal(holder->name, name))
        return SAME_NAME;
    if (g_str_equal(holder->kind, HOLDER_SHARED))
        return NO_MATCH;
    if (g_str_equal(holder->lasting_name, name) || is_former_name(holder, name))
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
        /* The members of a module follow it, and have its lasting name. */
        bool is_member = match == SAME_LASTING_NAME && names->len > 0 &&
                         holder_is_member_of(holder, names->pdata[0]);
        if (match == best && !is_member && names->len <= MAX_LISTED_NAMES &&
            !g_ptr_array_find(names, holder->name, NULL))
            g_ptr_array_add(names, (void *)holder->name);
    }
    return names;
}

char *list_names(const GPtrArray *names)
{
    GString *list = g_string_new(NULL);
    for (size_t i = 0; i < MIN(names->len, MAX_LISTED_NAMES + 1); i++) {
        g_string_append(list, i ? "; " : "");
        append_printable(list, i < MAX_LISTED_NAMES ? names->pdata[i] : "and more");
    }
    return g_string_free(list, false);
}

bool is_without_modules(const char *whole, const char *name)
{
    return g_str_has_suffix(whole, name) && strlen(whole) > strlen(name) &&
           strchr(":.", whole[strlen(whole) - strlen(name) - 1]);
}

static bool is_unqualified(const struct holder *holder, const char *name)
{
    const char *whole = holder_has_source_name(holder) ? holder->name : holder->lasting_name;
    return !g_str_equal(holder->kind, HOLDER_SHARED) && is_without_modules(whole, name);
}

static struct error *unknown_name(const struct heap *heap, const char *name)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (uint32_t i = 0; i < heap->holders->len && names->len <= MAX_LISTED_NAMES; i++) {
        const struct holder *holder = heap_holder(heap, i);
        if (is_unqualified(holder, name) && !g_ptr_array_find(names, holder->name, NULL))
            g_ptr_array_add(names, (void *)holder->name);
    }
    g_autofree char *list = list_names(names);
    struct error *error =
        error_usage("'%s' is not an address, or the name of a holder that `top` lists.", name);
    if (names->len)
        return error_advise(error, "Did you mean %s?", list);
    return heap->names_advice ? error_advise(error, "%s", heap->names_advice) : error;
}

static uint64_t total_of(const struct holder *holder)
{
    return holder->retained_size + holder->retained_external_size;
}

/* Whether `name` is one of the holders that the name of a shared holder lists. */
static bool lists_sharer(const char *shared, const char *name)
{
    g_autofree char *padded = g_strconcat(", ", shared, ", ", NULL);
    for (const char *at = strstr(padded + 2, name); at; at = strstr(at + 1, name)) {
        const char *end = at + strlen(name);
        bool starts =
            g_str_has_prefix(at - 2, ", ") || (at - padded >= (ptrdiff_t)strlen(" and ") &&
                                               g_str_has_prefix(at - strlen(" and "), " and "));
        if (starts && (g_str_has_prefix(end, ", ") || g_str_has_prefix(end, " and ")))
            return true;
    }
    return false;
}

/* The user may have typed the first words of a shared holder that `top` showed. */
static void note_shared_holder(const struct heap *heap, const char *name, struct report *report)
{
    const struct holder *largest = NULL;
    struct holder own = holder_named(heap, name);
    uint64_t least = total_of(&own);
    for (uint32_t i = 0; i < heap->holders->len; i++) {
        const struct holder *holder = heap_holder(heap, i);
        if (g_str_equal(holder->kind, HOLDER_SHARED) && total_of(holder) > least &&
            lists_sharer(holder->name, name)) {
            largest = holder;
            least = total_of(holder);
        }
    }
    if (!largest)
        return;
    g_autoptr(json_t) row = json_pack("{sI}", "size", (json_int_t)least);
    g_autofree char *size = formatted(format_size, row, "size");
    report_note(
        report,
        "Together with others, %s keeps another %s alive. To see that memory, give the name '%s'.",
        name, size, largest->name);
}

struct holder holder_named(const struct heap *heap, const char *name)
{
    struct holder sum = {.name = name, .is_exact = true, .largest = NO_OBJECT};
    for (uint32_t i = 0; i < heap->holders->len; i++) {
        const struct holder *holder = heap_holder(heap, i);
        if (holder->name != name || holder->retained_count == 0)
            continue;
        sum.kind = holder->kind;
        sum.is_exact &= holder->is_exact;
        sum.retains_estimate |= holder->retains_estimate;
        sum.retained_size += holder->retained_size;
        sum.retained_external_size += holder->retained_external_size;
        sum.retained_count += holder->retained_count;
        if (sum.largest == NO_OBJECT ||
            heap_retained_total(heap, holder->largest) > heap_retained_total(heap, sum.largest))
            sum.largest = holder->largest;
    }
    return sum;
}

struct error *find_holder_name(const struct heap *heap, const char *text, struct report *report,
                               const char **name)
{
    g_autoptr(GPtrArray) names = matching_names(heap, text);
    if (names->len == 0)
        return unknown_name(heap, text);
    g_autofree char *list = list_names(names);
    if (names->len > 1)
        return error_usage("'%s' fits several holders: %s.", text, list);
    *name = names->pdata[0];
    note_shared_holder(heap, *name, report);
    return NULL;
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

static bool is_of_malloc(const struct heap *heap, const char *name)
{
    for (uint32_t i = 0; i < heap->holders->len; i++) {
        if (heap_holder(heap, i)->name == name)
            return g_str_equal(heap_holder(heap, i)->kind, HOLDER_MALLOC);
    }
    return false;
}

struct error *find_held_object(const struct heap *heap, const char *name, struct report *report,
                               object_id *object)
{
    struct choice choice = {heap, name, NO_OBJECT};
    for (size_t i = 0; i < heap->root_count; i++)
        offer(&choice, heap->roots[i].holder, heap->roots[i].object);
    for (size_t i = 0; i < heap->variable_count; i++)
        offer(&choice, heap->variables[i].holder, heap->variables[i].object);
    for (uint32_t i = 0; i < heap->reached_count; i++) { /* a shared holder has no roots */
        object_id each = heap->dominators_first[i];
        if (heap->dominators[each] == NO_OBJECT)
            offer(&choice, heap->holder_of[each], each);
    }
    /* As in `top`, an object that the holder alone retains comes before those that it shares. */
    object_id largest = holder_named(heap, name).largest;
    *object = largest == NO_OBJECT ? choice.object : largest;
    if (*object == NO_OBJECT)
        return error_new("%s holds no object of its own%s.", name,
                         is_of_malloc(heap, name) ? ", but only blocks from malloc" : "");
    bool shares_larger =
        heap_retained_total(heap, choice.object) > heap_retained_total(heap, *object);
    if (choice.has_others)
        report_note(
            report,
            "%s holds several objects. This report is about the one that retains most%s, at "
            "%#" PRIx64 ".",
            name, shares_larger ? " of those that it does not share" : "",
            heap_address_of(heap, *object));
    return NULL;
}
