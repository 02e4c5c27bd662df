/* Analyses of a heap graph: reachability, dominators, retained sizes, paths from the roots and the
 * census. They work for every runtime, and never recurse. model/heap.h explains holders, guesses
 * and faults. */
#pragma once

#include "core_reader/model/heap.h"
#include "core_reader/model/snapshot.h"

/* Runs the analyses that these parts (of enum snapshot_part) need. */
struct error *analyse_heap(struct heap *heap, unsigned parts);

/* Runs analyse_heap, fills in the census, and warns if heap corruption may hide objects. */
struct error *analyse_snapshot(struct snapshot *snapshot);

/* ---- The steps of analyse_heap ---- */

/* Drops the guessed references that are not needed to reach their object. If the heap has guesses,
 * *explained becomes a scratch bitmap of the objects that are reachable without any. */
struct error *guesses_settle(struct heap *heap, uint64_t **explained);

/* Flags as uncertain the reached objects that are not in `explained`. */
void guesses_flag(struct heap *heap, const uint64_t *explained);

/* Flags the reachable objects, as uncertain if only inexact roots reach them. Resolves conditional
 * references, shared buffers and faults. If roots are missing, the remaining objects get an unknown
 * root. `certain` is NULL, or a bitmap of what the exact roots reach, which saves that search. */
struct error *reach_compute(struct heap *heap, const uint64_t *certain);

/* Groups the roots by holder, exact holders first. */
void roots_sort(struct heap *heap);

/* Runs reach_compute, and finds the immediate dominators. Uncertain objects do not affect the
 * dominators of certain ones. Sets holder_of, to IS_SHARED where no single holder dominates. */
struct error *dominators_compute(struct heap *heap);
#define IS_SHARED (1U << 31) /* the other bits are the outermost dominator's id */

/* Makes each closure variable (heap->variables) the holder of the objects that it dominates. */
void variables_assign(struct heap *heap);

/* Replaces IS_SHARED with a combined holder, such as "A and B". */
struct error *sharing_resolve(struct heap *heap);

/* Computes the retained sizes of objects and holders. */
struct error *retained_compute(struct heap *heap);

/* Sets the `closure` of each holder. */
void closures_count(struct heap *heap);

/* Finds shortest paths from the roots. A path starts in the user's code if it can, and otherwise
 * at any root. In both cases, it starts at a stack frame only if no other root will do. */
struct error *paths_compute(struct heap *heap);

/* In an excerpt, links the first object on the path to `object` to the root that paths_compute
 * chose. False if the path does not lead to a root. */
bool paths_find_root(struct heap *heap, object_id object);

/* ---- Queries on an analysed heap ---- */

/* Sets sizes[i] to the uncertain part of what the i-th of `objects` (of object_id) retains. */
struct error *retained_uncertain(struct heap *heap, const GArray *objects, uint64_t *sizes);

/* A part of the heap: an object with all that it dominates, or all that is charged to a holder. */
struct under {
    object_id object;
    const char *holder; /* an interned name, if `object` is NO_OBJECT */
};
#define WHOLE_HEAP ((struct under){NO_OBJECT})

/* The size of that part, inside and outside the heap. */
uint64_t retained_total(const struct heap *heap, struct under under);

/* Sets OBJECT_MARK on the objects of that part. */
void retained_mark(struct heap *heap, struct under under);

/* Appends a struct census_row for each type and each space. Counts objects with all of `flags`. */
struct error *census_compute(const struct heap *heap, uint8_t flags, GArray *types, GArray *spaces);

/* The longest repeating sequence of types that is recognised as a list. A lazy list has three. */
enum { MAX_PERIOD = 4 };

/* Whether a type is only a size class, such as libgc's "normal 112 B". The nodes of one list can
 * have several, in any order, so a run of LEAST_MIXED_RUN such objects counts as a list. */
bool type_is_size_class(const char *type);
enum { LEAST_MIXED_RUN = 8 };

/* Of object_id: the objects that retain most, within `under`. A list or
 * tree appears only as its head. A limit of 0 gives all that retain a thousandth of the total. */
GArray *largest_retainers(struct heap *heap, struct under under, size_t limit);

/* The same, of struct retainer. The caller frees the array. */
struct error *retainers_find(struct heap *heap, struct under under, size_t limit,
                             GArray **retainers);

struct type_total {
    uint32_t type;
    uint64_t count, size;
};

struct suspect {
    object_id
        object; /* where most of the memory accumulates; NO_OBJECT if it is spread over roots */
    struct type_total children; /* of the objects directly below it, the type that retains most */
    struct type_total contents; /* of all that the holder retains, the type that takes most */
};

struct suspect suspect_of_holder(struct heap *heap, uint32_t holder);

/* Of object_id: the largest objects whose types are set in `is_wanted`, and that have the flags. */
GArray *largest_instances(const struct heap *heap, const bool *is_wanted, uint8_t flags,
                          size_t limit);

/* A step on a path from a root: one object, a run of objects whose types repeat, or a container
 * with its inner parts. */
struct step {
    object_id objects[MAX_PERIOD]; /* the first `period` objects of the run */
    size_t period;
    /* For a run of size classes in no order, how many it has. `objects` has one each of the first
     * `period`. Otherwise 0. */
    size_t size_classes;
    uint64_t count;
    object_id last;
    uint32_t label;       /* of the reference to the step; LABEL_OF_NO_REF for the first step */
    uint32_t inner_label; /* of the references within the run, if they are all the same */
    bool has_guess;
    bool has_parts; /* the run is a container, and parts of it that have other types */
};

/* Appends the steps to a reached object, and gives the index of the root that they start from. */
struct error *steps_to(const struct heap *heap, object_id object, GArray *steps, size_t *root);

/* Objects whose paths differ only in how often their steps repeat. */
struct path_group {
    uint64_t count, size;
    object_id example;
};

/* Appends the groups of the reached objects of the wanted types, the commonest first. */
struct error *paths_group(struct heap *heap, const bool *is_wanted, GArray *groups);
