#include "core_reader/model/heap_builder.h"

#include "core_reader/base/intern.h"

#include <inttypes.h>

enum { FIRST_CAPACITY = 1024 };

struct error *heap_too_large(const char *what)
{
    return error_new("the heap has %s, which is more than gcwhy can hold.", what);
}

static size_t next_capacity(size_t count, size_t limit)
{
    return MIN(MAX(count + count / 2, FIRST_CAPACITY), limit);
}

struct error *heap_grow_objects(struct heap *heap)
{
    if (heap->count >= HEAP_MAX_OBJECTS)
        return heap_too_large("2^31 objects or more");
    size_t capacity = next_capacity(heap->count, HEAP_MAX_OBJECTS);
    TRY(SCRATCH_FIT(heap->low_addresses, capacity));
    TRY(SCRATCH_FIT(heap->small_units, capacity));
    TRY(SCRATCH_FIT(heap->types, capacity));
    TRY(SCRATCH_FIT(heap->flags, capacity));
    heap->object_capacity = (uint32_t)capacity;
    return NULL;
}

/* Stores what does not fit the arrays by object: a new upper half of the address, or a large size.
 */
struct error *heap_prepare_unusual_object(struct heap *heap, address at, uint64_t units)
{
    if (units > UINT32_MAX)
        return heap_too_large("an object of 32 GiB or more");
    if (units >= LARGE_UNITS) {
        TRY(SCRATCH_FIT(heap->large_sizes, heap->large_size_count + 1));
        heap->large_sizes[heap->large_size_count++] =
            (struct large_size){heap->count, (uint32_t)units};
    }
    if (!heap->count || at >> 32 != heap->upper_halves[heap->upper_half_count - 1].bits) {
        TRY(SCRATCH_FIT(heap->upper_halves, heap->upper_half_count + 1));
        heap->upper_halves[heap->upper_half_count++] =
            (struct upper_half){heap->count, (uint32_t)(at >> 32)};
    }
    return NULL;
}

struct error *heap_grow_refs(struct heap *heap)
{
    if (heap->ref_count == UINT32_MAX)
        return heap_too_large("2^32 references or more");
    size_t capacity = next_capacity(heap->ref_count, UINT32_MAX);
    if (heap->keeps_labels)
        TRY(SCRATCH_FIT(heap->labels, capacity));
    TRY(SCRATCH_FIT(heap->refs, capacity));
    heap->ref_capacity = (uint32_t)capacity;
    return NULL;
}

/* Numbers the 16 MiB spans of addresses that hold objects. All empty spans share the number 0. */
static struct error *number_spans(struct heap *heap, size_t *count)
{
    size_t all_spans = (size_t)1 << (INDEX_ADDRESS_BITS - INDEX_SPAN_BITS);
    size_t size = all_spans * sizeof *heap->index.spans;
    TRY(scratch_create_sparse(&heap->index.spans, size, size / 2)); /* no heap fills half of it */
    address previous = 0;
    for (object_id object = 0; object < heap->count; object++) {
        address at = heap_address_of(heap, object);
        if (at <= previous || at % HEAP_UNIT || at >> INDEX_ADDRESS_BITS)
            return error_new("there cannot be an object at %#" PRIx64 ".", at);
        if (!previous || at >> INDEX_SPAN_BITS != previous >> INDEX_SPAN_BITS)
            heap->index.spans[at >> INDEX_SPAN_BITS] = (uint32_t)++ * count;
        previous = at;
    }
    return NULL;
}

struct error *heap_end_objects(struct heap *heap)
{
    size_t spans = 0;
    if (heap->count) {
        scratch_shrink(&heap->low_addresses, heap->count * sizeof *heap->low_addresses);
        scratch_shrink(&heap->types, heap->count * sizeof *heap->types);
        scratch_shrink(&heap->small_units, heap->count);
        scratch_shrink(&heap->flags, heap->count);
    }
    TRY(number_spans(heap, &spans));
    TRY(SCRATCH_NEW(heap->index.entries, (spans + 1) * INDEX_ENTRIES_PER_SPAN));
    for (object_id object = heap->count; object-- > 0;) {
        address at = heap_address_of(heap, object);
        struct index_entry *entry = heap_index_entry(heap, at);
        entry->starts |= 1U << at / HEAP_UNIT % INDEX_UNITS_PER_ENTRY;
        entry->first = object;
    }
    return SCRATCH_NEW(heap->first_ref, (size_t)heap->count + 1);
}

struct error *heap_add_guess(struct heap *heap, object_id to, uint32_t label)
{
    TRY(SCRATCH_FIT(heap->guesses, heap->guess_count + 1));
    heap->guesses[heap->guess_count++] = heap->ref_count;
    return heap_add_ref(heap, to, label | LABEL_IS_GUESS);
}

struct error *heap_add_variable(struct heap *heap, struct variable variable)
{
    TRY(SCRATCH_FIT(heap->variables, heap->variable_count + 1));
    heap->variables[heap->variable_count++] = variable;
    return NULL;
}

static uint32_t number_in(GPtrArray *names, GHashTable *numbers, const char *interned_name)
{
    void *key = (void *)interned_name;
    if (!g_hash_table_contains(numbers, key)) {
        g_hash_table_insert(numbers, key, GUINT_TO_POINTER(names->len));
        g_ptr_array_add(names, key);
    }
    return GPOINTER_TO_UINT(g_hash_table_lookup(numbers, key));
}

uint32_t heap_type_number(struct heap *heap, const char *interned_name)
{
    return number_in(heap->type_names, heap->type_numbers, interned_name);
}

uint32_t heap_label(struct heap *heap, const char *name)
{
    return LABEL_IS_NAME | number_in(heap->label_names, heap->label_numbers, intern_text(name));
}

struct error *heap_add_conditional_ref(struct heap *heap, object_id from, object_id to,
                                       uint32_t label, const GArray *keys)
{
    TRY(SCRATCH_FIT(heap->conditions, heap->condition_count + 1));
    TRY(SCRATCH_FIT(heap->keys, heap->key_count + 1 + keys->len));
    heap->conditions[heap->condition_count++] =
        (struct condition){heap->ref_count, to, (uint32_t)heap->key_count, 1 + keys->len};
    heap->keys[heap->key_count++] = from;
    for (size_t i = 0; i < keys->len; i++)
        heap->keys[heap->key_count++] = g_array_index(keys, object_id, i);
    return heap_add_ref(heap, from, label);
}

struct error *heap_add_external(struct heap *heap, struct external external)
{
    TRY(SCRATCH_FIT(heap->externals, heap->external_count + 1));
    heap->externals[heap->external_count++] = external;
    heap->flags[external.object] |= OBJECT_HAS_EXTERNAL;
    return NULL;
}

void heap_end_refs(struct heap *heap)
{
    heap->first_ref[heap->count] = heap->ref_count;
    if (heap->refs)
        scratch_shrink(&heap->refs, heap->ref_count * sizeof *heap->refs);
    scratch_clear(&heap->index.spans);
    scratch_clear(&heap->index.entries);
}
