/* A garbage-collected heap as a graph of objects and references, in the same form for every
 * runtime. heap_builder.h fills it, and inspector/analysis adds reachability and retained sizes.
 * Strings are static or interned, and the plain arrays are allocated with scratch.h. */
#pragma once

#include "core_reader/base/scratch.h"
#include "core_reader/model/frame.h"
#include "core_reader/target/target.h"

/* Objects are numbered in the order of their addresses. */
typedef uint32_t object_id;
#define NO_OBJECT UINT32_MAX

enum { HEAP_UNIT = 8 }; /* addresses and sizes are multiples of this */

enum object_flag {
    OBJECT_IS_YOUNG = 1 << 0,
    OBJECT_IS_DEAD = 1 << 1,      /* the collector has found it unreachable, and will sweep it */
    OBJECT_HAS_EXTERNAL = 1 << 2, /* it owns memory outside the heap */
    /* Set by the analyses. */
    OBJECT_IS_REACHED = 1 << 3,
    OBJECT_IS_UNCERTAIN = 1 << 4, /* reached only through a guessed reference or inexact root */
    OBJECT_RETAINS_EXTERNAL = 1 << 5,
    OBJECT_MARK = 1 << 6, /* temporary marks: an analysis that sets them clears them */
    OBJECT_SECOND_MARK = 1 << 7,
};

/* A reference's label is a field's index, or with LABEL_IS_NAME an index of label_names. A guess is
 * a word that looks like a reference but may be other data, as in conservative collection. */
#define LABEL_IS_GUESS (1U << 31)
#define LABEL_IS_NAME (1U << 30)
#define LABEL_IS_KEY (1U << 29) /* the index is a hash key, and therefore the program's data */
#define LABEL_NUMBER (LABEL_IS_KEY - 1)
#define LABEL_OF_NO_REF UINT32_MAX /* a weak reference that retains nothing */

/* A named source of roots, such as a global variable or a stack frame. */
struct holder {
    const char *kind;
    const char *name;
    const char *lasting_name; /* the name without parts that change, such as a line number */
    pid_t thread;             /* of a stack; else 0 */
    bool is_exact;            /* false if its roots are guesses, and may point to garbage */

    /* Set by the analyses. */
    uint64_t retained_size, retained_external_size, retained_count;
    object_id largest;
    bool retains_estimate; /* part of its external size is an estimate */
    const char *closure;   /* the type of the user's commonest closure that it retains, or NULL */
    uint32_t closure_count;
};

#define HOLDER_GLOBAL "global"
#define HOLDER_STACK "stack"
#define HOLDER_CONSTANT "constant"
#define HOLDER_UNKNOWN "unknown"
#define UNKNOWN_ROOT "(unknown root)" /* the name of the holder of that kind */
#define HOLDER_MALLOC "malloc"        /* holds no object, but only blocks from malloc */
#define RUNTIME_TABLES "(the runtime's own tables)"
#define LEAKED_IN_C "(probably leaked in C)"
#define HOLDER_SHARED "shared" /* stands for several holders that retain objects only together */

static inline bool holder_is_frame(const struct holder *holder)
{
    return holder->thread != 0;
}

/* Whether a global has a better name than its lasting name, as from the program's build files. */
static inline bool holder_has_source_name(const struct holder *holder)
{
    return g_str_equal(holder->kind, HOLDER_GLOBAL) &&
           !g_str_has_prefix(holder->name, holder->lasting_name);
}

/* Whether a holder is a global inside the module of that name, as Shop.Cache.store is. */
static inline bool holder_is_member_of(const struct holder *holder, const char *module)
{
    return holder_has_source_name(holder) && g_str_has_prefix(holder->name, module) &&
           holder->name[strlen(module)] == '.';
}

struct root {
    uint32_t holder;
    object_id object;
};

/* A reference inside the heap that is reported as a holder, such as a closure's variable. */
struct variable {
    uint32_t holder;
    object_id owner, object;
};

/* One of the objects that retain the most. */
struct retainer {
    object_id object;
    uint64_t uncertain_size; /* of what it retains */
};

/* Memory that an object owns outside the heap. */
struct external {
    object_id object;
    uint32_t buffer; /* 0, or one more than an index of shared_buffers */
    uint64_t size;
};

/* The start of memory that is part of an object's external size. */
struct owned_buffer {
    address at;
    object_id object;
};

/* An object with words that may point to blocks from malloc, of a layout that only C code knows. */
struct wrapper {
    object_id object;
    uint8_t first_word; /* counted from the object's address */
    bool may_borrow;    /* the blocks may be another's, who then comes first */
    uint16_t words;
};

/* Says where an object was allocated. A sampled object stands for `bytes` of memory like it. */
struct allocation {
    object_id object;
    int32_t stack; /* one more than an index of allocation_stacks */
    uint64_t bytes;
};

#define MAX_ALLOCATION_BYTES (UINT64_C(1) << 39) /* more is taken for damage */

struct allocation_stack {
    GArray *frames; /* of struct frame; NULL in a heap that was loaded from a database */
    int64_t id;     /* in the database that the heap was loaded from, or last written to */
};

