/* Adds the references of each libgc object, by scanning the words that its descriptor selects. */
#include "core_reader/base/progress.h"
#include "core_reader/boehm/graph.h"

/* A descriptor's lowest two bits. */
enum { LENGTH, BITMAP, PROCEDURE, PER_OBJECT, TAG_MASK = 3 };

struct scan {
    struct graph *graph;
    object_id object;
    const unaligned_word *words;
    uint64_t size;
    GHashTable *labels; /* caches the label for a type and a word's index */
    GString *path;
    bool was_checked[MARK_PROCEDURES];
};

/* The label of a reference is the member's name, or else the word's index. */
static uint32_t label_for(struct scan *scan, size_t index)
{
    struct graph *graph = scan->graph;
    const char *name =
        graph->classes ? graph->gc->host->reference_name(graph->classes, scan->object, index * WORD)
                       : NULL;
    if (name)
        return heap_label(graph->heap, name);
    const struct object_type *declared = object_type_of(graph, scan->object);
    uint32_t number = (uint32_t)MIN(index, LABEL_NUMBER);
    if (!declared || declared->type->kind != KIND_STRUCT ||
        index * WORD >= MIN(declared->type->size, BLOCK_SIZE))
        return number;
    void *key = GSIZE_TO_POINTER((uint64_t)graph->object_type_of[scan->object] << 32 | number);
    void *label = NULL;
    if (!g_hash_table_lookup_extended(scan->labels, key, NULL, &label)) {
        bool has_name =
            type_path_to(declared->type, index * WORD, g_string_truncate(scan->path, 0));
        label = GUINT_TO_POINTER(has_name ? heap_label(graph->heap, scan->path->str) : number);
        g_hash_table_insert(scan->labels, key, label);
    }
    return GPOINTER_TO_UINT(label);
}

/* An object whose mark has been overwritten looks like a slot that waits for the sweep. */
static struct error *check_for_lost_mark(const struct scan *scan, size_t index)
{
    const struct graph *graph = scan->graph;
    address at = scan->words[index];
    const struct block *block = block_at(&graph->blocks, at);
    size_t slot = block ? slot_around(block, at) : 0;
    if (!block || !block->lacks_marks || !block->is_unswept || !graph->has_valid_marks ||
        slot >= block_slots(block) || at != block->start + slot * block->size ||
        slot_set_has(&block->marked, slot))
        return NULL;
    return heap_add_fault(graph->heap,
                          (struct fault){heap_address_of(graph->heap, scan->object), scan->object,
                                         (int32_t)MIN(index, INT32_MAX), at,
                                         "points to an object that has lost its mark",
                                         .hides_objects = true});
}

static inline struct error *scan_word(struct scan *scan, size_t index, bool is_guess)
{
    struct heap *heap = scan->graph->heap;
    object_id to = object_held_by(scan->graph, scan->words[index], false);
    if (G_UNLIKELY(to == NO_OBJECT && scan->graph->blocks.has_missing_marks && !is_guess))
        return check_for_lost_mark(scan, index);
    if (to == NO_OBJECT || to == scan->object)
        return NULL;
    uint32_t label = heap->keeps_labels ? label_for(scan, index) : 0;
    return is_guess || is_fiber(scan->graph, to) ? heap_add_guess(heap, to, label)
                                                 : heap_add_ref(heap, to, label);
}

/* The real descriptor is in the object, or at an offset from where its first word points. */
static uint64_t descriptor_in_object(const struct scan *scan, uint64_t descriptor)
{
    enum { INDIRECT_BIAS = 16 };
    uint64_t offset = descriptor - PER_OBJECT;
    if ((int64_t)descriptor >= 0)
        return offset < scan->size ? scan->words[offset / WORD] : 0;
    return target_peek_word(scan->graph->gc->target, *scan->words - offset - INDIRECT_BIAS);
}

static void check_mark_procedure(struct scan *scan, uint64_t descriptor)
{
    const struct gc *gc = scan->graph->gc;
    size_t number = (descriptor >> 2) % MARK_PROCEDURES;
    if (!scan->was_checked[number])
        scan->graph->has_hidden_roots |= !is_in_libgc(
            gc->target, target_peek_word(gc->target, gc->mark_procedures + number * WORD));
    scan->was_checked[number] = true;
}

/* What a mark procedure follows is unknown, so all of such an object's references are guesses. */
static struct error *scan_object(struct scan *scan, uint64_t descriptor)
{
    if ((descriptor & TAG_MASK) == PER_OBJECT)
        descriptor = descriptor_in_object(scan, descriptor);
    size_t count = scan->size / WORD;
    if ((descriptor & TAG_MASK) == LENGTH) {
        for (size_t i = 0, end = MIN(count, descriptor / WORD); i < end; i++)
            TRY(scan_word(scan, i, false));
    } else if ((descriptor & TAG_MASK) == BITMAP) {
        for (uint64_t i = 0, bits = descriptor - BITMAP; bits && i < count; i++, bits <<= 1)
            TRY((int64_t)bits < 0 ? scan_word(scan, i, false) : NULL);
    } else {
        check_mark_procedure(scan, descriptor);
        for (size_t i = 0; i < count; i++)
            TRY(scan_word(scan, i, true));
    }
    return NULL;
}

/* Prefetches the heap's index entries for words a little further on in the block. */
static PREFETCHING void fetch_ahead(const struct scan *scan, const struct block *block, address at)
{
    enum { DISTANCE = 256 };
    if (!scan->words || !block->descriptor || at % BLOCK_SIZE + DISTANCE + scan->size > BLOCK_SIZE)
        return;
    for (size_t i = DISTANCE / WORD; i < (DISTANCE + scan->size) / WORD; i++) {
        if (range_holds(scan->graph->blocks.range, scan->words[i]))
            __builtin_prefetch(heap_index_entry(scan->graph->heap, scan->words[i]));
    }
}

struct error *references_scan(struct graph *graph)
{
    struct heap *heap = graph->heap;
    g_autoptr(GHashTable) labels = g_hash_table_new(NULL, NULL);
    g_autoptr(GString) path = g_string_new(NULL);
    struct scan scan = {graph, .labels = labels, .path = path};
    const struct block *block = graph->blocks.all;
    for (; scan.object < heap->count; scan.object++) {
        TRY(progress_step("Finding the references", scan.object, heap->count));
        address at = heap_address_of(heap, scan.object);
        while (at >= block->start + BLOCK_SIZE)
            block++;
        heap_begin_refs(heap, scan.object);
        scan.words = words_at(block, at);
        scan.size = block->size;
        fetch_ahead(&scan, block, at);
        if (scan.words && block->descriptor)
            TRY(scan_object(&scan, block->descriptor));
    }
    heap_begin_refs(heap, heap->count); /* ends the last object's references */
    return NULL;
}
