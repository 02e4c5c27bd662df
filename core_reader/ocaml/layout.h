/* The supported versions of OCaml and the layouts of their runtime's structures. The core reader
 * and the recorder share them. Offsets are in bytes, and come from the runtime's headers. */
#pragma once

#include "core_reader/base/word.h"
#include "core_reader/model/unsupported_options.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { MAX_YOUNG_WORDS = 256 };

/* Offsets in caml_domain_state (domain_state.tbl); 0 for a field that a version lacks. */
struct state_layout {
    unsigned young_ptr, young_start, young_end, minor_heap_words;
    unsigned minor_external_resources; /* a double */
    unsigned local_roots, last_exception, exception_handler, external_raise;
    unsigned minor_words, promoted_words, major_words; /* doubles before OCaml 5 */
    unsigned forced_major_collections;

    /* OCaml 5. */
    unsigned current_stack, c_stack, gc_regs, trap_offset;
    unsigned minor_tables; /* points to the three tables of enum minor_table */
    unsigned allocated_words, external_resources, shared_heap;
    unsigned ephemerons, finalisers, local_storage, memprof, memprof_trigger;
    unsigned id, unique_id;
};

/* The kinds of phase that OCaml 5 reports to caml_ev_begin and caml_ev_end (ev_runtime_phase). */
enum runtime_event {
    EVENT_OTHER,
    EVENT_EXPLICIT,   /* a call of Gc that collects */
    EVENT_MAJOR,      /* on the major heap */
    EVENT_STW_LEADER, /* this and the next stop the world */
    EVENT_STW_HANDLER,
    EVENT_MINOR,
    EVENT_MINOR_CLEAR,
    EVENT_CYCLE_END,
    EVENT_PHASE_CHANGE,
};
enum { EVENT_NUMBERS = 64 };

enum { SIZE_CLASSES = 32 };

struct ocaml_version {
    const char *name;
    const char *interpreter;
    const char *plugin_registrar;
    struct state_layout state;
    double external_slice_threshold; /* extra_heap_resources above this requests a major slice */
    unsigned default_custom_minor_max_size;
    bool has_domains;        /* OCaml 5 */
    bool has_long_locations; /* in frame descriptors */
    bool is_untested;        /* read from DWARF, and matches no built-in version */
    unsigned chunk_header_size;

    /* OCaml 5. */
    const uint8_t *event_kinds; /* maps the runtime's number of a phase to its kind */
    const uint8_t *slot_words;  /* by size class */
    bool slots_end_with_pool;   /* a pool's padding comes before its slots */
    bool has_free_runs;         /* a free slot's header counts the free slots that follow it */
    bool compacts;
    bool leaves_ended_counters;   /* in the state of a domain that has ended, instead of in a sum */
    bool has_static_promotion;    /* caml_empty_minor_heap_promote is not exported */
    bool has_static_minor_count;  /* MINOR_COUNT_FUNCTION loads it */
    bool has_descriptor_versions; /* a pointer leads to the current table */
    unsigned descriptors_mask, descriptors_table; /* in caml_frame_descrs */
    unsigned forced_in_stats;                     /* in alloc_stats */
    unsigned internal_state;                      /* `state` in dom_internal */
    unsigned parameters;  /* exe_name in caml_params; the settings are at offsets from there */
    unsigned thread_trap; /* trap_sp_off in caml_thread_struct */
    const char *orphan_function; /* its first load is of orph_structs, at the next offset */
    unsigned orphan_field;
};

#define MINOR_COUNT_FUNCTION "caml_empty_minor_heaps_once"
#define ALL_DOMAINS_FUNCTION "caml_init_domain_self"
#define DESCRIPTORS_FUNCTION "caml_get_frame_descrs"

static inline enum runtime_event runtime_event_of(const struct ocaml_version *version, int number)
{
    return (unsigned)number < EVENT_NUMBERS ? version->event_kinds[number] : EVENT_OTHER;
}

/* Offsets in caml_domain_state before OCaml 5. */
enum {
    STATE4_MINOR_TABLES = 104, /* a pointer to each */
    STATE4_STACK_LOW = 136,
    STATE4_STACK_HIGH = 144,
    STATE4_EXTERN_SP = 160,
    STATE4_TRAP_SP = 168,
    STATE4_BOTTOM_OF_STACK = 208,
    STATE4_LAST_RETURN_ADDRESS = 216,
    STATE4_GC_REGS = 224,
    STATE4_MINOR_COLLECTIONS = 320,
    STATE4_MAJOR_COLLECTIONS = 328,
    STATE4_HEAP_WORDS = 336,
    STATE4_TOP_HEAP_WORDS = 344,
    STATE4_COMPACTIONS = 352,
    STATE4_HEAP_CHUNKS = 368,
};

/* caml_gc_phase before OCaml 5. */
enum { PHASE4_MARK, PHASE4_CLEAN, PHASE4_SWEEP, PHASE4_IDLE };

/* The remembered sets, which the next minor collection must scan. When a table passes its
 * threshold, the runtime requests a minor collection and raises the table's limit. */
enum minor_table { REF_TABLE, EPHEMERON_TABLE, CUSTOM_TABLE };
enum { TABLE_THRESHOLD = 16, TABLE_LIMIT = 32, TABLE_SIZE = 56 };

