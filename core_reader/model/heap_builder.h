/* Builds a heap graph. Add every object by ascending address, and call heap_end_objects. Then add
 * the roots, and each object's references after heap_begin_refs. Finish with heap_end_refs. */
#pragma once

#include "core_reader/model/heap.h"

enum {
    HEAP_MAX_OBJECTS = INT32_MAX,
    INDEX_ADDRESS_BITS = 48, /* a heap dump may be from AArch64 */
    INDEX_SPAN_BITS = 24,
    INDEX_UNITS_PER_ENTRY = 32,
    INDEX_ENTRIES_PER_SPAN = (1 << INDEX_SPAN_BITS) / HEAP_UNIT / INDEX_UNITS_PER_ENTRY,
};

/* Part of the index from addresses to objects: a bit for each HEAP_UNIT at which an object starts,
 * and the id of the first such object. */
struct index_entry {
    uint32_t starts;
    object_id first;
};

struct error *heap_grow_objects(struct heap *heap);
struct error *heap_grow_refs(struct heap *heap);
struct error *heap_prepare_unusual_object(struct heap *heap, address at, uint64_t units);
struct error *heap_too_large(const char *what) RETURNS_NONNULL;

static inline struct error *heap_add_object(struct heap *heap, address at, uint64_t units,
                                            uint32_t type, uint8_t flags)
{
    if (G_UNLIKELY(heap->count == heap->object_capacity))
        TRY(heap_grow_objects(heap));
    if (G_UNLIKELY(units >= LARGE_UNITS || !heap->count ||
                   at >> 32 != heap->upper_halves[heap->upper_half_count - 1].bits))
        TRY(heap_prepare_unusual_object(heap, at, units));
    object_id object = heap->count++;
    heap->low_addresses[object] = (uint32_t)at;
    heap->small_units[object] = (uint8_t)MIN(units, LARGE_UNITS);
    heap->types[object] = type;
    heap->flags[object] = flags;
    return NULL;
}

struct error *heap_end_objects(struct heap *heap);

static inline struct index_entry *heap_index_entry(const struct heap *heap, address at)
{
    size_t span = heap->index.spans[at >> INDEX_SPAN_BITS];
    return &heap->index.entries[span * INDEX_ENTRIES_PER_SPAN +
                                at / HEAP_UNIT / INDEX_UNITS_PER_ENTRY % INDEX_ENTRIES_PER_SPAN];
}

/* The object that starts at an address. Works between heap_end_objects and heap_end_refs. */
static inline object_id heap_find(const struct heap *heap, address at)
{
    if (at % HEAP_UNIT || at >> INDEX_ADDRESS_BITS)
        return NO_OBJECT;
    struct index_entry entry = *heap_index_entry(heap, at);
    uint32_t bit = 1U << at / HEAP_UNIT % INDEX_UNITS_PER_ENTRY;
    return entry.starts & bit ? entry.first + (uint32_t)__builtin_popcount(entry.starts & (bit - 1))
                              : NO_OBJECT;
}

static inline void heap_begin_refs(struct heap *heap, object_id object)
{
    heap->first_ref[object] = heap->ref_count;
}

static inline struct error *heap_add_ref(struct heap *heap, object_id to, uint32_t label)
{
    if (G_UNLIKELY(heap->ref_count == heap->ref_capacity))
        TRY(heap_grow_refs(heap));
    if (heap->keeps_labels)
        heap->labels[heap->ref_count] = label;
    heap->refs[heap->ref_count++] = to;
    return NULL;
}

/* Adds a guessed reference. It counts only if no path with fewer guesses reaches its object. */
struct error *heap_add_guess(struct heap *heap, object_id to, uint32_t label);

struct error *heap_add_variable(struct heap *heap, struct variable variable);

/* Returns the name's index in type_names, and adds the name if it is new. */
uint32_t heap_type_number(struct heap *heap, const char *interned_name);

/* A label for a name, which may be temporary. */
uint32_t heap_label(struct heap *heap, const char *name);

/* Adds a reference from the current object that counts only if all `keys` are reached too. */
struct error *heap_add_conditional_ref(struct heap *heap, object_id from, object_id to,
                                       uint32_t label, const GArray *keys);

/* Call this for objects in the order of their ids. */
struct error *heap_add_external(struct heap *heap, struct external external);

void heap_end_refs(struct heap *heap);