/* A sign of heap corruption. The analysis drops faults that are in unreachable objects. */
struct fault {
    address at;
    object_id object; /* NO_OBJECT for the heap's own structure */
    int32_t field;    /* -1 when it is not in a field */
    uint64_t word;
    const char *problem;
    bool hides_objects; /* because of the fault, live objects may look like garbage */
};

/* A reference that counts only if its source and all its keys are reached, as in an ephemeron. */
struct condition {
    uint32_t ref; /* an index of refs; it points back at its source until the condition holds */
    object_id target;
    uint32_t first_key, key_count; /* a slice of heap->keys, which starts with the source */
};

/* The objects from `first` up to the next such entry have this upper half of their addresses. */
struct upper_half {
    object_id first;
    uint32_t bits;
};

/* The size of an object that has LARGE_UNITS or more. */
struct large_size {
    object_id object;
    uint32_t units;
};

enum { LARGE_UNITS = UINT8_MAX };

/* Whose code a holder or a type belongs to. Among types, only a closure's has an origin. */
enum code_origin { ORIGIN_NONE, ORIGIN_LIBRARY, ORIGIN_USER };

struct heap {
    /* Arrays indexed by object_id. */
    uint32_t count;
    uint32_t *low_addresses; /* see heap_address_of */
    uint8_t *small_units;    /* see heap_units_of */
    uint32_t *types;         /* indices of type_names */
    uint8_t *flags;
    GPtrArray *type_names;
    struct upper_half *upper_halves;
    struct large_size *large_sizes;
    size_t upper_half_count, large_size_count;

    /* The references of object i are those from first_ref[i] up to first_ref[i + 1]. Unless
     * keeps_labels is set, the analysis of holders frees them. */
    uint32_t *first_ref;
    uint32_t ref_count;
    object_id *refs;
    uint32_t *labels; /* NULL unless keeps_labels */
    bool keeps_labels;
    GPtrArray *label_names;
    uint32_t *guesses; /* the indices in refs of the guessed references */
    size_t guess_count;

    GPtrArray *holders; /* of struct holder */
    struct root *roots;
    struct variable *variables; /* the analysis keeps those that alone retain their object */
    struct external *externals; /* sorted by object */
    struct fault *faults;
    struct condition *conditions;
    object_id *keys;
    size_t root_count, variable_count, external_count, fault_count, condition_count, key_count;
    /* From a database: the stored holder of each outermost shared object. The analysis keeps these,
     * so that it agrees with the stored tables even if another version of gcwhy wrote them. */
    struct root *stored_holdings;
    size_t stored_holding_count;
    struct allocation *allocations; /* at most one for each object */
    size_t allocation_count;
    GArray *allocation_stacks; /* of struct allocation_stack */
    GArray *shared_buffers;    /* of uint64_t: sizes of external memory that several objects own */
    bool lacks_roots;          /* some roots are unknown, so unreached objects may be live */
    bool lacks_roots_of_old;   /* the same, but only unreached old objects get an unknown root */
    enum code_origin (*origin_of)(const char *name); /* the runtime's; may be NULL */
    bool (*is_module)(const char *type);             /* the same */
    bool (*is_inside_container)(const char *container, const char *type, const char *label);
    const char *names_advice; /* for a name that is not found: how to get missing names; or NULL */

    /* What the runtime tells native/c_memory.h, which accounts for the memory around the heap. */
    GArray *regions; /* of struct range: the heap's memory, in use or free */
    GArray *tables;  /* of struct range: the collector's own */
    GArray *stacks;  /* of address: one inside each block from malloc that is a thread's stack */
    struct owned_buffer *owned_buffers; /* by object */
    struct wrapper *wrappers;
    size_t owned_buffer_count, wrapper_count;
    address runtime_state; /* a struct that many objects point to, and none of them owns */
    bool any_object_may_wrap;
    bool has_sampled_buffers; /* the recorder samples blocks from malloc too */

    /* A set of interned names: the types whose external sizes include blocks that were found by
     * following pointers in C memory. */
    GHashTable *estimated_types;

    /* Set by the analysis of dominators, for reached objects only. */
    uint32_t reached_count;
    object_id *dominators_first; /* the reached objects, each after its dominator */
    object_id *dominators;       /* NO_OBJECT where no single object dominates */
    uint32_t *holder_of;
    uint64_t *retained; /* the size in HEAP_UNITs, above a count of objects in `count_bits` bits */
    unsigned count_bits;
    uint64_t *retained_externals;
    uint64_t
        *retains_estimate; /* a bit for each object: its retained external size is an estimate */

    GArray *retainers; /* of struct retainer, the largest first; NULL unless they are stored */
    bool is_excerpt;   /* it has only a few objects of a stored heap, but all holders */

    /* Set by the analysis of shortest paths. */
    object_id *nearest_first; /* the reached objects, each after its parent */
    uint32_t *parents;        /* an object_id, or PARENT_IS_ROOT plus an index of roots */

