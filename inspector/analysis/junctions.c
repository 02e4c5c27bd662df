#include "inspector/analysis/junctions.h"

#include "core_reader/base/progress.h"

enum { LOOK_AHEAD = 16 };

static const char TASK[] = "Simplifying the graph";

void junctions_clear(struct junctions *junctions)
{
    scratch_clear(&junctions->is_referred_to);
    scratch_clear(&junctions->is_shared);
    scratch_clear(&junctions->is_leaf);
    scratch_clear(&junctions->is_junction);
    scratch_clear(&junctions->earlier_junctions);
    scratch_clear(&junctions->first_edge);
    scratch_clear(&junctions->edges);
}

static inline bool is_member(const struct junctions *junctions, object_id object)
{
    return (junctions->heap->flags[object] & junctions->required_flags) ==
           junctions->required_flags;
}

/* A dropped reference points to its own object, and does not count. */
static struct error *count_referrers(struct junctions *junctions)
{
    const struct heap *heap = junctions->heap;
    uint64_t *once = junctions->is_referred_to;
    uint64_t *twice = junctions->is_shared;
    for (object_id object = 0; object < heap->count; object++) {
        TRY(progress_step(TASK, object, 3 * (uint64_t)heap->count));
        uint32_t ref = heap->first_ref[object];
        uint32_t end = heap->first_ref[object + 1];
        bitmap_add_if(junctions->is_leaf, object, ref == end);
        for (; ref < end && is_member(junctions, object); ref++) {
            object_id to = heap->refs[ref];
            bitmap_add_if(twice, to, to != object && bitmap_has(once, to));
            bitmap_add_if(once, to, to != object);
        }
    }
    for (size_t i = 0; i < heap->root_count; i++)
        bitmap_add(twice, heap->roots[i].object);
    for (size_t i = 0; i < bitmap_words(heap->count); i++)
        junctions->is_leaf[i] &= ~twice[i];
    for (object_id object = 0; junctions->required_flags && object < heap->count; object++) {
        bitmap_add_if(twice, object, !is_member(junctions, object));
        bitmap_add_if(junctions->is_leaf, object, !is_member(junctions, object));
    }
    return NULL;
}

/* Makes the object the dominator of what only it refers to. Its other references become edges,
 * which hold objects for now. Returns their number. */
static inline uint32_t take_refs(const struct junctions *junctions, object_id object,
                                 uint32_t *edges)
{
    const struct heap *heap = junctions->heap;
    uint32_t count = 0;
    for (uint32_t ref = heap->first_ref[object]; ref < heap->first_ref[object + 1]; ref++) {
        object_id to = heap->refs[ref];
        if (!bitmap_has(junctions->is_shared, to) && to != object)
            heap->dominators[to] = object;
        edges[count] = to;
        count += to != object && !bitmap_has(junctions->is_leaf, to);
    }
    return count;
}

static struct error *list_edges(struct junctions *junctions)
{
    const struct heap *heap = junctions->heap;
    uint32_t edge_count = 0;
    for (object_id object = 0; object < heap->count; object++) {
        TRY(progress_step(TASK, (uint64_t)heap->count + object, 3 * (uint64_t)heap->count));
        if (object % 64 == 0)
            junctions->earlier_junctions[object / 64] = junctions->count;
        if (bitmap_has(junctions->is_leaf, object))
            continue;
        uint32_t count = take_refs(junctions, object, junctions->edges + edge_count);
        bool is_junction = count > 1 || bitmap_has(junctions->is_shared, object);
        bitmap_add_if(junctions->is_junction, object, is_junction);
        junctions->first_edge[junctions->count] = edge_count;
        junctions->count += is_junction;
        edge_count += is_junction ? count : 0;
    }
    junctions->first_edge[junctions->count] = edge_count;
    return NULL;
}

/* A link has one referrer, so a chain of links cannot run into itself. */
static inline object_id follow(const struct junctions *junctions, object_id to, object_id *last)
{
    const struct heap *heap = junctions->heap;
    while (to != NO_OBJECT && !bitmap_has(junctions->is_junction, to)) {
        object_id link = *last = to;
        to = NO_OBJECT;
        for (uint32_t ref = heap->first_ref[link]; ref < heap->first_ref[link + 1]; ref++) {
            if (heap->refs[ref] != link && !bitmap_has(junctions->is_leaf, heap->refs[ref]))
                to = heap->refs[ref];
        }
    }
    return to;
}

object_id junctions_follow(const struct junctions *junctions, object_id to, object_id *last)
{
    return bitmap_has(junctions->is_leaf, to) ? NO_OBJECT : follow(junctions, to, last);
}

static PREFETCHING void fetch_links(const struct junctions *junctions, const uint32_t *edge)
{
    const struct heap *heap = junctions->heap;
    object_id near = edge[LOOK_AHEAD];
    object_id far = edge[2 * LOOK_AHEAD];
    __builtin_prefetch(&heap->first_ref[bitmap_has(junctions->is_junction, far) ? 0 : far]);
    __builtin_prefetch(
        &heap->refs[heap->first_ref[bitmap_has(junctions->is_junction, near) ? 0 : near]]);
}

static struct error *resolve_edges(struct junctions *junctions)
{
    uint32_t edge_count = junctions->first_edge[junctions->count];
    for (uint32_t from = 0, edge = 0; edge < edge_count; edge++) {
        TRY(progress_step(TASK, 2 * (uint64_t)edge_count + edge, 3 * (uint64_t)edge_count));
        if (edge_count - edge > 2 * LOOK_AHEAD)
            fetch_links(junctions, &junctions->edges[edge]);
        object_id end = follow(junctions, junctions->edges[edge], &(object_id){0});
        while (end == NO_OBJECT && junctions->first_edge[from + 1] <= edge)
            from++;
        junctions->edges[edge] = end == NO_OBJECT ? from : junction_number(junctions, end);
    }
    return NULL;
}

struct error *junctions_find(struct junctions *junctions)
{
    const struct heap *heap = junctions->heap;
    size_t words = bitmap_words(heap->count);
    TRY(SCRATCH_NEW(junctions->is_referred_to, words));
    TRY(SCRATCH_NEW(junctions->is_shared, words));
    TRY(SCRATCH_NEW(junctions->is_leaf, words));
    TRY(SCRATCH_NEW(junctions->is_junction, words));
    TRY(SCRATCH_NEW(junctions->earlier_junctions, words));
    TRY(SCRATCH_NEW(junctions->first_edge, (size_t)heap->count + 1));
    TRY(SCRATCH_NEW(junctions->edges, (size_t)heap->ref_count + 1));
    TRY(count_referrers(junctions));
    TRY(list_edges(junctions));
    scratch_shrink(&junctions->first_edge, (junctions->count + (size_t)1) * sizeof(uint32_t));
    scratch_shrink(&junctions->edges, junctions->first_edge[junctions->count] * sizeof(uint32_t));
    return resolve_edges(junctions);
}
