/* Gives libgc objects their C or C++ types. A type comes from the DWARF of a global pointer that
 * leads to the object, directly or through other objects, or from the object's vtable. */
#include "core_reader/base/progress.h"
#include "core_reader/boehm/graph.h"
#include "core_reader/native/names.h"

enum { LOOK_AHEAD = 16, BATCH = 64, RECENT_TARGETS = 64, RECENT_WORDS = 1024, WORD_BITS = 64 };
enum { SORTED_SHARE = 1024 }; /* a level below 1/1024 of the heap is not worth sorting */

struct pending {
    address at;
    struct native_type *pointer;
    object_id object;
};

struct typing {
    struct graph *graph;
    GHashTable *object_types; /* maps a type, plus is_in_larger, to an index plus one */
    struct recent {
        uintptr_t key;
        uint32_t found;
    } recent[RECENT_TARGETS];
    const unaligned_word *words; /* of the value whose pointers are being followed */
    struct pending batch[BATCH];
    size_t batch_size;
    object_id *queue; /* of typed objects that have pointers */
    uint32_t tail;
    uint64_t *in_level; /* a bit for each object; used only to sort a level */
};

static bool is_scalar(const struct native_type *type)
{
    return type->kind != KIND_OPAQUE && type->kind != KIND_STRUCT && type->kind != KIND_ARRAY;
}

/* A struct in a larger object may be the first of an array or the start of another struct, so only
 * its own members are known. */
static uint32_t add_object_type(struct graph *graph, struct native_type *type, bool is_in_larger)
{
    const char *name = type_name(graph->types, type);
    if (!name)
        return 0;
    const char *suffix = is_scalar(type) ? "[]" : is_in_larger ? ", ..." : "";
    g_autofree char *full_name = g_strconcat(name, suffix, NULL);
    struct object_type found = {is_scalar(type) ? type_array_of(type) : type,
                                heap_type_number(graph->heap, intern_bytes(full_name))};
    g_array_append_val(graph->object_types, found);
    return graph->object_types->len;
}

/* libgc adds a byte, rounds up, and may add a granule. Larger sizes are rounded more coarsely. */
static uint64_t largest_slot_for(uint64_t size)
{
    enum { MAX_FINE_SIZE = 384 };
    return size < MAX_FINE_SIZE ? size / GRANULE * GRANULE + 2 * GRANULE : 2 * size;
}

static uint32_t object_type_for(struct typing *typing, struct native_type *type, uint64_t size)
{
    bool is_in_larger = type->size && !type->is_flexible && size > largest_slot_for(type->size);
    uintptr_t key = (uintptr_t)type + is_in_larger;
    struct recent *recent = &typing->recent[(key / GRANULE + is_in_larger) % RECENT_TARGETS];
    if (G_LIKELY(recent->key == key))
        return recent->found;
    void *found = NULL;
    if (!g_hash_table_lookup_extended(typing->object_types, (void *)key, NULL, &found)) {
        found = GUINT_TO_POINTER(add_object_type(typing->graph, type, is_in_larger));
        g_hash_table_insert(typing->object_types, (void *)key, found);
    }
    *recent = (struct recent){key, GPOINTER_TO_UINT(found)};
    return recent->found;
}

static void give_type(struct typing *typing, const struct pending *pending)
{
    struct graph *graph = typing->graph;
    if (pending->object == NO_OBJECT)
        return;
    struct native_type *type = type_target(graph->types, pending->pointer);
    /* A pointer to a struct says more than one to its first member, such as a char *. */
    const struct object_type *earlier = object_type_of(graph, pending->object);
    if (earlier && (earlier->type->has_pointers || !type->has_pointers))
        return;
    uint64_t size = heap_size_of(graph->heap, pending->object);
    uint32_t number = type->size <= size ? object_type_for(typing, type, size) : 0;
    if (!number)
        return;
    graph->object_type_of[pending->object] = number;
    if (object_type_of(graph, pending->object)->type->has_pointers)
        typing->queue[typing->tail++] = pending->object;
}