    /* Private. */
    uint32_t object_capacity, ref_capacity;
    struct heap_index {
        uint32_t *spans;
        struct index_entry *entries;
    } index;
    GHashTable *holder_numbers, *label_numbers, *type_numbers, *line_numbers;
};

#define PARENT_IS_ROOT (1U << 31)

/* For a function that only prefetches. Unless it is inlined, GCC removes the calls as useless. */
#define PREFETCHING inline __attribute__((always_inline))

struct heap *heap_create(bool keeps_labels);
void heap_destroy(struct heap *heap);
DEFINE_CLEANUP(heap)

static inline address heap_address_of(const struct heap *heap, object_id object)
{
    const struct upper_half *half = heap->upper_halves;
    for (size_t count = heap->upper_half_count; count > 1; count -= count / 2)
        half += half[count / 2].first <= object ? count / 2 : 0;
    return (address)half->bits << 32 | heap->low_addresses[object];
}

uint32_t heap_large_units_of(const struct heap *heap, object_id object);

/* An object's size in HEAP_UNITs, with its header. */
static inline uint32_t heap_units_of(const struct heap *heap, object_id object)
{
    uint8_t units = heap->small_units[object];
    return G_LIKELY(units < LARGE_UNITS) ? units : heap_large_units_of(heap, object);
}

static inline uint64_t heap_size_of(const struct heap *heap, object_id object)
{
    return (uint64_t)heap_units_of(heap, object) * HEAP_UNIT;
}

static inline uint64_t heap_retained_size(const struct heap *heap, object_id object)
{
    return (heap->retained[object] >> heap->count_bits) * HEAP_UNIT;
}

static inline uint32_t heap_retained_count(const struct heap *heap, object_id object)
{
    return (uint32_t)(heap->retained[object] & ((UINT64_C(1) << heap->count_bits) - 1));
}

static inline const char *heap_type_of(const struct heap *heap, object_id object)
{
    return heap->type_names->pdata[heap->types[object]];
}

static inline struct holder *heap_holder(const struct heap *heap, uint32_t number)
{
    return heap->holders->pdata[number];
}

static inline struct allocation_stack *heap_allocation_stack(const struct heap *heap, int32_t stack)
{
    return &g_array_index(heap->allocation_stacks, struct allocation_stack, stack - 1);
}

static inline enum code_origin heap_origin_of(const struct heap *heap, const char *name)
{
    return heap->origin_of ? heap->origin_of(name) : ORIGIN_NONE;
}

static inline enum code_origin heap_origin_of_type(const struct heap *heap, const char *type)
{
    return g_str_has_prefix(type, "closure ") ? heap_origin_of(heap, type) : ORIGIN_NONE;
}

static inline uint64_t heap_retained_external(const struct heap *heap, object_id object)
{
    return heap->flags[object] & OBJECT_RETAINS_EXTERNAL ? heap->retained_externals[object] : 0;
}

/* The retained size inside and outside the heap, by which reports rank objects. */
static inline uint64_t heap_retained_total(const struct heap *heap, object_id object)
{
    return heap_retained_size(heap, object) + heap_retained_external(heap, object);
}

uint64_t heap_external_size(const struct heap *heap, object_id object);

static inline bool heap_external_is_estimate(const struct heap *heap, object_id object)
{
    return heap->flags[object] & OBJECT_HAS_EXTERNAL &&
           g_hash_table_contains(heap->estimated_types, heap_type_of(heap, object));
}

/* An uncertain object's own size inside and outside the heap; 0 for any other object. */
static inline uint64_t heap_uncertain_size(const struct heap *heap, object_id object)
{
    return heap->flags[object] & OBJECT_IS_UNCERTAIN
               ? heap_size_of(heap, object) + heap_external_size(heap, object)
               : 0;
}

/* The object that contains an address, or NO_OBJECT. */
object_id heap_find_around(const struct heap *heap, address at);

/* `numbers` has one for each object. Each reached object that has 0 gets its dominator's number. */
void heap_inherit_numbers(const struct heap *heap, uint32_t *numbers);

void heap_clear_flags(struct heap *heap, uint8_t flags);

/* Returns the holder's index, and adds the holder if it is new. Its strings may be temporary. */
uint32_t heap_add_holder(struct heap *heap, struct holder holder);
struct error *heap_add_root(struct heap *heap, uint32_t holder, object_id object);
struct error *heap_add_owned_buffer(struct heap *heap, struct owned_buffer buffer);
struct error *heap_add_wrapper(struct heap *heap, struct wrapper wrapper);
void heap_add_malloc_holder(struct heap *heap, const char *name, uint64_t size);
struct error *heap_add_allocation(struct heap *heap, struct allocation allocation);

/* Takes over the frames, and returns the `stack` for allocations there. */
int32_t heap_add_allocation_stack(struct heap *heap, struct allocation_stack stack);

/* Removes all allocations and their stacks. */
void heap_clear_allocations(struct heap *heap);

/* The `stack` of an allocation at this line. The frame's strings may be temporary. */
int32_t heap_allocation_line(struct heap *heap, struct frame frame);

struct error *heap_add_fault(struct heap *heap, struct fault fault);
