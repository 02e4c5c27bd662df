/* Gives objects the types that the program declares: those of the global pointers that lead to
 * them, directly or through the members of other objects, and those of their vtables. */
#include "core_reader/boehm/graph.h"

#include "core_reader/base/progress.h"
#include "core_reader/native/names.h"

enum { LOOK_AHEAD = 16, BATCH = 64, RECENT_TARGETS = 64, RECENT_WORDS = 1024, WORD_BITS = 64 };
enum { SORTED_SHARE = 1024 }; /* of the heap; a smaller round is not worth a pass over the bitmap */

/* A pointer that is yet to be followed. */
struct lead {
    address at;
    struct native_type *pointer;
    object_id object;
};

struct typing {
    struct graph *graph;
    GHashTable *views; /* a type's address, plus one if objects are larger, to an index plus one */
    struct recent {
        uintptr_t key;
        uint32_t view;
    } recent[RECENT_TARGETS];
    const unaligned_word *words; /* of the value whose pointers are being followed */
    struct lead leads[BATCH];
    size_t lead_count;
    object_id *queue; /* of typed objects that have pointers */
    uint32_t tail;
    uint64_t *in_round; /* a bit for each object; all clear between rounds */
};

static bool is_scalar(const struct native_type *type)
{
    return type->kind != KIND_OPAQUE && type->kind != KIND_STRUCT && type->kind != KIND_ARRAY;
}

/* A struct in a larger object may be the first of an array or the start of another struct, so only
 * its own members are known. */
static uint32_t add_view(struct graph *graph, struct native_type *type, bool is_in_larger)
{
    const char *name = type_name(graph->types, type);
    if (!name)
        return 0;
    const char *suffix = is_scalar(type) ? "[]" : is_in_larger ? ", ..." : "";
    g_autofree char *full_name = g_strconcat(name, suffix, NULL);
    struct view view = {is_scalar(type) ? type_array_of(type) : type,
                        heap_type_number(graph->heap, intern_bytes(full_name))};
    g_array_append_val(graph->views, view);
    return graph->views->len;
}

/* libgc adds a byte, rounds up, and now and then adds a granule. Larger sizes have few classes. */
static uint64_t largest_slot_for(uint64_t size)
{
    enum { FINELY_CLASSED = 384 };
    return size < FINELY_CLASSED ? size / GRANULE * GRANULE + 2 * GRANULE : 2 * size;
}

static uint32_t view_for(struct typing *typing, struct native_type *type, uint64_t size)
{
    bool is_in_larger = type->size && !type->is_flexible && size > largest_slot_for(type->size);
    uintptr_t key = (uintptr_t)type + is_in_larger;
    struct recent *recent = &typing->recent[(key / GRANULE + is_in_larger) % RECENT_TARGETS];
    if (G_LIKELY(recent->key == key))
        return recent->view;
    void *view = NULL;
    if (!g_hash_table_lookup_extended(typing->views, (void *)key, NULL, &view)) {
        view = GUINT_TO_POINTER(add_view(typing->graph, type, is_in_larger));
        g_hash_table_insert(typing->views, (void *)key, view);
    }
    *recent = (struct recent){key, GPOINTER_TO_UINT(view)};
    return recent->view;
}

static void give_type(struct typing *typing, const struct lead *lead)
{
    struct graph *graph = typing->graph;
    if (lead->object == NO_OBJECT)
        return;
    struct native_type *type = type_target(graph->types, lead->pointer);
    /* A pointer to a struct says more than one to its first member, such as a char *. */
    const struct view *earlier = view_of(graph, lead->object);
    if (earlier && (earlier->type->has_pointers || !type->has_pointers))
        return;
    uint64_t size = heap_size_of(graph->heap, lead->object);
    uint32_t number = type->size <= size ? view_for(typing, type, size) : 0;
    if (!number)
        return;
    graph->view_of[lead->object] = number;
    if (view_of(graph, lead->object)->type->has_pointers)
        typing->queue[typing->tail++] = lead->object;
}