/* Works in passes that prefetch for the next pass, since nearly every access misses the cache. */
static void follow_batch(struct typing *typing)
{
    const struct graph *graph = typing->graph;
    for (size_t i = 0; i < typing->batch_size; i++) {
        struct pending *pending = &typing->batch[i];
        pending->object = heap_find(graph->heap, pending->at);
        if (pending->object == NO_OBJECT)
            continue;
        __builtin_prefetch(&graph->heap->small_units[pending->object]);
        __builtin_prefetch(&graph->object_type_of[pending->object]);
    }
    for (size_t i = 0; i < typing->batch_size; i++)
        give_type(typing, &typing->batch[i]);
    typing->batch_size = 0;
}

static void add_to_batch(void *context, uint64_t offset, struct native_type *pointer)
{
    struct typing *typing = context;
    address at = typing->words[offset / WORD];
    if (!range_holds(typing->graph->blocks.range, at))
        return;
    __builtin_prefetch(heap_index_entry(typing->graph->heap, at));
    typing->batch[typing->batch_size++] = (struct pending){at, pointer};
    if (typing->batch_size == BATCH)
        follow_batch(typing);
}

static void follow_variable(struct typing *typing, struct static_variable *variable)
{
    struct native_type *type = type_of_entry(typing->graph->types, &variable->die);
    g_hash_table_insert(typing->graph->variable_types, GSIZE_TO_POINTER(variable->at), type);
    const void *words = NULL;
    if (!type->has_pointers ||
        !succeeded(target_view(typing->graph->gc->target, variable->at, type->size, &words)))
        return;
    typing->words = words;
    type_visit_pointers(type, 0, type->size, add_to_batch, typing);
}

static bool holds_objects(struct graph *graph, struct range data)
{
    for (address at = data.start + -data.start % WORD; at < data.end; at += WORD) {
        if (object_held_by(graph, target_peek_word(graph->gc->target, at), false) != NO_OBJECT)
            return true;
    }
    return false;
}

static struct error *follow_segment(struct typing *typing, struct range data)
{
    struct graph *graph = typing->graph;
    if (native_is_system_file(target_module_path(graph->gc->target, data.start) ?: ""))
        return NULL;
    if (target_can_download(graph->gc->target) && holds_objects(graph, data))
        target_request_debug_file(graph->gc->target, data.start);
    g_autoptr(GArray) variables = target_static_variables(graph->gc->target, data.start);
    if (variables->len && !graph->object_type_of) {
        TRY(SCRATCH_NEW(graph->object_type_of, graph->heap->count));
        TRY(SCRATCH_NEW(typing->queue, graph->heap->count));
        TRY(SCRATCH_NEW(typing->in_level, graph->heap->count / WORD_BITS + 1));
    }
    for (size_t i = 0; i < variables->len; i++) {
        struct static_variable *variable = &g_array_index(variables, struct static_variable, i);
        if (range_holds(data, variable->at) && !range_holds(graph->gc->arrays, variable->at))
            follow_variable(typing, variable);
    }
    return NULL;
}

/* Objects are read several times as fast in the order of their addresses. */
static void sort_level(struct typing *typing, uint32_t head)
{
    for (uint32_t i = head; i < typing->tail; i++)
        typing->in_level[typing->queue[i] / WORD_BITS] |= 1UL << typing->queue[i] % WORD_BITS;
    for (size_t word = 0; head < typing->tail; word++)
        for (uint64_t *bits = &typing->in_level[word]; *bits; *bits &= *bits - 1)
            typing->queue[head++] = (object_id)(word * WORD_BITS + (size_t)__builtin_ctzl(*bits));
}

static const unaligned_word *words_of(const struct graph *graph, object_id object)
{
    address at = heap_address_of(graph->heap, object);
    return words_at(block_at(&graph->blocks, at), at);
}

