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
    GHashTable *field_frames; /* a type and a label → their frame; NULL if fields are not named */
};

static bool have_same_type(const struct profile *profile, uint32_t one, uint32_t other)
{
    const struct profile_frame *a = profile_frame(profile, one);
    const struct profile_frame *b = profile_frame(profile, other);
    return a->function == b->function && a->is_library == b->is_library;
}

/* Finds the ancestor that a list or tree repeats, so that the whole chain becomes one node. A chain
 * has one type twice in a row, or a cycle of types twice. */
static uint32_t find_repeat(const struct profile *profile, uint32_t parent, uint32_t frame)
{
    uint32_t above[2 * MAX_PERIOD + 1] = {0};
    for (size_t distance = 1; distance < G_N_ELEMENTS(above) && parent != PROFILE_ROOT;
         distance++) {
        const struct profile_node *node = profile_node(profile, parent);
        above[distance] = have_same_type(profile, node->frame, frame) ? parent : PROFILE_ROOT;
        if (above[distance] && (distance == 1 || (distance % 2 == 0 && above[distance / 2])))
            return above[MAX(distance / 2, 1)];
        parent = node->parent;
    }
    return PROFILE_ROOT;
}

/* `field` is one more than an index of label_names, or 0 for none. */
static uint32_t frame_of(const struct builder *builder, object_id object, uint32_t field)
{
    const struct heap *heap = builder->heap;
    uint32_t type = heap->types[object];
    if (!field)
        return builder->type_frames[type];
    void *key = GSIZE_TO_POINTER((size_t)type * heap->label_names->len + field);
    void *frame = NULL;
    if (!g_hash_table_lookup_extended(builder->field_frames, key, NULL, &frame)) {
        const char *name = heap->label_names->pdata[field - 1];
        struct profile_frame named = {heap->type_names->pdata[type],
                                      label_holds_data(name) ? NULL : name, .is_library = true};
        frame = GUINT_TO_POINTER(profile_add_frame(builder->profile, named));
        g_hash_table_insert(builder->field_frames, key, frame);
    }
    return GPOINTER_TO_UINT(frame);
}

/* Sets fields[child] for each object that `object` dominates and refers to by a name. */
static void find_fields(const struct heap *heap, object_id object, uint32_t *fields)
{
    for (uint32_t ref = heap->first_ref[object]; ref < heap->first_ref[object + 1]; ref++) {
        uint32_t label = heap->labels[ref];
        object_id child = heap->refs[ref];
        if (label != LABEL_OF_NO_REF && label & LABEL_IS_NAME &&
            heap->flags[child] & OBJECT_IS_REACHED && heap->dominators[child] == object &&
            !fields[child])
            fields[child] = (label & LABEL_NUMBER) + 1;
    }
}

static uint32_t node_under(const struct builder *builder, uint32_t parent, object_id object,
                           uint32_t field)
{
    struct profile *profile = builder->profile;
    uint32_t frame = frame_of(builder, object, field);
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

static void mark_as_estimate(struct profile *profile, uint32_t node)
{
    for (; !profile_node(profile, node)->is_estimate; node = profile_node(profile, node)->parent)
        profile_node(profile, node)->is_estimate = true; /* the root is its own parent */
}

static uint32_t add_name(struct profile *profile, const char *name, bool is_type)
{
    return profile_add_frame(profile, (struct profile_frame){name, .is_library = is_type});
}

/* The line keeps holders of one name apart, such as a function's frames in two threads. */
static uint32_t add_distinct_holder(struct profile *profile, const struct heap *heap,
                                    uint32_t holder)
{
    const char *name = holder_without_data(heap_holder(heap, holder)->name);
    return profile_add_frame(profile, (struct profile_frame){name, .line = holder + 1});
}

uint32_t profile_holder_node(struct profile *profile, const struct heap *heap, uint32_t holder)
{
    return profile_find_child(profile, PROFILE_ROOT, add_distinct_holder(profile, heap, holder));
}

static struct error *add_heap(struct profile *profile, const struct heap *heap,
                              GHashTable *field_frames)
{
    g_autofree uint32_t *type_frames = g_new(uint32_t, heap->type_names->len);
    g_autofree uint32_t *holder_frames = g_new0(uint32_t, heap->holders->len);
    for (uint32_t i = 0; i < heap->holders->len; i++)
        holder_frames[i] =
            field_frames
                ? add_distinct_holder(profile, heap, i)
                : add_name(profile, holder_without_data(heap_holder(heap, i)->name), false);
    for (uint32_t i = 0; i < heap->type_names->len; i++)
        type_frames[i] = add_name(profile, heap->type_names->pdata[i], true);
    struct builder builder = {profile, heap, type_frames, holder_frames,
                              .field_frames = field_frames};
    builder.rest_frame = add_name(profile, HEAP_PROFILE_REST, true);
    builder.uncertain_frame = add_name(profile, UNCERTAIN_MARK, true);
    builder.large_size = retained_total(heap, WHOLE_HEAP) / LARGE_SHARE;

    /* Until an object's turn comes, its element holds the field that refers to it. */
    AUTO_SCRATCH uint32_t *nodes = NULL;
    TRY(SCRATCH_NEW(nodes, heap->count));
    for (uint32_t i = 0; i < heap->reached_count; i++) {
        TRY(progress_step("Grouping what is retained", i, heap->reached_count));
        object_id object = heap->dominators_first[i];
        nodes[object] =
            node_under(&builder, parent_of(&builder, nodes, object), object, nodes[object]);
        if (field_frames)
            find_fields(heap, object, nodes);
        profile_charge(profile, nodes[object],
                       heap_size_of(heap, object) + heap_external_size(heap, object));
        if (heap_external_is_estimate(heap, object))
            mark_as_estimate(profile, nodes[object]);
    }
    for (uint32_t i = 0; i < heap->holders->len; i++) {
        if (!g_str_equal(heap_holder(heap, i)->kind, HOLDER_MALLOC))
            continue;
        uint32_t node = profile_child(profile, PROFILE_ROOT, holder_frames[i]);
        profile_charge(profile, node, heap_holder(heap, i)->retained_external_size);
        mark_as_estimate(profile, node);
    }
    return NULL;
}

struct error *profile_add_heap(struct profile *profile, const struct heap *heap)
{
    return add_heap(profile, heap, NULL);
}

struct error *profile_add_heap_fields(struct profile *profile, const struct heap *heap)
{
    g_autoptr(GHashTable) field_frames = g_hash_table_new(NULL, NULL);
    return add_heap(profile, heap, field_frames);
}
