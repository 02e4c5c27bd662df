/* Locates and reads the state of libgc (the Boehm garbage collector). Most of it is in the struct
 * GC_arrays, whose layout depends on the version and the build, and so has to be inferred. */
#pragma once

#include "core_reader/base/word.h"
#include "core_reader/boehm/common.h"
#include "core_reader/hosts/host.h"
#include "core_reader/model/printed_value.h"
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

/* Indices of words in GC_arrays. Word 0 is the heap's size, so 0 here means "no such field". */
struct arrays_layout {
    unsigned series;
    unsigned requested, free_bytes, allocated_before, obtained, allocated, freed;
    unsigned mark_stack, mark_stack_limit, mark_stack_top;
    unsigned unmapped; /* present only if all_nils comes after this index */
};

struct gc {
    struct target *target;
    const struct arrays_layout *layout;
    const struct host *host; /* or NULL */
    bool is_shared;
    struct range arrays;
    bool has_unmapped;
    address top_index, all_nils;
    struct range exclusions; /* the used entries of GC_excl_table, each a struct range */
    address kinds;
    size_t kind_size;
    address root_buckets, mark_procedures, valid_offsets;
    bool has_atomic_uncollectable, marks_granules;
    address mark_state;  /* 0 when unknown */
    struct range tables; /* since 8.2: the tables of finalizers and disappearing links */
};

/* The address of GC_top_index, by symbol or by a scan for a table of its shape; 0 if not found. */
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

/* Whether an address is in libgc's code or data. Stripped, static builds always give false. */
bool is_in_libgc(struct target *target, address at);

/* Whether libgc's state shows marking in progress. phase_of detects other cases, by the stack. */
bool gc_is_marking(const struct gc *gc);

/* Reads a variable that libgc does not export, given the function that reads or sets it. */
bool gc_read_static(struct target *target, const char *accessor, size_t size, uint64_t *value);

void boehm_read_stop_signals(struct target *target, int signals[2]);
void boehm_read_counters(const struct gc *gc, struct snapshot *snapshot);
void boehm_read_settings(const struct gc *gc, struct snapshot *snapshot);
void boehm_read_stacks(const struct gc *gc, struct snapshot *snapshot);
void boehm_read_fibers(const struct gc *gc, struct snapshot *snapshot);
struct error *boehm_read_heap(const struct gc *gc, struct snapshot *snapshot);
struct error *boehm_print_value(const struct gc *gc, struct printed_value *value);

/* If the object is pointer-free and holds a string, sets `text` to its first `limit` bytes. */
void boehm_read_text(const struct gc *gc, address object, size_t limit, GString *text,
                     int64_t *length);
