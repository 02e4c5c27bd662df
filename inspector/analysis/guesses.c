/* Keeps a guessed reference only if no path with fewer guesses reaches its object. The search goes
 * in rounds: each follows exact references, and the next starts from the guesses that it met. */
#include "inspector/analysis/analysis.h"

#include "core_reader/base/bitmap.h"
#include "core_reader/base/progress.h"

struct search {
    struct heap *heap;
    uint64_t *is_guess; /* a bit for each reference */
    uint64_t *seen, *seen_in_round;
    object_id *queue;
    uint32_t head, tail;
};

static void search_clear(struct search *search)
{
    scratch_clear(&search->is_guess);
    scratch_clear(&search->seen);
    scratch_clear(&search->seen_in_round);
    scratch_clear(&search->queue);
}

static inline void enter(struct search *search, object_id object)
{
    if (!bitmap_has(search->seen, object)) {
        bitmap_add(search->seen, object);
        search->queue[search->tail++] = object;
    }
}

static bool is_dead(const struct heap *heap, object_id object)
{
    return heap->flags[object] & OBJECT_IS_DEAD;
}

static void drop_ref(struct heap *heap, object_id from, uint32_t ref)
{
    heap->refs[ref] = from;
    if (heap->keeps_labels)
        heap->labels[ref] = LABEL_OF_NO_REF;
}

static void enter_roots(struct search *search, bool are_exact)
{
    const struct heap *heap = search->heap;
    for (size_t i = 0; i < heap->root_count; i++) {
        const struct root *root = &heap->roots[i];
        if (heap_holder(heap, root->holder)->is_exact == are_exact &&
            (are_exact || !is_dead(heap, root->object)))
            enter(search, root->object);
    }
}

/* An uncertain object may be garbage, so its references to dead objects are dropped. */
static struct error *follow_exact_refs(struct search *search, bool is_certain)
{
    struct heap *heap = search->heap;
    for (; search->head < search->tail; search->head++) {
        TRY(progress_step("Checking possible pointers", search->head, heap->count));
        object_id from = search->queue[search->head];
        for (uint32_t ref = heap->first_ref[from]; ref < heap->first_ref[from + 1]; ref++) {
            if (!is_certain && is_dead(heap, heap->refs[ref]))
                drop_ref(heap, from, ref);
            else if (!bitmap_has(search->is_guess, ref))
                enter(search, heap->refs[ref]);
        }
    }
    return NULL;
}

/* Starts a round by following the guesses of the objects that were queued from index `first` on. */
static void follow_guesses(struct search *search, uint32_t first)
{
    struct heap *heap = search->heap;
    for (uint32_t i = first; i < search->head; i++) {
        object_id from = search->queue[i];
        for (uint32_t ref = heap->first_ref[from]; ref < heap->first_ref[from + 1]; ref++) {
            object_id to = heap->refs[ref];
            if (!bitmap_has(search->is_guess, ref))
                continue;
            bool is_explained =
                bitmap_has(search->seen, to) && !bitmap_has(search->seen_in_round, to);
            if (is_explained || is_dead(heap, to)) {
                drop_ref(heap, from, ref);
                continue;
            }
            bitmap_add(search->seen_in_round, to);
            enter(search, to);
        }
    }
    for (uint32_t i = search->head; i < search->tail; i++)
        bitmap_remove(search->seen_in_round, search->queue[i]);
}

static struct error *allocate(struct search *search)
{
    const struct heap *heap = search->heap;
    TRY(SCRATCH_NEW(search->is_guess, bitmap_words(heap->ref_count)));
    TRY(SCRATCH_NEW(search->seen, bitmap_words(heap->count)));
    TRY(SCRATCH_NEW(search->seen_in_round, bitmap_words(heap->count)));
    TRY(SCRATCH_NEW(search->queue, heap->count));
    for (size_t i = 0; i < heap->guess_count; i++)
        bitmap_add(search->is_guess, heap->guesses[i]);
    return NULL;
}

struct error *guesses_settle(struct heap *heap, uint64_t **explained)
{
    if (heap->guess_count == 0)
        return NULL;
    __attribute__((cleanup(search_clear))) struct search search = {heap};
    TRY(allocate(&search));
    enter_roots(&search, true);
    TRY(follow_exact_refs(&search, true));
    TRY(SCRATCH_NEW(*explained, bitmap_words(heap->count)));
    memcpy(*explained, search.seen, bitmap_words(heap->count) * sizeof *search.seen);

    for (uint32_t first = 0, round = 1; round == 1 || first < search.tail; round++) {
        follow_guesses(&search, first);
        first = search.head;
        if (round == 1)
            enter_roots(&search, false);
        TRY(follow_exact_refs(&search, false));
    }
    return NULL;
}

void guesses_flag(struct heap *heap, const uint64_t *explained)
{
    for (object_id object = 0; explained && object < heap->count; object++) {
        if (heap->flags[object] & OBJECT_IS_REACHED && !bitmap_has(explained, object))
            heap->flags[object] |= OBJECT_IS_UNCERTAIN;
    }
}