/* A domain's share of the major heap (caml_heap_state), and its heap_stats. */
enum { SHARED_HEAP_POOLS = 0, SHARED_HEAP_LARGE = 1024, SHARED_HEAP_STATS = 1056 };
struct heap_stats {
    uint64_t pool_words, pool_max_words, pool_live_words, pool_live_blocks, pool_fragment_words;
    uint64_t large_words, large_max_words, large_blocks;
};

/* The headers of a pool and of a large block (large_alloc). */
enum { POOL_NEXT = 0, POOL_SIZE_CLASS = 24, LARGE_NEXT = 8, LARGE_HEADER_SIZE = 16 };

/* Offsets in caml_final_info, and in orph_structs, which keeps the lists of domains that ended. */
enum { FINALISERS_FIRST = 0, FINALISERS_LAST = 40, FINALISERS_TO_DO = 80, FINALISERS_NEXT = 104 };
enum { ORPHANED_EPHEMERONS = 0, ORPHANED_FINALISERS = 8 };

/* A fiber (stack_info), and the handler at the high end of its stack. */
enum { FIBER_SP = 0, FIBER_HANDLER = 16, HANDLER_PARENT = 24, FIBER_HEADER_SIZE = 32 };
enum { HANDLER_CLOSURES = 3, FIBER_HEADER_GC_REGS = 24 };

/* A frame descriptor, and the link that a callback from C leaves on the stack before OCaml 5. */
enum {
    DESCRIPTOR_FRAME_SIZE = 8,
    DESCRIPTOR_LIVE_SLOTS = 12,
    FRAME_HAS_DEBUG_INFO = 1,
    FRAME_ALLOCATES = 2,
    FRAME_SIZE_MASK = 0xfffc,
    FRAME_RETURNS_TO_C = 0xffff,
    CALLBACK_LINK_SP = 16,
    CALLBACK_LINK_PC = 24,
    CALLBACK_LINK_GC_REGS = 32,
};

/* A "frame word" is a stack frame packed into 64 bits, with its kind in the highest byte. The
 * next byte chooses among the allocations that share a descriptor, in the order of the code. */
enum ocaml_frame_kind {
    OCAML_FRAME_DESCRIPTOR = 1, /* the address of a descriptor with debug information */
    OCAML_FRAME_RETURN_ADDRESS,
    OCAML_FRAME_BYTECODE,        /* a byte offset in the program's code */
    OCAML_FRAME_LOADED_BYTECODE, /* somewhere in code from Dynlink or the toplevel */
    OCAML_FRAME_BYTECODE_ENTRY,  /* the offset at which a function begins; never in a ring */
};
enum { OCAML_FRAME_KIND_SHIFT = 56, OCAML_FRAME_ALLOCATION_SHIFT = 48 };

static inline uint64_t ocaml_frame(enum ocaml_frame_kind kind, uint64_t location)
{
    return (uint64_t)kind << OCAML_FRAME_KIND_SHIFT | location;
}

static inline enum ocaml_frame_kind ocaml_frame_kind(uint64_t frame)
{
    return (enum ocaml_frame_kind)(frame >> OCAML_FRAME_KIND_SHIFT);
}

static inline uint64_t ocaml_frame_location(uint64_t frame)
{
    return frame & ((UINT64_C(1) << OCAML_FRAME_ALLOCATION_SHIFT) - 1);
}

static inline uint64_t ocaml_frame_at_allocation(uint64_t frame, unsigned nth)
{
    return frame | (uint64_t)(uint8_t)nth << OCAML_FRAME_ALLOCATION_SHIFT;
}

static inline unsigned ocaml_frame_allocation(uint64_t frame)
{
    return (uint8_t)(frame >> OCAML_FRAME_ALLOCATION_SHIFT);
}

/* Whether the minor heap's fields agree with each other, as they do if the layout is right. */
static inline bool minor_heap_is_valid(uint64_t start, uint64_t end, uint64_t words)
{
    return start && start < end && end - start == words * WORD;
}

#define OCAML_SUPPORTED_VERSIONS "4.13, 4.14 and 5.0 to 5.5"
#define OCAML_NEWER "5.6 or later"
enum { LATEST_MINOR_VERSION = 5 }; /* of OCaml 5 */

struct unsupported_options ocaml_unsupported_options(const struct ocaml_version *version);

/* Tells the version from the symbols that a program defines, since a program that does not link Sys
 * has no version string. Returns NULL if there is no supported version. If the program is OCaml all
 * the same, *unsupported names its version, such as "4.10 to 4.12". */
const struct ocaml_version *ocaml_detect(bool (*defines)(void *program, const char *symbol),
                                         void *program, const char **unsupported);

/* A later release may have all the symbols of the latest known one, so only its version string
 * tells. Native code has that string in the data of Sys, if it links Sys. The bytecode runtime has
 * it in the segment of its constants. `data` is the one or the other. */
bool ocaml_names_newer_release(const char *data, size_t size, bool is_native);
#define SYS_DATA_BEGIN "camlStdlib__Sys.data_begin"
#define SYS_DATA_END "camlStdlib__Sys.data_end"
#define RUNTIME_CONSTANT "caml_ba_element_size"

const struct ocaml_version *ocaml_version_named(const char *name);
