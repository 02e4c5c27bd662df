/* The dominators of a heap's junctions, by semi-NCA, from Georgiadis, Tarjan and Werneck, "Finding
 * Dominators in Practice". Time is near linear in the edges, and no step recurses. */
#pragma once

#include "inspector/analysis/junctions.h"

#define IS_HOLDER (1U << 31)

/* The nodes are numbered depth first. Node 0 points to a node for each holder, and that points to
 * the holder's roots. Only the junctions that these reach have nodes. */
struct dominator_tree {
    uint32_t count;
    uint32_t *junctions; /* of each node; or IS_HOLDER plus a holder's index */
    uint32_t *dominators;
    uint64_t *has_one_entry; /* by node: every path to it takes one edge from its dominator */
};

/* Starts from the exact roots or from the others, which must be sorted. Uses up the edges. */
struct error *semi_nca(struct junctions *graph, bool are_exact, struct dominator_tree *tree);
void dominator_tree_clear(struct dominator_tree *tree);
