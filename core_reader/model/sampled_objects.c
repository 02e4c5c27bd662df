#include "core_reader/model/sampled_objects.h"

#include "core_reader/model/heap.h"
#include "core_reader/model/ring_reader.h"

#include <inttypes.h>

enum { SLOTS_PER_READ = 1024 };

/* A sample whose object is in the heap. */
struct found {
    object_id object;
    uint32_t stack; /* an offset in the ring */
    uint64_t bytes;
};

static struct error *damaged(void)
{
    return error_new("the recorder's table of samples is damaged.");
}

/* Adds the samples that lie in objects to `samples`, and the others to `outside` by address. */
static struct error *read_slots(struct target *target, address from, size_t count,
                                const struct heap *heap, GArray *samples, GHashTable *outside)
{
    struct ring_sample slots[SLOTS_PER_READ];
    TRY(target_read(target, from, slots, count * sizeof *slots));
    for (const struct ring_sample *slot = slots; slot < slots + count; slot++) {
        if (slot->object <= RING_SAMPLE_UNFINISHED)
            continue;
        if ((uint64_t)slot->bytes > MAX_ALLOCATION_BYTES)
            return damaged();
        struct found found = {heap_find_around(heap, slot->object), slot->stack,
                              (uint64_t)slot->bytes};
        if (found.object != NO_OBJECT)
            g_array_append_val(samples, found);
        else if (heap->owned_buffer_count)
            g_hash_table_insert(outside, GSIZE_TO_POINTER(slot->object),
                                g_memdup2(&found, sizeof found));
    }
    return NULL;
}

/* The other samples outside objects are left out: their memory is freed, or has no known owner. */
static void add_owned_buffers(const struct heap *heap, GHashTable *outside, GArray *samples)
{
    for (size_t i = 0; i < heap->owned_buffer_count && g_hash_table_size(outside); i++) {
        void *key = GSIZE_TO_POINTER(heap->owned_buffers[i].at);
        struct found *found = g_hash_table_lookup(outside, key);
        if (!found)
            continue;
        found->object = heap->owned_buffers[i].object;
        g_array_append_val(samples, *found);
        g_hash_table_remove(outside, key);
    }
}

/* After an error, `samples` has those that could be read. */
static struct error *read_table(struct target *target, struct ring_sample_table table,
                                const struct heap *heap, GArray *samples)
{
    if (table.slot_count > RING_MAX_SAMPLE_SLOTS)
        return damaged();
    struct error *first_error = NULL;
    g_autoptr(GHashTable) outside = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    for (uint64_t slot = 0; slot < table.slot_count; slot += SLOTS_PER_READ)
        error_keep_first(&first_error,
                         read_slots(target, table.address + slot * sizeof(struct ring_sample),
                                    MIN(table.slot_count - slot, SLOTS_PER_READ), heap, samples,
                                    outside));
    add_owned_buffers(heap, outside, samples);
    return first_error;
}

/* An object keeps only one stack, so the heaviest of its samples comes first. */
static int compare_objects(const void *one, const void *other)
{
    const struct found *a = one;
    const struct found *b = other;
    if (a->object == b->object)
        return (a->bytes < b->bytes) - (a->bytes > b->bytes);
    return (a->object > b->object) - (a->object < b->object);
}

static bool outweighs_traced(const GArray *samples, const struct heap *heap)
{
    uint64_t sampled = 0;
    uint64_t traced = 0;
    for (size_t i = 0; i < samples->len; i++)
        sampled += g_array_index(samples, struct found, i).bytes;
    for (size_t i = 0; i < heap->allocation_count; i++)
        traced += heap->allocations[i].bytes;
    return sampled / 2 > traced;
}

/* `numbers` maps the offsets of the stacks that are named already to their numbers in the heap. */
static struct error *add_sample(struct heap *heap, struct history_reader *reader,
                                GHashTable *numbers, struct found sample)
{
    void *key = GUINT_TO_POINTER(sample.stack);
    int32_t stack = GPOINTER_TO_INT(g_hash_table_lookup(numbers, key));
    if (!stack) {
        GArray *frames = NULL;
        TRY(history_name_stack(reader, sample.stack, &frames));
        stack = heap_add_allocation_stack(heap, (struct allocation_stack){frames});
        g_hash_table_insert(numbers, key, GINT_TO_POINTER(stack));
    }
    struct allocation *last =
        heap->allocation_count ? &heap->allocations[heap->allocation_count - 1] : NULL;
    if (!last || last->object != sample.object)
        return heap_add_allocation(heap, (struct allocation){sample.object, stack, sample.bytes});
    if (last->stack == stack) /* an object was sampled at several of its words */
        last->bytes = MIN(last->bytes + sample.bytes, MAX_ALLOCATION_BYTES);
    return NULL;
}

static struct error *add_table(struct heap *heap, struct target *target,
                               struct history_reader *reader, struct ring_sample_table table,
                               bool *is_traced)
{
    g_autoptr(GArray) samples = g_array_new(false, false, sizeof(struct found));
    struct error *first_error = read_table(target, table, heap, samples);
    if (!outweighs_traced(samples, heap))
        return first_error;
    *is_traced = false;
    heap_clear_allocations(heap);
    g_array_sort(samples, compare_objects);
    g_autoptr(GHashTable) numbers = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < samples->len; i++)
        error_keep_first(&first_error, add_sample(heap, reader, numbers,
                                                  g_array_index(samples, struct found, i)));
    return first_error;
}

/* The end of a `record -p` stops the sampling too, but that is as the user intended. */
static void warn_of_missing_samples(struct snapshot *snapshot, struct target *target)
{
    CLEANUP(ring_reader) struct ring_reader *ring = NULL;
    if (!succeeded(ring_reader_find(target, &ring)) || !ring || !ring->header.sampling.interval)
        return;
    const struct ring_sampling *sampling = &ring->header.sampling;
    const char *reason = sampling->stop_reason && succeeded(ring_reader_advance(ring))
                             ? ring_reader_intern(ring, sampling->stop_reason)
                             : NULL;
    if (reason && !g_str_equal(reason, RING_LEASE_ENDED))
        snapshot_warn(
            snapshot, SNAPSHOT_HEAP,
            error_new("some allocation sites are missing, since sampling stopped: %s.", reason));
    if (sampling->untracked_samples > 0)
        snapshot_warn(
            snapshot, SNAPSHOT_HEAP,
            error_advise(error_new("some allocation sites are missing, since the recorder had "
                                   "no room to follow %" PRId64 " samples.",
                                   sampling->untracked_samples),
                         "A longer interval for --allocations needs less room."));
}

void sampled_objects_add(struct snapshot *snapshot, struct program *program,
                         struct history_reader *reader)
{
    if (!snapshot->heap || !program->target || !(snapshot->parts & SNAPSHOT_ALLOCATIONS))
        return;
    CLEANUP(history_reader) struct history_reader *own = NULL;
    if (!reader)
        error_ignore(history_reader_open(program, &own)); /* the reports on history say why */
    reader = reader ?: own;
    if (!reader)
        return;
    /* If the process has ended meanwhile, a reader may still know the table from earlier reads. */
    struct ring_sample_table table = {0};
    struct error *error = history_find_sample_table(reader, &table);
    bool is_traced = snapshot->heap->allocation_count > 0;
    if (table.address) {
        error_ignore(error);
        error = add_table(snapshot->heap, program->target, reader, table, &is_traced);
    }
    snapshot_warn(snapshot, SNAPSHOT_HEAP,
                  error_context(error, "some allocation sites are missing"));
    if (!is_traced)
        warn_of_missing_samples(snapshot, program->target);
}