static void follow_object(struct typing *typing, object_id object)
{
    const struct graph *graph = typing->graph;
    address at = heap_address_of(graph->heap, object);
    const struct block *block = block_at(&graph->blocks, at);
    typing->words = words_at(block, at);
    if (typing->words && block->descriptor)
        type_visit_pointers(object_type_of(graph, object)->type, 0, block->size, add_to_batch,
                            typing);
}

/* A breadth-first search, level by level. */
static struct error *follow_objects(struct typing *typing)
{
    const struct graph *graph = typing->graph;
    follow_batch(typing);
    for (uint32_t head = 0; head < typing->tail; follow_batch(typing)) {
        if (typing->tail - head > graph->heap->count / SORTED_SHARE)
            sort_level(typing, head);
        for (uint32_t end = typing->tail; head < end; head++) {
            TRY(progress_step("Finding the types", head, graph->heap->count));
            if (end - head > LOOK_AHEAD)
                __builtin_prefetch(words_of(graph, typing->queue[head + LOOK_AHEAD]));
            follow_object(typing, typing->queue[head]);
        }
    }
    return NULL;
}

static void name_objects(const struct graph *graph)
{
    for (object_id object = 0; graph->object_type_of && object < graph->heap->count; object++) {
        const struct object_type *found = object_type_of(graph, object);
        if (found)
            graph->heap->types[object] = found->name;
    }
}

static void typing_clear(struct typing *typing)
{
    g_hash_table_unref(typing->object_types);
    scratch_clear(&typing->queue);
    scratch_clear(&typing->in_level);
}

struct error *typing_follow_variables(struct graph *graph)
{
    __attribute__((cleanup(typing_clear))) struct typing typing = {graph,
                                                                   g_hash_table_new(NULL, NULL)};
    g_autoptr(GArray) segments = target_writable_segments(graph->gc->target);
    for (size_t i = 0; i < segments->len; i++)
        TRY(follow_segment(&typing, g_array_index(segments, struct range, i)));
    TRY(follow_objects(&typing));
    name_objects(graph);
    return NULL;
}

/* The class of a vtable, as an index of type_names plus one; or 0. */
static uint32_t class_at(struct graph *graph, GHashTable *classes, address table)
{
    struct target *target = graph->gc->target;
    const struct mapping *mapping = target_mapping_at(target, table);
    void *number = NULL;
    if (mapping && mapping->path &&
        !g_hash_table_lookup_extended(classes, GSIZE_TO_POINTER(table), NULL, &number)) {
        const char *name = native_class_of_vtable(target, table);
        number = GUINT_TO_POINTER(name ? heap_type_number(graph->heap, name) + 1 : 0);
        g_hash_table_insert(classes, GSIZE_TO_POINTER(table), number);
    }
    return GPOINTER_TO_UINT(number);
}

/* The range from the lowest mapped file to the highest. */
static struct range range_of_files(const struct target *target)
{
    const GArray *mappings = target_mappings(target);
    struct range range = {0};
    for (size_t i = 0; i < mappings->len; i++) {
        const struct mapping *mapping = &g_array_index(mappings, struct mapping, i);
        if (mapping->path)
            range = (struct range){range.start ?: mapping->start, mapping->end};
    }
    return range;
}

struct error *typing_read_vtables(struct graph *graph)
{
    struct heap *heap = graph->heap;
    struct range files = range_of_files(graph->gc->target);
    g_autoptr(GHashTable) classes = g_hash_table_new(NULL, NULL);
    struct {
        address table;
        uint32_t class;
    } recent[RECENT_WORDS] = {0};
    for (object_id object = 0; object < heap->count; object++) {
        TRY(progress_step("Finding the classes", object, heap->count));
        const unaligned_word *words = words_of(graph, object);
        address table = words ? *words : 0;
        if (table % WORD || !range_holds(files, table) || block_at(&graph->blocks, table))
            continue;
        size_t slot = table / WORD % RECENT_WORDS;
        if (recent[slot].table != table)
            recent[slot] = (typeof(*recent)){table, class_at(graph, classes, table)};
        if (recent[slot].class)
            heap->types[object] = recent[slot].class - 1;
    }
    return NULL;
}
