/* Reads the files that ObjectSpace.dump_all writes, which have a line of JSON for each group of
 * roots, each object and each shape. dump_parser.c collects the lines, dump_types.c names the
 * objects' types, and dump_roots.c and dump_references.c complete the graph. */
#pragma once

#include "core_reader/model/heap_builder.h"
#include "core_reader/model/program.h"
#include "core_reader/ruby/names.h"

#define RUBY_DUMP_NOTE                                                                             \
    "A heap dump names no constants, globals or local variables, so memory is charged to the "     \
    "class or module that holds it, or to a kind of root. It has no counters, stacks or history "  \
    "either, and has allocation lines only if ObjectSpace.trace_object_allocations was on. A "     \
    "core has the names: take one with `gcore PID`."

/* Implements open_dump of struct runtime. */
struct error *ruby_open_dump(struct input *input, struct program **program);

enum dumped_flag {
    DUMPED_IS_OLD = 1 << 0,
    DUMPED_IS_SINGLETON = 1 << 1,
    DUMPED_IS_SHARED = 1 << 2,   /* a string or array whose contents another object owns */
    DUMPED_HAS_DEFAULT = 1 << 3, /* a hash whose last reference is its default block */
    DUMPED_HAS_TEXT = 1 << 4,    /* a string or symbol whose `text` is set */
    DUMPED_IS_OWN_HOLDER =
        1 << 5,                  /* such as a named class; the VM's references to it are left out */
    DUMPED_HOLDS_ROOTS = 1 << 6, /* its references have been added as roots */
    DUMPED_HAS_SUPER = 1 << 7,   /* from 3.1, a class's line names its superclass */
    DUMPED_IS_FROZEN = 1 << 8,
};

/* The line of an object. */
struct dumped {
    address at, class;
    uint64_t memsize;
    union {
        const char *name; /* of a class or module, or of a T_DATA's C struct; interned or NULL */
        uint64_t text;    /* of a string or symbol: an offset in dump->texts */
    };
    uint32_t first_ref, ref_count; /* a slice of dump->refs */
    union {
        uint32_t length; /* of a string, array or hash */
        uint32_t shape;  /* of a T_OBJECT; 0 before Ruby 3.2 */
        uint32_t super;  /* of a class with DUMPED_HAS_SUPER: an index of dump->supers */
    };
    int32_t allocation; /* from heap_allocation_line, or 0 */
    uint16_t slot_size;
    uint16_t flags;      /* of enum dumped_flag */
    uint8_t type, imemo; /* enum ruby_type and enum imemo_type */
};

struct dumped_roots {
    const char *category; /* interned; such as "vm" */
    uint32_t first_ref, ref_count;
};

struct dumped_shape {
    uint32_t parent;
    const char *ivar; /* the interned name that the shape adds to its parent's, or NULL */
};

struct dump {
    struct heap *heap;
    size_t text_limit;       /* how many bytes of each string to keep */
    bool keeps_program_data; /* in labels, and in the names of methods, which may be made from it */

    /* Scratch arrays. */
    struct dumped *objects; /* in the order of the file */
    uint32_t *order;        /* from an object_id to an index of `objects` */
    address *refs, *supers;
    char *texts;
    size_t count, ref_count, super_count, texts_size;

    GArray *roots;      /* of struct dumped_roots */
    GHashTable *shapes; /* from an id to its struct dumped_shape */

    /* What is wrong with the file. */
    uint64_t skipped_lines, first_skipped_line;
    uint64_t next_dump_line; /* where a second dump starts, or 0 */
    bool is_cut_short;
    GHashTable *missing; /* some of the addresses that are referred to but have no line */
};

static inline struct dumped *dumped_of(const struct dump *dump, object_id object)
{
    return &dump->objects[dump->order[object]];
}

/* The object that a line's reference leads to, or NO_OBJECT. */
static inline object_id dumped_ref(const struct dump *dump, const struct dumped *from, size_t index)
{
    return heap_find(dump->heap, dump->refs[from->first_ref + index]);
}

static inline bool dumped_is_module(const struct dumped *object)
{
    return object->type == T_CLASS || object->type == T_MODULE;
}

/* Like heap_find, but remembers an address that has no line. */
object_id dump_find(struct dump *dump, address at);

/* dump_parser.c */
bool dump_is_recognised(const struct input *input);
struct error *dump_parse(struct dump *dump, struct input *input);

/* dump_types.c: sets heap->types. */
struct error *dump_name_types(struct dump *dump);

/* dump_roots.c */
struct error *dump_add_roots(struct dump *dump);

/* dump_references.c: also adds external sizes and allocation lines. Call it after dump_add_roots.
 */
struct error *dump_add_references(struct dump *dump);
