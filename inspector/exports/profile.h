/* A profile is the data of a flame graph: a tree of frames, each with an amount such as pause time
 * or bytes. */
#pragma once

#include "core_reader/model/heap.h"
#include "inspector/output/rows.h"

struct profile_frame {
    const char *function, *file; /* interned; the file may be NULL */
    int64_t line;                /* 0 when unknown */
    bool is_library;             /* in a heap profile, true for types and false for holders */
};

/* A node comes after its parent. */
struct profile_node {
    uint32_t parent, frame, depth;
    bool is_estimate; /* in a heap profile: the amount, or one below the node, is an estimate */
    uint64_t amount;  /* without the amounts of its children */
};

enum { PROFILE_ROOT }; /* a node that has no frame, and no amount of its own */

struct profile_kind {
    const char *name;
    const char *unit;    /* "count", "nanoseconds" or "bytes" */
    const char *meaning; /* for a heading */
    enum { FROM_TOTALS, FROM_SAMPLES, FROM_HEAP } origin;
    const char *sql; /* yields stack_id, amount and exact */
};

extern const struct profile_kind TRIGGERS_PROFILE, PAUSES_PROFILE, ALLOCATIONS_PROFILE,
    LIVE_PROFILE, RETAINED_PROFILE;

struct profile {
    const struct profile_kind *kind;
    GArray *frames, *nodes;
    uint64_t total;
    bool has_marks; /* some node is under INEXACT_MARK or UNCERTAIN_MARK */
    GHashTable *frame_numbers, *children;
};

struct profile *profile_create(const struct profile_kind *kind);
void profile_destroy(struct profile *profile);
DEFINE_CLEANUP(profile)

static inline struct profile_node *profile_node(const struct profile *profile, uint32_t node)
{
    return &g_array_index(profile->nodes, struct profile_node, node);
}

static inline const struct profile_frame *profile_frame(const struct profile *profile,
                                                        uint32_t frame)
{
    return &g_array_index(profile->frames, struct profile_frame, frame);
}

/* Returns the frame's number, and adds the frame if it is new. The strings are copied. */
uint32_t profile_add_frame(struct profile *profile, struct profile_frame frame);

/* For a missing child, profile_find_child returns PROFILE_ROOT and profile_child adds the child. */
uint32_t profile_find_child(const struct profile *profile, uint32_t parent, uint32_t frame);
uint32_t profile_child(struct profile *profile, uint32_t parent, uint32_t frame);

void profile_charge(struct profile *profile, uint32_t node, uint64_t amount);

/* Each node's amount with those of all nodes below it. The caller frees the array. */
uint64_t *profile_totals(const struct profile *profile);

/* "Report.render (report.ml:41)", printable. The caller frees it. */
char *profile_frame_name(const struct profile *profile, uint32_t frame);

/* Like profile_child, for a frame that has only a name. */
uint32_t profile_named_child(struct profile *profile, uint32_t parent, const char *name);

/* Adds a stack's frames under *node, and sets *node to the innermost. No stack has the id 0. */
struct error *profile_add_stack(struct profile *profile, struct database *database,
                                int64_t stack_id, uint32_t *node);

/* Fills a profile from the stacks in the database's scope. */
struct error *profile_add_stacks(struct profile *profile, struct database *database);

/* The name of a node that stands for all that is too deep or too small for a heap profile. */
#define HEAP_PROFILE_REST "(the rest)"

/* Fills a profile with each holder and, below it, the types that it retains, nested as in the
 * dominator tree. The heap's holders must have been computed. */
struct error *profile_add_heap(struct profile *profile, const struct heap *heap);

/* The same, but objects of one type stay apart if fields of different names hold them. A frame's
 * `file` is then that name, which is never the program's data. The heap must have its labels. */
struct error *profile_add_heap_fields(struct profile *profile, const struct heap *heap);

/* A holder's node in such a profile, or PROFILE_ROOT if it retains nothing. */
uint32_t profile_holder_node(struct profile *profile, const struct heap *heap, uint32_t holder);
