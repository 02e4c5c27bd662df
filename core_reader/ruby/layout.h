/* The offsets, flags and features of each series of Ruby (3.1, 3.2, ...). Offsets are in bytes;
 * locate.c corrects those that patch releases move. tests/tools/ruby_layout.py derives the numbers,
 * and names the Ruby field behind each. The recorder includes this, so it needs only libc. */
#pragma once

#include "core_reader/base/word.h"

#include <stdbool.h>
#include <stddef.h>

/* Constants that are the same in every series. */

enum ruby_type {
    T_NONE,
    T_OBJECT,
    T_CLASS,
    T_MODULE,
    T_FLOAT,
    T_STRING,
    T_REGEXP,
    T_ARRAY,
    T_HASH,
    T_STRUCT,
    T_BIGNUM,
    T_FILE,
    T_DATA,
    T_MATCH,
    T_COMPLEX,
    T_RATIONAL,
    T_SYMBOL = 0x14,
    T_IMEMO = 0x1a,
    T_ICLASS = 0x1c,
    T_ZOMBIE,
    T_MOVED,
    T_MASK,
};

/* The kinds of T_IMEMO ("internal memo"), the objects that the VM allocates for itself. */
enum imemo_type {
    IMEMO_ENV,
    IMEMO_CREF,
    IMEMO_SVAR,
    IMEMO_THROW_DATA,
    IMEMO_IFUNC,
    IMEMO_MEMO,
    IMEMO_METHOD_ENTRY,
    IMEMO_ISEQ,
    IMEMO_TMPBUF,
    IMEMO_AST,
    IMEMO_STRTERM,
    IMEMO_CALL_INFO,
    IMEMO_CALL_CACHE,
    IMEMO_CONSTANT_CACHE,
    IMEMO_VARIABLE_CACHE,
    IMEMO_FIELDS,
    IMEMO_UNKNOWN,
};

enum {
    BASE_SLOT_SIZE = 40,
    OBJECT_CLASS = 8,
    OBJECT_BODY = 16,
    USER_FLAG_SHIFT = 12,
    SHAPE_SHIFT = 32,
    SHAPE_NAME = 8,
    SYMBOL_STRING = 24,
    DATA_POINTER = 32,
    REGEXP_SOURCE = 24,

    VM_RACTORS = 8,
    VM_RACTOR_COUNT = 24,
    VM_MAIN_RACTOR = 32,
    VM_MAIN_THREAD = 40,
    VM_LOCK_OWNER = 88,

    THREAD_SELF = 16,
    THREAD_VM = 32,

    /* A context (rb_execution_context_t) has one fiber's VM stack and fiber-local variables. */
    CONTEXT_STACK = 0,
    CONTEXT_STACK_WORDS = 8,
    CONTEXT_FRAME = 16,
    CONTEXT_FIBER = 40,
    CONTEXT_THREAD = 48,

    FIBER_SELF = 16,
    FIBER_MACHINE_TOP = 56,
    FIBER_CONTEXT = 80,

    /* An iseq (instruction sequence) is the bytecode of a method, a block or a file. */
    ISEQ_BODY = 16,
    BODY_TYPE = 0,
    BODY_CODE_WORDS = 4,
    BODY_CODE = 8,
    BODY_KEYWORDS = 56,
    BODY_PATH = 64,
    BODY_LABEL = 80,
    BODY_FIRST_LINE = 88,

    METHOD_DEFINITION = 16,
    DEFINITION_BODY = 8,
    DEFINITION_ORIGINAL_ID = 32,
    METHOD_OWNER = 32,

    /* Relative to an environment pointer (ep). The scope's local variables end at ENV_METHOD. */
    ENV_METHOD = -16,
    ENV_PREVIOUS = -8,
    ENV_FLAGS = 0,
    ENV_OBJECT = 8,
    ENV_IS_LOCAL = 0x2,
    ENV_HAS_ESCAPED = 0x4,
    ENV_PREVIOUS_TAG = 0x3,
};

/* Values that differ between series. An offset of 0 usually means that there is no such field. */

