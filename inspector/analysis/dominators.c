/* Finds each object's immediate dominator and holder. junctions.h settles most objects at once, and
 * semi_nca.h the rest. This runs first for what the exact roots reach, and then for what only the
 * other roots reach, so that uncertain objects do not affect certain ones. */
#include "inspector/analysis/analysis.h"

#include "core_reader/base/progress.h"
#include "inspector/analysis/semi_nca.h"

enum { HAS_ONE_ENTRY = OBJECT_MARK, LEADS_TO_ONE_ENTRY = OBJECT_SECOND_MARK };

/* Replaces the tree's junctions with their objects. */
static struct error *find_objects(const struct junctions *junctions, struct dominator_tree *tree)
{
    AUTO_SCRATCH object_id *objects = NULL;
    TRY(SCRATCH_NEW(objects, junctions->count));
    size_t count = 0;
    for (size_t word = 0; word < bitmap_words(junctions->heap->count); word++) {
        for (uint64_t bits = junctions->is_junction[word]; bits; bits &= bits - 1)
            objects[count++] = (object_id)(word * 64 + (size_t)__builtin_ctzll(bits));
    }
    for (uint32_t node = 1; node < tree->count; node++) {
        if (!(tree->junctions[node] & IS_HOLDER))
            tree->junctions[node] = objects[tree->junctions[node]];
    }
    return NULL;
}

/* Removes the junctions that were reached from `is_garbage`. */
static void store_tree(const struct junctions *junctions, const struct dominator_tree *tree,
                       uint64_t *is_garbage)
{
    struct heap *heap = junctions->heap;
    for (uint32_t node = 1; node < tree->count; node++) {
        object_id object = tree->junctions[node];
        if (object & IS_HOLDER)
            continue;
        bitmap_remove(is_garbage, object);
        if (!bitmap_has(junctions->is_shared, object))
            continue;
        uint32_t dominator = tree->junctions[tree->dominators[node]];
        heap->dominators[object] = dominator & IS_HOLDER ? NO_OBJECT : dominator;
        if (dominator & IS_HOLDER) {
            heap->holder_of[object] =
                tree->dominators[node] ? dominator & ~IS_HOLDER : IS_SHARED | object;
        } else if (bitmap_has(tree->has_one_entry, node)) {
            heap->flags[object] |= HAS_ONE_ENTRY;
            heap->flags[dominator] |= LEADS_TO_ONE_ENTRY;
        }
    }
}

/* If every path to a junction takes one edge, its dominator is the last link of that edge. */
static void refine_through_links(const struct junctions *junctions)
{
    struct heap *heap = junctions->heap;
    for (object_id from = 0; from < heap->count; from++) {
        if (!(heap->flags[from] & LEADS_TO_ONE_ENTRY))
            continue;
        for (uint32_t ref = heap->first_ref[from]; ref < heap->first_ref[from + 1]; ref++) {
            object_id last = from;
            object_id end = junctions_follow(junctions, heap->refs[ref], &last);
            if (end != NO_OBJECT && heap->flags[end] & HAS_ONE_ENTRY &&
                heap->dominators[end] == from)
                heap->dominators[end] = last;
        }
    }
    heap_clear_flags(heap, HAS_ONE_ENTRY | LEADS_TO_ONE_ENTRY);
}

struct placing {
    struct heap *heap;
    uint32_t count;     /* in dominators_first */
    uint64_t *is_known; /* whether the object is reached or not */
    uint64_t *is_reached;
};

/* Climbs from an object to the first one that is known, and appends those between if that one is
 * reached. Garbage may form a cycle of single referrers, which ends at an object of this climb. */
static inline void place(struct placing *placing, object_id object)
{
    struct heap *heap = placing->heap;
    object_id *climbed = heap->dominators_first + placing->count;
    uint32_t length = 0;
    for (; object != NO_OBJECT && !bitmap_has(placing->is_known, object);
         object = heap->dominators[object]) {
        bitmap_add(placing->is_known, object);
        climbed[length++] = object;
    }
    if (object != NO_OBJECT && !bitmap_has(placing->is_reached, object))
        return;
    uint32_t holder = heap->holder_of[object == NO_OBJECT ? climbed[length - 1] : object];
    for (uint32_t low = 0, high = length - 1; low < high; low++, high--) {
        object_id inner = climbed[low];
        climbed[low] = climbed[high];
        climbed[high] = inner;
    }
    for (uint32_t i = 0; i < length; i++) {
        heap->holder_of[climbed[i]] = holder;
        bitmap_add(placing->is_reached, climbed[i]);
    }
    placing->count += length;
}

/* The order stays close to that of the addresses, which the later analyses then read in sequence.
 */
static struct error *place_all(struct placing *placing)
{
    const struct heap *heap = placing->heap;
    for (object_id object = 0; object < heap->count; object++) {
        TRY(progress_step("Ordering the dominators", object, heap->count));
        if (!bitmap_has(placing->is_known, object))
            place(placing, object);
    }
    return NULL;
}

/* An object is garbage if it is a junction that was not reached, or if nothing refers to it. The
 * objects outside the graph are left alone like garbage. */
static void list_possible_garbage(const struct junctions *junctions, uint64_t *bitmap)
{
    for (size_t i = 0; i < bitmap_words(junctions->heap->count); i++)
        bitmap[i] =
            junctions->is_junction[i] | junctions->is_shared[i] | ~junctions->is_referred_to[i];
}

static struct error *dominate(struct placing *placing, bool are_exact)
{
    struct heap *heap = placing->heap;
    __attribute__((cleanup(junctions_clear))) struct junctions junctions = {
        heap, are_exact ? 0 : OBJECT_IS_UNCERTAIN};
    __attribute__((cleanup(dominator_tree_clear))) struct dominator_tree tree = {0};
    TRY(junctions_find(&junctions));
    TRY(semi_nca(&junctions, are_exact, &tree));
    TRY(find_objects(&junctions, &tree));
    list_possible_garbage(&junctions, placing->is_known);
    store_tree(&junctions, &tree, placing->is_known);
    dominator_tree_clear(&tree);
    refine_through_links(&junctions);
    return place_all(placing);
}

struct error *dominators_compute(struct heap *heap)
{
    AUTO_SCRATCH uint64_t *is_known = NULL;
    AUTO_SCRATCH uint64_t *is_reached = NULL;
    TRY(SCRATCH_NEW(is_known, bitmap_words(heap->count)));
    TRY(SCRATCH_NEW(is_reached, bitmap_words(heap->count)));
    TRY(SCRATCH_NEW(heap->dominators, heap->count));
    TRY(SCRATCH_NEW(heap->holder_of, heap->count));
    TRY(SCRATCH_NEW(heap->dominators_first, heap->count));
    struct placing placing = {heap, 0, is_known, is_reached};
    /* Without conditional references, the dominators also tell what the exact roots reach. */
    bool has_conditions = heap->condition_count > 0;
    if (has_conditions)
        TRY(reach_compute(heap, NULL));
    roots_sort(heap);
    TRY(dominate(&placing, true));
    if (!has_conditions)
        TRY(reach_compute(heap, is_reached));
    return placing.count < heap->reached_count ? dominate(&placing, false) : NULL;
}
