/* Builds the profile of retained memory: the dominator tree, with siblings of one type merged. */
#include "inspector/exports/profile.h"

#include "core_reader/base/progress.h"
#include "core_reader/model/redaction.h"
#include "inspector/analysis/analysis.h"
#include "inspector/output/format.h"

const struct profile_kind RETAINED_PROFILE = {"retained", "bytes", "retained memory", FROM_HEAP};

enum {
    MAX_DEPTH = 32,
    MAX_NODES = 200000,
    LARGE_SHARE = 10000, /* beyond MAX_NODES, a node must retain 1/LARGE_SHARE */
};

struct builder {
    struct profile *profile;
    const struct heap *heap;
    uint32_t *type_frames, *holder_frames;
    uint32_t rest_frame, uncertain_frame;
    uint64_t large_size;
};

/* Finds the ancestor that a list or tree repeats, so that the whole chain becomes one node. A chain
 * has one type twice in a row, or a cycle of types twice. */
static uint32_t find_repeat(const struct profile *profile, uint32_t parent, uint32_t frame)
{
    uint32_t above[2 * MAX_PERIOD + 1] = {0};
    for (size_t distance = 1; distance < G_N_ELEMENTS(above) && parent != PROFILE_ROOT;
         distance++) {
        const struct profile_node *node = profile_node(profile, parent);
        above[distance] = node->frame == frame ? parent : PROFILE_ROOT;
        if (above[distance] && (distance == 1 || (distance % 2 == 0 && above[distance / 2])))
            return above[MAX(distance / 2, 1)];
        parent = node->parent;
    }
    return PROFILE_ROOT;
}

static uint32_t node_under(const struct builder *builder, uint32_t parent, object_id object)
{
    struct profile *profile = builder->profile;
    uint32_t frame = builder->type_frames[builder->heap->types[object]];
    if (profile_node(profile, parent)->frame == builder->rest_frame)
        return parent;
    uint32_t known =
        profile_find_child(profile, parent, frame) ?: find_repeat(profile, parent, frame);
    if (known != PROFILE_ROOT)
        return known;
    bool has_room = profile_node(profile, parent)->depth < MAX_DEPTH &&
                    (profile->nodes->len < MAX_NODES ||
                     heap_retained_total(builder->heap, object) >= builder->large_size);
    return profile_child(profile, parent, has_room ? frame : builder->rest_frame);
}

static uint32_t parent_of(const struct builder *builder, const uint32_t *nodes, object_id object)
{
    const struct heap *heap = builder->heap;
    object_id dominator = heap->dominators[object];
    uint32_t holder = heap->holder_of[object];
    /* A closure's variable is a holder inside the heap. */
    bool is_first = dominator == NO_OBJECT || heap->holder_of[dominator] != holder;
    uint32_t parent =
        is_first ? profile_child(builder->profile, PROFILE_ROOT, builder->holder_frames[holder])
                 : nodes[dominator];
    if (!(heap->flags[object] & OBJECT_IS_UNCERTAIN) ||
        (!is_first && heap->flags[dominator] & OBJECT_IS_UNCERTAIN))
        return parent;
    builder->profile->has_marks = true;
    return profile_child(builder->profile, parent, builder->uncertain_frame);
}

static uint32_t add_name(struct profile *profile, const char *name, bool is_type)
{
    return profile_add_frame(profile, (struct profile_frame){name, .is_library = is_type});
}

struct error *profile_add_heap(struct profile *profile, const struct heap *heap)
{
    g_autofree uint32_t *type_frames = g_new(uint32_t, heap->type_names->len);
    g_autofree uint32_t *holder_frames = g_new0(uint32_t, heap->holders->len);
    for (uint32_t i = 0; i < heap->holders->len; i++)
        holder_frames[i] =
            add_name(profile, holder_without_data(heap_holder(heap, i)->name), false);
    for (uint32_t i = 0; i < heap->type_names->len; i++)
        type_frames[i] = add_name(profile, heap->type_names->pdata[i], true);
    struct builder builder = {profile, heap, type_frames, holder_frames};
    builder.rest_frame = add_name(profile, "(the rest)", true);
    builder.uncertain_frame = add_name(profile, UNCERTAIN_MARK, true);
    builder.large_size = retained_total(heap, WHOLE_HEAP) / LARGE_SHARE;

    AUTO_SCRATCH uint32_t *nodes = NULL;
    TRY(SCRATCH_NEW(nodes, heap->count));
    for (uint32_t i = 0; i < heap->reached_count; i++) {
        TRY(progress_step("Grouping what is retained", i, heap->reached_count));
        object_id object = heap->dominators_first[i];
        nodes[object] = node_under(&builder, parent_of(&builder, nodes, object), object);
        profile_charge(profile, nodes[object],
                       heap_size_of(heap, object) + heap_external_size(heap, object));
    }
    for (uint32_t i = 0; i < heap->holders->len; i++) {
        if (g_str_equal(heap_holder(heap, i)->kind, HOLDER_MALLOC))
            profile_charge(profile, profile_child(profile, PROFILE_ROOT, holder_frames[i]),
                           heap_holder(heap, i)->retained_external_size);
    }
    return NULL;
}