struct value_layout {
    uint64_t nil, undefined; /* Qnil and Qundef */
    uint64_t old_flags, generic_ivars_flag, singleton_flag, shared_flag, shared_root_flag;
    uint64_t array_length_mask, struct_length_mask; /* embedded lengths, in the flags */
    uint64_t string_length_mask;                    /* 0 where the length is a field */
    bool hash_is_embedded;
    bool has_transient_heap; /* an arena for the small buffers of young objects */
    bool data_is_flagged;    /* a flag, and not a field, says that a T_DATA is typed */
    uint8_t imemo_types[16]; /* Ruby's number for a kind of imemo, to enum imemo_type */
    unsigned tmpbuf_start, tmpbuf_count;
    const char *generic_ivars_variable; /* the name of the C variable that has their table */
};

struct shape_layout {
    unsigned size, parent, field_count, capacity, type;
    uint32_t id_mask, count_mask;
    /* An object whose shape is "too complex" keeps its ivars in a hash table. A series marks such
     * an object either by the type of its shape or by a flag in its shape id. */
    uint8_t table_type;
    uint32_t table_flag;
    uint64_t embedded_flag, outside_flag; /* where a T_OBJECT's ivars are; one is 0 */
    const char *variable;                 /* the name of the C variable that leads to the shapes */
};

/* Offsets from the class or, if `extension` is set, from the struct that it points to. */
struct class_layout {
    unsigned extension;
    unsigned super, methods, constants, callable_methods, call_caches, variable_caches;
    unsigned ivars, fields_object, attached, includer, path;
    bool call_caches_are_inline; /* the entries follow the header of rb_class_cc_entries */
};

struct code_layout {
    unsigned frame_size;
    unsigned lines, line_count, line_index;
    unsigned local_names, local_count, catch_table, parent;
    unsigned caches, cache_counts, cache_kinds, calls, call_count;
    unsigned values_end;
    unsigned builtin_attributes; /* only if an attribute can hide a frame */
    bool first_line_is_fixnum;
    bool call_cache_holds_method;
    bool pc_lags; /* the pc stays on a running instruction that calls nothing */
    bool hides_rescue_frames, hides_internal_frames; /* in a backtrace */
};

struct thread_layout {
    unsigned scan_size, context, native, id;    /* `id` is relative to `native`, if set */
    unsigned locals, values_end, machine_stack; /* of a context */
    unsigned fiber_block;
    bool has_ports; /* of Ractors */
};

struct space_layout {
    unsigned flags, count, pages;
    bool pages_have_header;
    unsigned page_size, page_flags, page_start, page_marks;
    unsigned malloc_limit, malloc_increase, old_malloc_increase, old_malloc_limit;
    unsigned time, sweeping_time, last_major, old_objects, allocated, freed, zombies;
    /* The object space has one heap for each slot size. The heap_ offsets are within a heap. */
    unsigned heaps, heap_size, heap_count;
    bool counts_in_batches; /* each Ractor adds to heap_allocated now and then */
    unsigned heap_slots, heap_tomb_slots, heap_allocated, heap_freed, heap_zombies;
};

/* What a Ractor other than the main one means for the recorder's hooks. */
enum ractor_effect {
    RACTORS_CRASH_HOOKS, /* a hook in a starting Ractor follows a NULL frame */
    RACTORS_HIDE_EVENTS, /* only the main Ractor has hooks; freeing another disables them */
    RACTORS_SHARE_HOOKS,
};

struct ruby_layout {
    int major, minor;
    struct value_layout value;
    struct shape_layout shape;
    struct class_layout class;
    struct code_layout code;
    struct thread_layout thread;
    struct space_layout space;
    unsigned vm_scan_size; /* the bytes of rb_vm_t that can have references; roots.c corrects it */
    bool has_shapes;
    bool has_tuning_per_heap; /* RUBY_GC_HEAP_0_INIT_SLOTS and so on */
    bool has_fields_objects;  /* all but a T_OBJECT keep their ivars in an IMEMO_FIELDS */
    bool has_boxes;           /* Ruby::Box */
    enum ractor_effect ractors;
};

/* NULL for an unknown series. */
const struct ruby_layout *ruby_layout_of(int major, int minor);
