/* Marks the objects that are reachable from the roots, as a garbage collector would. */
#include "inspector/analysis/analysis.h"

#include "core_reader/base/bitmap.h"
#include "core_reader/base/progress.h"

enum { LOOK_AHEAD = 16, IS_AWAITED = OBJECT_SECOND_MARK };

struct marker {
    struct heap *heap;
    object_id *queue;
    uint64_t *seen;
    uint32_t head, tail;
    uint8_t flags;        /* to set on the objects that are marked */
    GHashTable *awaiting; /* an object to the GSList of conditions that wait for it */
    bool has_unknown_holder;
    uint32_t unknown_holder;
};

/* Whether an object is already known to be reached or dead. */
static inline bool is_settled(uint8_t flags)
{
    return flags & (OBJECT_IS_REACHED | OBJECT_IS_DEAD);
}

static inline void mark(struct marker *marker, object_id object)
{
    uint8_t *flags = &marker->heap->flags[object];
    if (bitmap_has(marker->seen, object) ||
        (marker->flags & OBJECT_IS_UNCERTAIN && is_settled(*flags)))
        return;
    bitmap_add(marker->seen, object);
    *flags |= marker->flags;
    marker->queue[marker->tail++] = object;
}

static struct error *add_unknown_root(struct marker *marker, object_id object)
{
    struct heap *heap = marker->heap;
    if (is_settled(heap->flags[object]))
        return NULL;
    mark(marker, object);
    if (!marker->has_unknown_holder)
        marker->unknown_holder =
            heap_add_holder(heap, (struct holder){HOLDER_UNKNOWN, UNKNOWN_ROOT});
    marker->has_unknown_holder = true;
    return heap_add_root(heap, marker->unknown_holder, object);
}

/* Follows a conditional reference if all its keys are reached, or else waits for the next key. */
static struct error *check_condition(struct marker *marker, struct condition *condition)
{
    struct heap *heap = marker->heap;
    for (; condition->key_count; condition->first_key++, condition->key_count--) {
        object_id key = heap->keys[condition->first_key];
        if (heap->flags[key] & OBJECT_IS_REACHED)
            continue;
        GSList *others = NULL;
        g_hash_table_steal_extended(marker->awaiting, GUINT_TO_POINTER(key), NULL,
                                    (void **)&others);
        g_hash_table_insert(marker->awaiting, GUINT_TO_POINTER(key),
                            g_slist_prepend(others, condition));
        heap->flags[key] |= IS_AWAITED;
        return NULL;
    }
    if (marker->flags & OBJECT_IS_UNCERTAIN)
        return add_unknown_root(marker, condition->target);
    heap->refs[condition->ref] = condition->target;
    mark(marker, condition->target);
    return NULL;
}

static struct error *wake_conditions(struct marker *marker, object_id key)
{
    for (GSList *each = g_hash_table_lookup(marker->awaiting, GUINT_TO_POINTER(key)); each;
         each = each->next)
        TRY(check_condition(marker, each->data));
    return NULL;
}

/* Marks breadth first, so that the queue tells what to prefetch. */
static struct error *mark_from_queue(struct marker *marker)
{
    const struct heap *heap = marker->heap;
    const uint32_t *first_ref = heap->first_ref;
    const object_id *refs = heap->refs;
    for (; marker->head < marker->tail; marker->head++) {
        TRY(progress_step("Marking what is reachable", marker->head, heap->count));
        const object_id *next = marker->queue + marker->head;
        if (marker->tail - marker->head > 2 * LOOK_AHEAD) {
            __builtin_prefetch(&first_ref[next[2 * LOOK_AHEAD]]);
            __builtin_prefetch(&refs[first_ref[next[LOOK_AHEAD]]]);
        }
        for (uint32_t ref = first_ref[*next], end = first_ref[*next + 1]; ref < end; ref++)
            mark(marker, refs[ref]);
        if (heap->condition_count && heap->flags[*next] & IS_AWAITED)
            TRY(wake_conditions(marker, *next));
    }
    return NULL;
}

static struct error *mark_from_roots(struct marker *marker, bool are_exact)
{
    const struct heap *heap = marker->heap;
    marker->flags = OBJECT_IS_REACHED | (are_exact ? 0 : OBJECT_IS_UNCERTAIN);
    for (size_t i = 0; i < heap->root_count; i++) {
        if (heap_holder(heap, heap->roots[i].holder)->is_exact == are_exact)
            mark(marker, heap->roots[i].object);
    }
    return mark_from_queue(marker);
}

static bool is_certain(const struct heap *heap, object_id object)
{
    return (heap->flags[object] & (OBJECT_IS_REACHED | OBJECT_IS_UNCERTAIN)) == OBJECT_IS_REACHED;
}

static struct error *settle_faults(struct heap *heap)
{
    size_t kept = 0;
    for (size_t i = 0; i < heap->fault_count; i++) {
        if (heap->faults[i].object == NO_OBJECT || is_certain(heap, heap->faults[i].object))
            heap->faults[kept++] = heap->faults[i];
    }
    heap->fault_count = kept;
    for (object_id object = 0; object < heap->count; object++) {
        if (heap->flags[object] & OBJECT_IS_DEAD && is_certain(heap, object))
            TRY(heap_add_fault(
                heap,
                (struct fault){.at = heap_address_of(heap, object),
                               .object = object,
                               .field = -1,
                               .problem = "it is reachable, but the collector is about to free it",
                               .hides_objects = true}));
    }
    for (size_t i = 0; i < heap->fault_count; i++)
        heap->lacks_roots |= heap->faults[i].hides_objects;
    return NULL;
}

