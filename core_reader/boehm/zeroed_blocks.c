/* Finds libgc blocks in a core that have been overwritten with zeros. A new object is all zeros
 * too, so only references show the damage: a linked structure leads into the block, the last
 * collection marked its objects, and yet nothing refers to most of them now. */
#include "core_reader/boehm/graph.h"

enum { HAS_REFERRER = OBJECT_MARK, HAS_REFERRER_OF_SAME_SIZE = OBJECT_SECOND_MARK };
enum { MIN_UNREFERENCED = 4 };

static bool is_zeroed(const struct block *block)
{
    static const char zeros[BLOCK_SIZE];
    return block->descriptor && block->size <= MAX_SMALL_SIZE && block->words &&
           memcmp((const void *)block->words, zeros, sizeof zeros) == 0;
}

static void flag_referrers(struct heap *heap)
{
    for (size_t i = 0; i < heap->root_count; i++)
        heap->flags[heap->roots[i].object] |= HAS_REFERRER;
    for (object_id from = 0; from < heap->count; from++) {
        for (uint32_t ref = heap->first_ref[from]; ref < heap->first_ref[from + 1]; ref++) {
            object_id to = heap->refs[ref];
            bool is_same_size = heap_units_of(heap, to) == heap_units_of(heap, from);
            heap->flags[to] |= HAS_REFERRER | (is_same_size ? HAS_REFERRER_OF_SAME_SIZE : 0);
        }
    }
}

static bool has_lost_its_links(const struct heap *heap, const struct block *block)
{
    size_t unreferenced = 0;
    bool is_linked = false;
    for (size_t slot = 0; slot < block_slots(block); slot++) {
        object_id object = heap_find_around(heap, block->start + slot * block->size);
        if (object == NO_OBJECT || !slot_set_has(&block->marked, slot))
            continue;
        unreferenced += !(heap->flags[object] & HAS_REFERRER);
        is_linked |= heap->flags[object] & HAS_REFERRER_OF_SAME_SIZE;
    }
    return is_linked && unreferenced >= MIN_UNREFERENCED && 2 * unreferenced > block_slots(block);
}

struct error *zeroed_blocks_find(struct graph *graph)
{
    struct heap *heap = graph->heap;
    bool has_flags = false;
    struct error *error = NULL;
    for (size_t i = 0; i < graph->blocks.count && !error; i++) {
        const struct block *block = &graph->blocks.all[i];
        if (!is_zeroed(block))
            continue;
        if (!has_flags)
            flag_referrers(heap);
        has_flags = true;
        if (has_lost_its_links(heap, block))
            error = heap_add_fault(
                heap, (struct fault){block->start, NO_OBJECT, .field = -1,
                                     .problem = "its block of linked objects is all zeros",
                                     .hides_objects = true});
    }
    if (has_flags)
        heap_clear_flags(heap, HAS_REFERRER | HAS_REFERRER_OF_SAME_SIZE);
    return error;
}
