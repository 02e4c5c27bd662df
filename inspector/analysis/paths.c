/* Finds the shortest path from a root to each object, and groups objects with similar paths. */
#include "inspector/analysis/analysis.h"

#include "core_reader/base/hash.h"
#include "core_reader/base/progress.h"

struct search {
    struct heap *heap;
    uint32_t head, tail;
    uint8_t excluded_flags; /* objects with these flags are not entered */
};

static inline void enter(struct search *search, object_id object, uint32_t parent)
{
    struct heap *heap = search->heap;
    if ((heap->flags[object] & (OBJECT_IS_REACHED | search->excluded_flags)) != OBJECT_IS_REACHED)
        return;
    heap->flags[object] |= OBJECT_MARK;
    heap->parents[object] = parent;
    heap->nearest_first[search->tail++] = object;
}

/* Kinds of root, in order of preference as the start of a path. */
enum rank { USERS_GLOBAL, USERS_FRAME, GLOBAL, FRAME, UNCERTAIN };

static enum rank rank_of(const struct heap *heap, const struct holder *holder)
{
    if (!holder->is_exact)
        return UNCERTAIN;
    if (heap_origin_of(heap, holder->name) == ORIGIN_USER)
        return holder_is_frame(holder) ? USERS_FRAME : USERS_GLOBAL;
    return holder_is_frame(holder) ? FRAME : GLOBAL;
}

/* Each stage loads what the next one needs, for objects that are still waiting in the queue. */
static PREFETCHING void prefetch(const struct search *search)
{
    enum { STAGE = 8 };
    const struct heap *heap = search->heap;
    if (search->tail - search->head <= 3 * STAGE)
        return;
    const object_id *next = &heap->nearest_first[search->head];
    __builtin_prefetch(&heap->first_ref[next[3 * STAGE]]);
    __builtin_prefetch(&heap->refs[heap->first_ref[next[2 * STAGE]]]);
    uint32_t first = heap->first_ref[next[STAGE]];
    for (uint32_t ref = first; ref < MIN(heap->first_ref[next[STAGE] + 1], first + STAGE); ref++) {
        __builtin_prefetch(&heap->flags[heap->refs[ref]], 1);
        __builtin_prefetch(&heap->parents[heap->refs[ref]], 1);
    }
}

static struct error *search_from(struct search *search, enum rank rank)
{
    const struct heap *heap = search->heap;
    search->excluded_flags = OBJECT_MARK | (rank == UNCERTAIN ? 0 : OBJECT_IS_UNCERTAIN);
    if (rank == UNCERTAIN && heap->guess_count)
        search->head = 0; /* revisit all objects, now following their guesses */
    for (size_t i = 0; i < heap->root_count; i++) {
        if (rank_of(heap, heap_holder(heap, heap->roots[i].holder)) == rank)
            enter(search, heap->roots[i].object, PARENT_IS_ROOT | (uint32_t)i);
    }
    for (; search->head < search->tail; search->head++) {
        TRY(progress_step("Finding the shortest paths", search->head, heap->reached_count));
        prefetch(search);
        object_id object = heap->nearest_first[search->head];
        for (uint32_t ref = heap->first_ref[object]; ref < heap->first_ref[object + 1]; ref++)
            enter(search, heap->refs[ref], object);
    }
    return NULL;
}

struct error *paths_compute(struct heap *heap)
{
    TRY(SCRATCH_NEW(heap->parents, heap->count));
    TRY(SCRATCH_NEW(heap->nearest_first, heap->reached_count));
    struct search search = {heap};
    for (enum rank rank = USERS_GLOBAL; rank <= UNCERTAIN; rank++)
        TRY(search_from(&search, rank));
    heap_clear_flags(heap, OBJECT_MARK);
    return NULL;
}

bool paths_find_root(struct heap *heap, object_id object)
{
    for (uint32_t steps = 0; heap->parents[object] != NO_OBJECT; object = heap->parents[object]) {
        object_id parent = heap->parents[object];
        if (++steps > heap->count || !(heap->flags[parent] & OBJECT_IS_REACHED) ||
            heap->first_ref[parent] == heap->first_ref[parent + 1])
            return false;
    }
    for (enum rank rank = USERS_GLOBAL; rank <= UNCERTAIN; rank++) {
        for (size_t i = 0; i < heap->root_count; i++) {
            if (heap->roots[i].object == object &&
                rank_of(heap, heap_holder(heap, heap->roots[i].holder)) == rank) {
                heap->parents[object] = PARENT_IS_ROOT | (uint32_t)i;
                return true;
            }
        }
    }
    return false;
}

/* The shape of a path: its holder and its sequence of types, with repeats collapsed. Each shape is
 * a shorter shape plus one type. The first shapes are the holders alone. */
struct shape {
    uint32_t shorter, type;
    struct path_group group;
};

