/* An amount, such as pause time or bytes, spread over a tree of frames: what a flame graph shows.
 */
#pragma once

#include "core_reader/model/heap.h"
#include "inspector/output/rows.h"

struct profile_frame {
    const char *function, *file; /* interned; the file may be NULL */
    int64_t line;                /* 0 when unknown */
    bool is_library;             /* in a heap, all but the holders */
};

/* A node comes after its parent. */
struct profile_node {
    uint32_t parent, frame, depth;
    uint64_t amount; /* its own, without its children's */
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
    bool has_marks; /* some of it lies under INEXACT_MARK or UNCERTAIN_MARK */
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

/* The number of an equal frame, which is added if there is none. Its strings may be temporary. */
uint32_t profile_add_frame(struct profile *profile, struct profile_frame frame);

/* The first gives PROFILE_ROOT if there is no such child, and the second adds it. */
uint32_t profile_find_child(const struct profile *profile, uint32_t parent, uint32_t frame);
uint32_t profile_child(struct profile *profile, uint32_t parent, uint32_t frame);

void profile_charge(struct profile *profile, uint32_t node, uint64_t amount);

/* "Report.render (report.ml:41)", printable. The caller frees it. */
char *profile_frame_name(const struct profile *profile, uint32_t frame);

/* Fills a profile from the stacks of a narrowed database. */
struct error *profile_add_stacks(struct profile *profile, struct database *database);

/* Fills one with each holder, and under it the types of what it retains, nested as they dominate
 * each other. The heap must have its holders. */
struct error *profile_add_heap(struct profile *profile, const struct heap *heap);
