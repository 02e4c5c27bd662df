/* What follows from a heap's graph. Nothing here knows a runtime, and nothing recurses. */
#pragma once

#include "core_reader/model/heap.h"
#include "core_reader/model/snapshot.h"

/* Runs the analyses that the parts need. */
struct error *analyse_heap(struct heap *heap, unsigned parts);

/* The same for a snapshot's heap. It then fills in the census, and says what faults leave out. */
struct error *analyse_snapshot(struct snapshot *snapshot);

/* Drops the guessed references that explain nothing; the rest then count like any other. If there
 * are guesses, *explained becomes a scratch bitmap of the objects that need none. */
struct error *guesses_settle(struct heap *heap, uint64_t **explained);

/* Flags as uncertain what is reached, and not in that bitmap. */
void guesses_flag(struct heap *heap, const uint64_t *explained);

/* Flags what is reached: from exact roots first, and as uncertain from the others. Settles
 * conditional references, shared buffers and faults. If roots may be missing, all that is left and
 * not dead gets an unknown one. The roots end up grouped by holder, the exact ones first.
 * `certain`, unless NULL, is a bitmap of what the exact roots reach, which saves that search. */
struct error *reach_compute(struct heap *heap, const uint64_t *certain);

void roots_sort(struct heap *heap);

/* Runs reach_compute, and finds the immediate dominators (semi-NCA), in time near linear in the
 * references. What is uncertain takes nothing from the dominators of what is certain. Sets
 * holder_of, to IS_SHARED where no one holder dominates. */
struct error *dominators_compute(struct heap *heap);
#define IS_SHARED (1U << 31) /* with the outermost dominator's id */

/* Changes holder_of for all that a variable dominates. */
void variables_assign(struct heap *heap);

/* Replaces IS_SHARED with a holder that names those who share the object. */
struct error *sharing_resolve(struct heap *heap);

/* The retained sizes of objects and holders. */
struct error *retained_compute(struct heap *heap);

/* In the heap and outside it, of an object; or of all holders, for NO_OBJECT. */
uint64_t retained_total(const struct heap *heap, object_id object);

/* Gives OBJECT_MARK to an object and to all that it dominates. */
void retained_mark(struct heap *heap, object_id object);

/* Shortest paths from the roots; from a frame only to what no other exact root reaches. */
struct error *paths_compute(struct heap *heap);

/* Appends a struct census_row for each type and each space, of the objects that have these flags.
 */
struct error *census_compute(const struct heap *heap, uint8_t flags, GArray *types, GArray *spaces);

/* A chain of objects repeats its types with at most this period: a lazy list has three. */
enum { MAX_PERIOD = 4 };

/* Of object_id: those that retain the most, inside `under` unless that is NO_OBJECT. Only the head
 * of a list or tree stands for it. A limit of 0 gives all that retain a thousandth of the whole. */
GArray *largest_retainers(struct heap *heap, object_id under, size_t limit);

/* Of object_id: the largest objects whose types are set in `is_wanted`, and that have the flags. */
GArray *largest_instances(const struct heap *heap, const bool *is_wanted, uint8_t flags,
                          size_t limit);

/* A step of a path, which stands for several objects where they repeat. */
struct step {
    object_id objects[MAX_PERIOD]; /* the first round */
    size_t period;
    uint64_t count;
    object_id last;
    uint32_t label;       /* of the reference that leads to it; LABEL_OF_NO_REF for the first */
    uint32_t inner_label; /* of the references within it, if they are all the same */
    bool has_guess;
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