#define NO_SHAPE UINT32_MAX

struct shapes {
    struct shape *all;
    uint32_t count;
    GHashTable *longer; /* from a shape and a type to the extended shape */
};

/* If adding `type` makes the sequence end in a repeat, returns the shape without the repeat. */
static uint32_t find_repeat(const struct shapes *shapes, uint32_t shape, uint32_t type)
{
    uint32_t types[2 * MAX_PERIOD] = {type};
    uint32_t ends[2 * MAX_PERIOD] = {NO_SHAPE};
    for (size_t length = 1; length < G_N_ELEMENTS(types) && shapes->all[shape].shorter != NO_SHAPE;
         length++) {
        ends[length] = shape;
        types[length] = shapes->all[shape].type;
        shape = shapes->all[shape].shorter;
        size_t period = (length + 1) / 2;
        if (length % 2 && memcmp(types, types + period, period * sizeof *types) == 0)
            return ends[period];
    }
    return NO_SHAPE;
}

static struct error *add_shape(struct shapes *shapes, uint32_t shorter, uint32_t type)
{
    TRY(SCRATCH_FIT(shapes->all, (size_t)shapes->count + 1));
    shapes->all[shapes->count++] = (struct shape){shorter, type};
    return NULL;
}

static struct error *extend_shape(struct shapes *shapes, uint32_t type, uint32_t *shape)
{
    void *key = GSIZE_TO_POINTER((uint64_t)type << 32 | *shape);
    void *found = NULL;
    if (g_hash_table_lookup_extended(shapes->longer, key, NULL, &found)) {
        *shape = GPOINTER_TO_UINT(found);
        return NULL;
    }
    uint32_t repeat = find_repeat(shapes, *shape, type);
    if (repeat == NO_SHAPE)
        TRY(add_shape(shapes, *shape, type));
    *shape = repeat == NO_SHAPE ? shapes->count - 1 : repeat;
    g_hash_table_insert(shapes->longer, key, GUINT_TO_POINTER(*shape));
    return NULL;
}

static void mark_paths_to(struct heap *heap, const bool *is_wanted)
{
    for (uint32_t i = heap->reached_count; i-- > 0;) {
        object_id object = heap->nearest_first[i];
        heap->flags[object] |= is_wanted[heap->types[object]] ? OBJECT_MARK : 0;
        if (!(heap->parents[object] & PARENT_IS_ROOT))
            heap->flags[heap->parents[object]] |= heap->flags[object] & OBJECT_MARK;
    }
}

static struct error *find_shapes(const struct heap *heap, const bool *is_wanted,
                                 struct shapes *shapes)
{
    AUTO_SCRATCH uint32_t *shape_of = NULL;
    TRY(SCRATCH_NEW(shape_of, heap->count));
    TRY(SCRATCH_NEW(shapes->all, heap->holders->len));
    for (uint32_t holder = 0; holder < heap->holders->len; holder++)
        TRY(add_shape(shapes, NO_SHAPE, 0));
    for (uint32_t i = 0; i < heap->reached_count; i++) {
        TRY(progress_step("Grouping the paths", i, heap->reached_count));
        object_id object = heap->nearest_first[i];
        if (!(heap->flags[object] & OBJECT_MARK))
            continue;
        uint32_t parent = heap->parents[object];
        shape_of[object] = parent & PARENT_IS_ROOT ? heap->roots[parent & ~PARENT_IS_ROOT].holder
                                                   : shape_of[parent];
        TRY(extend_shape(shapes, heap->types[object], &shape_of[object]));
        struct path_group *group = &shapes->all[shape_of[object]].group;
        if (is_wanted[heap->types[object]])
            *group = (struct path_group){group->count + 1,
                                         group->size + heap_size_of(heap, object) +
                                             heap_external_size(heap, object),
                                         object};
    }
    return NULL;
}

static int compare_groups(const void *one, const void *other)
{
    const struct path_group *a = one;
    const struct path_group *b = other;
    return a->count != b->count ? (a->count < b->count) - (a->count > b->count)
                                : (a->size < b->size) - (a->size > b->size);
}

struct error *paths_group(struct heap *heap, const bool *is_wanted, GArray *groups)
{
    g_autoptr(GHashTable) longer = g_hash_table_new(hash_wide_key, NULL);
    struct shapes shapes = {.longer = longer};
    mark_paths_to(heap, is_wanted);
    struct error *error = find_shapes(heap, is_wanted, &shapes);
    heap_clear_flags(heap, OBJECT_MARK);
    for (uint32_t i = 0; i < shapes.count; i++) {
        if (shapes.all[i].group.count)
            g_array_append_val(groups, shapes.all[i].group);
    }
    scratch_clear(&shapes.all);
    g_array_sort(groups, compare_groups);
    return error;
}
