/* Where a program's libgc keeps its state. Nearly all of it is in one struct, GC_arrays, whose
 * layout depends on the version and on how it was built. So it is inferred, and checked. */
#pragma once

#include "core_reader/base/word.h"
#include "core_reader/boehm/conventions.h"
#include "core_reader/model/snapshot.h"
#include "core_reader/target/target.h"

enum {
    MAX_SMALL_SIZE = BLOCK_SIZE / 2,
    FREE_LISTS = MAX_SMALL_SIZE / GRANULE + 1, /* of a kind: one for each number of granules */
    TOP_INDEX_ENTRIES = 2048,
    BOTTOM_INDEX_ENTRIES = 1024,
    BOTTOM_INDEX_KEY = BOTTOM_INDEX_ENTRIES * WORD + 16,
    BOTTOM_INDEX_NEXT = BOTTOM_INDEX_KEY + WORD,
    ROOT_BUCKETS = 64,
    MARK_PROCEDURES = 64,
};

enum { KIND_ATOMIC, KIND_NORMAL, KIND_UNCOLLECTABLE, KIND_ATOMIC_UNCOLLECTABLE };

/* The numbers of words at the start of GC_arrays. 0 is the heap's size, and else means none. */
struct arrays_layout {
    unsigned series;
    unsigned requested, free_bytes, allocated_before, obtained, allocated, freed;
    unsigned mark_stack, mark_stack_limit, mark_stack_top, composite_in_use, atomic_in_use;
    unsigned unmapped; /* there only if all_nils comes after it */
};

struct gc {
    struct target *target;
    const struct arrays_layout *layout;
    bool is_shared;
    struct range arrays;
    bool has_unmapped;
    address top_index, all_nils;
    struct range exclusions; /* the entries in use, which are ranges */
    address kinds;
    size_t kind_size;
    address root_buckets, mark_procedures, valid_offsets;
    bool has_atomic_uncollectable, marks_granules;
    address mark_state;  /* 0 when unknown */
    struct range tables; /* from 8.2: what GC_arrays has of finalizers and weak links */
};

/* Where the top index is, by symbol or by its looks; 0 if the program has none. */
address gc_find_top_index(struct target *target);

struct error *gc_locate(struct target *target, struct gc *gc);

static inline uint64_t gc_word(const struct gc *gc, unsigned number)
{
    return target_peek_word(gc->target, gc->arrays.start + number * WORD);
}

struct kind {
    address free_lists, unswept_lists;
    uint64_t descriptor;
};

struct kind gc_kind(const struct gc *gc, unsigned number);

/* A variable of 4 or 8 bytes, by its symbol. */
bool gc_variable(const struct gc *gc, const char *name, uint64_t *value);

/* Whether code or data is libgc's own, as far as that can be told. */
bool is_in_libgc(struct target *target, address at);

/* Whether libgc's state says that the marks are incomplete. A thread's stack may say so too. */
bool gc_is_marking(const struct gc *gc);

/* A static variable, as the first operand of an exported function that reads or sets it. */
bool gc_read_through(struct target *target, const char *accessor, size_t size, uint64_t *value);

void boehm_read_stop_signals(struct target *target, int signals[2]);
void boehm_read_counters(const struct gc *gc, struct snapshot *snapshot);
void boehm_read_settings(const struct gc *gc, struct snapshot *snapshot);
void boehm_read_stacks(const struct gc *gc, struct snapshot *snapshot);
struct error *boehm_read_heap(const struct gc *gc, struct snapshot *snapshot);
