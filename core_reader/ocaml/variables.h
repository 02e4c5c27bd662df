/* Locates the OCaml runtime's static variables, which have no symbols in a stripped program. */
#pragma once

#include "core_reader/ocaml/ocaml.h"

/* Named as in the runtime's source. */
enum ocaml_static {
    ALL_DOMAINS,
    CURRENT_FRAME_DESCRS,
    DYN_GLOBALS,
    FINALISABLE_FIRST,
    FINALISABLE_LAST,
    MEMPROF_STARTED,
    MINOR_CYCLES_STARTED,
    NAMED_VALUE_TABLE,
    ORPH_STRUCTS,
    ORPHANED_ALLOC_STATS,
    POOL_FREELIST,
    PREV_SCAN_ROOTS_HOOK,
    TO_DO_HD,
};

/* Offsets in pool_freelist, which has the pools and large blocks of domains that have ended.
 * They follow a mutex, and ocaml_find_static moves the struct's address so that they hold. */
enum { SPARE_POOLS = 40 };
enum { ORPHAN_STATS = 48, ORPHAN_POOLS = 112, ORPHAN_POOL_KINDS = 2, ORPHAN_LARGE = 624 };
enum { NAMED_VALUE_BUCKETS = 13 };

/* A table of Gc.finalise. */
struct finalisable {
    address table;
    uint64_t old, young, size;
};

static inline bool finalisable_is_valid(const struct finalisable *table)
{
    return table->old <= table->young && table->young <= table->size && table->size <= UINT32_MAX;
}

struct error *ocaml_find_static(const struct ocaml *ocaml, enum ocaml_static variable, address *at);