/* In passes, each of which fetches what the next needs: nearly every access misses the cache. */
static void follow_leads(struct typing *typing)
{
    const struct graph *graph = typing->graph;
    for (struct lead *lead = typing->leads; lead < typing->leads + typing->lead_count; lead++) {
        lead->object = heap_find(graph->heap, lead->at);
        if (lead->object == NO_OBJECT)
            continue;
        __builtin_prefetch(&graph->heap->units[lead->object]);
        __builtin_prefetch(&graph->view_of[lead->object]);
    }
    for (size_t i = 0; i < typing->lead_count; i++)
        give_type(typing, &typing->leads[i]);
    typing->lead_count = 0;
}

static void add_lead(void *context, uint64_t offset, struct native_type *pointer)
{
    struct typing *typing = context;
    address at = typing->words[offset / WORD];
    if (!range_holds(typing->graph->blocks.span, at))
        return;
    __builtin_prefetch(heap_index_entry(typing->graph->heap, at));
    typing->leads[typing->lead_count++] = (struct lead){at, pointer};
    if (typing->lead_count == BATCH)
        follow_leads(typing);
}

static void follow_variable(struct typing *typing, struct static_variable *variable)
{
    struct native_type *type = type_of_entry(typing->graph->types, &variable->die);
    const void *words = NULL;
    if (!type->has_pointers ||
        !succeeded(target_view(typing->graph->gc->target, variable->at, type->size, &words)))
        return;
    typing->words = words;
    type_visit_pointers(type, 0, type->size, add_lead, typing);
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
    if (variables->len && !graph->view_of) {
        TRY(SCRATCH_NEW(graph->view_of, graph->heap->count));
        TRY(SCRATCH_NEW(typing->queue, graph->heap->count));
        TRY(SCRATCH_NEW(typing->in_round, graph->heap->count / WORD_BITS + 1));
    }
    for (size_t i = 0; i < variables->len; i++) {
        struct static_variable *variable = &g_array_index(variables, struct static_variable, i);
        if (range_holds(data, variable->at) && !range_holds(graph->gc->arrays, variable->at))
            follow_variable(typing, variable);
    }
    return NULL;
}

/* Objects are read several times as fast in the order of their addresses. */
static void sort_round(struct typing *typing, uint32_t head)
{
    for (uint32_t i = head; i < typing->tail; i++)
        typing->in_round[typing->queue[i] / WORD_BITS] |= 1UL << typing->queue[i] % WORD_BITS;
    for (size_t word = 0; head < typing->tail; word++)
        for (uint64_t *bits = &typing->in_round[word]; *bits; *bits &= *bits - 1)
            typing->queue[head++] = (object_id)(word * WORD_BITS + (size_t)__builtin_ctzl(*bits));
}

static const unaligned_word *words_of(const struct graph *graph, object_id object)
{
    address at = graph->heap->addresses[object];
    return words_at(block_at(&graph->blocks, at), at);
}

static void follow_object(struct typing *typing, object_id object)
{
    const struct graph *graph = typing->graph;
    address at = graph->heap->addresses[object];
    const struct block *block = block_at(&graph->blocks, at);
    typing->words = words_at(block, at);
    if (typing->words && block->descriptor)
        type_visit_pointers(view_of(graph, object)->type, 0, block->size, add_lead, typing);
}

/* Breadth first, in rounds. */
static struct error *follow_objects(struct typing *typing)
{
    const struct graph *graph = typing->graph;
    follow_leads(typing);
    for (uint32_t head = 0; head < typing->tail; follow_leads(typing)) {
        if (typing->tail - head > graph->heap->count / SORTED_SHARE)
            sort_round(typing, head);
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
    for (object_id object = 0; graph->view_of && object < graph->heap->count; object++) {
        const struct view *view = view_of(graph, object);
        if (view)
            graph->heap->types[object] = view->name;
    }
}

static void typing_clear(struct typing *typing)
{
    g_hash_table_unref(typing->views);
    scratch_clear(&typing->queue);
    scratch_clear(&typing->in_round);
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

/* An index of type_names plus one, or 0. */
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

/* From the lowest file that is mapped. */
static struct range files_span(const struct target *target)
{
    const GArray *mappings = target_mappings(target);
    struct range span = {0};
    for (size_t i = 0; i < mappings->len; i++) {
        const struct mapping *mapping = &g_array_index(mappings, struct mapping, i);
        if (mapping->path)
            span = (struct range){span.start ?: mapping->start, mapping->end};
    }
    return span;
}

struct error *typing_read_vtables(struct graph *graph)
{
    struct heap *heap = graph->heap;
    struct range files = files_span(graph->gc->target);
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