/* Gives unreached objects unknown roots: first unreferenced objects, then one in each cycle. */
static struct error *add_unknown_roots(struct marker *marker, uint8_t left_out)
{
    struct heap *heap = marker->heap;
    for (object_id object = 0; object < heap->count; object++) {
        if (is_settled(heap->flags[object]) || heap->flags[object] & left_out)
            continue;
        for (uint32_t ref = heap->first_ref[object]; ref < heap->first_ref[object + 1]; ref++)
            heap->flags[heap->refs[ref]] |= OBJECT_MARK;
    }
    for (int round = 0; round < 2; round++) {
        for (object_id object = 0; object < heap->count; object++) {
            if (heap->flags[object] & (left_out | (round == 0 ? OBJECT_MARK : 0)))
                continue;
            TRY(add_unknown_root(marker, object));
            TRY(mark_from_queue(marker));
        }
    }
    return NULL;
}

static int liveness(const struct heap *heap, object_id object)
{
    return is_certain(heap, object) + !!(heap->flags[object] & OBJECT_IS_REACHED);
}

/* Counts each shared buffer once, for the largest of its most certainly live owners. */
static void charge_shared_buffers(struct heap *heap)
{
    g_autofree struct external **payers = g_new0(struct external *, heap->shared_buffers->len + 1);
    for (size_t i = 0; i < heap->external_count; i++) {
        struct external *external = &heap->externals[i];
        struct external **payer = &payers[external->buffer];
        int lead = *payer ? liveness(heap, external->object) - liveness(heap, (*payer)->object) : 1;
        if (!*payer || lead > 0 || (lead == 0 && external->size > (*payer)->size))
            *payer = external;
    }
    for (size_t i = 0; i < heap->external_count; i++) {
        struct external *external = &heap->externals[i];
        if (external->buffer)
            external->size =
                payers[external->buffer] == external
                    ? g_array_index(heap->shared_buffers, uint64_t, external->buffer - 1)
                    : 0;
    }
}

static int compare_roots(const void *one, const void *other, void *heap)
{
    const struct root *a = one;
    const struct root *b = other;
    if (a->holder == b->holder)
        return (a->object > b->object) - (a->object < b->object);
    int exactness = heap_holder(heap, b->holder)->is_exact - heap_holder(heap, a->holder)->is_exact;
    return exactness ?: (a->holder > b->holder) - (a->holder < b->holder);
}

void roots_sort(struct heap *heap)
{
    if (heap->root_count)
        qsort_r(heap->roots, heap->root_count, sizeof *heap->roots, compare_roots, heap);
}

/* Removes duplicate roots, and inexact roots of objects that exact roots reach anyway. */
static void tidy_roots(struct heap *heap)
{
    roots_sort(heap);
    size_t kept = 0;
    for (size_t i = 0; i < heap->root_count; i++) {
        struct root root = heap->roots[i];
        bool is_repeat = kept && compare_roots(&heap->roots[kept - 1], &root, heap) == 0;
        if (!is_repeat && (heap_holder(heap, root.holder)->is_exact ||
                           heap->flags[root.object] & OBJECT_IS_UNCERTAIN))
            heap->roots[kept++] = root;
    }
    heap->root_count = kept;
}

static void drop_failed_conditions(struct heap *heap)
{
    for (size_t i = 0; i < heap->condition_count && heap->keeps_labels; i++) {
        if (heap->refs[heap->conditions[i].ref] != heap->conditions[i].target)
            heap->labels[heap->conditions[i].ref] = LABEL_OF_NO_REF;
    }
}

static void take_as_reached(struct heap *heap, const uint64_t *certain)
{
    for (object_id object = 0; object < heap->count; object++) {
        heap->flags[object] |= bitmap_has(certain, object) ? OBJECT_IS_REACHED : 0;
        heap->reached_count += bitmap_has(certain, object);
    }
}

struct error *reach_compute(struct heap *heap, const uint64_t *certain)
{
    AUTO_SCRATCH object_id *queue = NULL;
    AUTO_SCRATCH uint64_t *seen = NULL;
    TRY(SCRATCH_NEW(queue, heap->count));
    TRY(SCRATCH_NEW(seen, bitmap_words(heap->count)));
    g_autoptr(GHashTable) awaiting =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_slist_free);
    struct marker marker = {.heap = heap, .queue = queue, .seen = seen, .awaiting = awaiting};
    for (size_t i = 0; i < heap->condition_count; i++)
        TRY(check_condition(&marker, &heap->conditions[i]));
    if (certain)
        take_as_reached(heap, certain);
    else
        TRY(mark_from_roots(&marker, true));
    TRY(mark_from_roots(&marker, false));
    TRY(settle_faults(heap));
    if (heap->lacks_roots_of_old)
        TRY(add_unknown_roots(&marker, OBJECT_IS_YOUNG));
    if (heap->lacks_roots)
        TRY(add_unknown_roots(&marker, 0));
    heap->reached_count += marker.tail;
    heap_clear_flags(heap, OBJECT_MARK | IS_AWAITED);
    drop_failed_conditions(heap);
    charge_shared_buffers(heap);
    tidy_roots(heap);
    return NULL;
}
