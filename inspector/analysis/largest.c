/* Ranks objects by retained size or by their own size. */
#include "inspector/analysis/analysis.h"

enum { LEAST_SHARE = 1000, IS_INSIDE = OBJECT_MARK, IS_FOLDED = OBJECT_SECOND_MARK };

struct entry {
    uint64_t weight;
    object_id object;
};

/* Keeps the `limit` heaviest objects, and never stores more than twice as many. */
struct ranking {
    GArray *entries;
    size_t limit;
    uint64_t least;
};

static int compare_entries(const void *one, const void *other)
{
    const struct entry *a = one;
    const struct entry *b = other;
    if (a->weight != b->weight)
        return a->weight < b->weight ? 1 : -1;
    return (a->object > b->object) - (a->object < b->object);
}

static struct ranking ranking_create(size_t limit)
{
    return (struct ranking){g_array_new(false, false, sizeof(struct entry)), limit};
}

static void ranking_trim(struct ranking *ranking)
{
    g_array_sort(ranking->entries, compare_entries);
    if (!ranking->limit || ranking->entries->len <= ranking->limit)
        return;
    g_array_set_size(ranking->entries, (guint)ranking->limit);
    ranking->least = g_array_index(ranking->entries, struct entry, ranking->limit - 1).weight + 1;
}

/* Objects must come in the order of their ids, which breaks ties. */
static inline void ranking_offer(struct ranking *ranking, object_id object, uint64_t weight)
{
    if (weight < ranking->least)
        return;
    g_array_append_vals(ranking->entries, &(struct entry){weight, object}, 1);
    if (ranking->entries->len == 2 * ranking->limit)
        ranking_trim(ranking);
}

static GArray *ranking_finish(struct ranking *ranking)
{
    ranking_trim(ranking);
    GArray *objects = g_array_new(false, false, sizeof(object_id));
    for (size_t i = 0; i < ranking->entries->len; i++)
        g_array_append_val(objects, g_array_index(ranking->entries, struct entry, i).object);
    g_array_unref(ranking->entries);
    return objects;
}

/* Hides the inner objects of a list or tree: an object with its dominator's type, or the end of a
 * chain of dominators in which a sequence of types occurs twice. */
static void fold_repeats(struct heap *heap, object_id object)
{
    object_id chain[2 * MAX_PERIOD + 1] = {object};
    for (size_t length = 1; length < G_N_ELEMENTS(chain); length++) {
        chain[length] = heap->dominators[chain[length - 1]];
        if (chain[length] == NO_OBJECT)
            return;
        if (heap->types[chain[length]] != heap->types[object] ||
            (length > 1 && (length % 2 || heap->types[chain[length / 2]] != heap->types[object])))
            continue;
        for (size_t i = 0; i < length; i++)
            heap->flags[chain[i]] |= IS_FOLDED;
        return;
    }
}

/* Hides the inner objects of a list whose size classes have no order: in a long chain of dominators
 * that are all size classes, those below the outermost one whose type recurs. */
static void fold_size_classes(struct heap *heap, object_id object, const bool *is_size_class)
{
    object_id chain[2 * LEAST_MIXED_RUN];
    size_t head = 0;
    for (size_t length = 0;
         length < G_N_ELEMENTS(chain) && object != NO_OBJECT && is_size_class[heap->types[object]];
         length++) {
        chain[length] = object;
        for (size_t i = length; head != length && i-- > 0;)
            head = heap->types[chain[i]] == heap->types[object] ? length : head;
        object = heap->dominators[object];
    }
    for (size_t i = 0; head + 1 >= LEAST_MIXED_RUN && i < head; i++)
        heap->flags[chain[i]] |= IS_FOLDED;
}

/* Whether an object inside `under` hangs directly from that object or holder. */
static bool is_child(const struct heap *heap, object_id object, struct under under)
{
    object_id dominator = heap->dominators[object];
    if (under.holder)
        return dominator == NO_OBJECT || !(heap->flags[dominator] & IS_INSIDE);
    return under.object != NO_OBJECT && dominator == under.object;
}

GArray *largest_retainers(struct heap *heap, struct under under, size_t limit)
{
    uint64_t least = retained_total(heap, under) / LEAST_SHARE;
    bool is_part = under.holder || under.object != NO_OBJECT;
    uint8_t wanted = OBJECT_IS_REACHED | (is_part ? IS_INSIDE : 0);
    if (is_part)
        retained_mark(heap, under);
    g_autofree bool *is_size_class = g_new0(bool, heap->type_names->len + 1);
    for (size_t i = 0; i < heap->type_names->len; i++)
        is_size_class[i] = type_is_size_class(heap->type_names->pdata[i]);
    for (object_id object = 0; object < heap->count; object++) {
        if ((heap->flags[object] & wanted) != wanted || heap_retained_total(heap, object) < least)
            continue;
        fold_repeats(heap, object);
        fold_size_classes(heap, object, is_size_class);
    }
    struct ranking ranking = ranking_create(limit);
    for (object_id object = 0; object < heap->count; object++) {
        if ((heap->flags[object] & wanted) != wanted || object == under.object)
            continue;
        uint64_t weight = heap_retained_total(heap, object);
        if (is_child(heap, object, under) ||
            (weight >= least && !(heap->flags[object] & IS_FOLDED)))
            ranking_offer(&ranking, object, weight);
    }
    heap_clear_flags(heap, IS_INSIDE | IS_FOLDED);
    return ranking_finish(&ranking);
}

struct error *retainers_find(struct heap *heap, struct under under, size_t limit,
                             GArray **retainers)
{
    g_autoptr(GArray) objects = largest_retainers(heap, under, limit);
    g_autofree uint64_t *sizes = g_new0(uint64_t, objects->len + 1);
    TRY(retained_uncertain(heap, objects, sizes));
    *retainers = g_array_new(false, false, sizeof(struct retainer));
    for (size_t i = 0; i < objects->len; i++)
        g_array_append_vals(*retainers,
                            &(struct retainer){g_array_index(objects, object_id, i), sizes[i]}, 1);
    return NULL;
}

GArray *largest_instances(const struct heap *heap, const bool *is_wanted, uint8_t flags,
                          size_t limit)
{
    struct ranking ranking = ranking_create(limit);
    for (object_id object = 0; object < heap->count; object++) {
        if (is_wanted[heap->types[object]] && (heap->flags[object] & flags) == flags)
            ranking_offer(&ranking, object,
                          heap_size_of(heap, object) + heap_external_size(heap, object));
    }
    return ranking_finish(&ranking);
}
