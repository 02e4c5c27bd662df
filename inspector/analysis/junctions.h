/* Shrinks a heap's graph to the objects whose dominators take an algorithm to find.
 *
 * Most objects have one referrer, which is then their dominator. Of those, a leaf has no
 * references, and a link refers to at most one object that is no leaf. All other objects are
 * junctions. A chain of links from one junction to the next becomes one edge. */
#pragma once

#include "core_reader/base/bitmap.h"
#include "core_reader/model/heap.h"

struct junctions {
    struct heap *heap;
    uint8_t required_flags; /* the graph has only the objects with these flags */

    /* Bitmaps by object. An object outside the graph counts as a shared leaf. */
    uint64_t *is_referred_to, *is_shared, *is_leaf, *is_junction;
    uint32_t *earlier_junctions; /* for each word of is_junction */

    /* Junctions are numbered in the order of their objects. An edge to itself leads nowhere. */
    uint32_t count;
    uint32_t *first_edge, *edges;
};

/* Also sets heap->dominators for each object with one referrer. Roots are junctions. */
struct error *junctions_find(struct junctions *junctions);
void junctions_clear(struct junctions *junctions);

static inline uint32_t junction_number(const struct junctions *junctions, object_id object)
{
    uint64_t below = junctions->is_junction[object / 64] & ((UINT64_C(1) << object % 64) - 1);
    return junctions->earlier_junctions[object / 64] + (uint32_t)__builtin_popcountll(below);
}

/* Follows a reference through links. Returns the junction's object that it leads to, or NO_OBJECT.
 * *last becomes the last link, if there is any. */
object_id junctions_follow(const struct junctions *junctions, object_id to, object_id *last);
