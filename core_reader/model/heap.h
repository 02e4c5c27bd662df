/* A heap as a graph in flat arrays, whatever its runtime. A runtime or a database builds it, and
 * inspector/analysis adds what follows from it. Strings are static or interned, and the pointers
 * to arrays are scratch.h's. */
#pragma once

#include "core_reader/base/scratch.h"
#include "core_reader/target/target.h"

/* Objects are numbered in the order of their addresses. */
typedef uint32_t object_id;
#define NO_OBJECT UINT32_MAX

enum { HEAP_UNIT = 8 }; /* addresses and sizes are multiples of it */

enum object_flag {
    OBJECT_IS_YOUNG = 1 << 0,
    OBJECT_IS_DEAD = 1 << 1, /* the collector has said so, and will sweep it */
    OBJECT_HAS_EXTERNAL = 1 << 2,
    /* From the analyses. */
    OBJECT_IS_REACHED = 1 << 3,
    OBJECT_IS_UNCERTAIN = 1 << 4, /* reached, but only through a guess */
    OBJECT_RETAINS_EXTERNAL = 1 << 5,
    OBJECT_MARK = 1 << 6, /* these two are for one analysis, which clears them again */
    OBJECT_SECOND_MARK = 1 << 7,
};

/* A reference's label is an index, or with LABEL_IS_NAME an index of label_names. */
#define LABEL_IS_GUESS (1U << 31)
#define LABEL_IS_NAME (1U << 30)
#define LABEL_IS_KEY (1U << 29) /* the index is a hash's key, and so the program's data */
#define LABEL_NUMBER (LABEL_IS_KEY - 1)
#define LABEL_OF_NO_REF UINT32_MAX /* a weak reference that retains nothing */

/* What holds objects from outside the heap: a global, a frame. */
struct holder {
    const char *kind;
    const char *name;
    const char *lasting_name; /* without what changes from moment to moment, such as a line */
    pid_t thread;             /* of a stack; else 0 */
    bool is_exact;            /* false when it may hold nothing but garbage */

    /* From the analyses. */
    uint64_t retained_size, retained_external_size, retained_count;
    object_id largest;
};

#define HOLDER_STACK "stack"
#define HOLDER_UNKNOWN "unknown"
#define HOLDER_SHARED "shared" /* stands for several, of which none retains the objects alone */

/* Frames come and go, so other holders explain more. */
static inline bool holder_is_frame(const struct holder *holder)
{
    return holder->thread != 0;
}

struct root {
    uint32_t holder;
    object_id object;
};

/* A reference that has a holder of its own, such as a closure's variable. */
struct variable {
    uint32_t holder;
    object_id owner, object;
};

/* Memory that an object owns outside the heap. */
struct external {
    object_id object;
    uint32_t buffer; /* 0, or one more than an index of shared_buffers */
    uint64_t size;
};

/* Something that cannot be right. In garbage it is no fault, and the analysis drops it. */
struct fault {
    address at;
    object_id object; /* NO_OBJECT for the heap's own structure */
    int32_t field;    /* -1 when it is not in a field */
    uint64_t word;
    const char *problem;
    bool hides_objects; /* something live may look like garbage for it */
};

/* A reference that holds only while its object and all its keys are reached: an ephemeron's. */
struct condition {
    uint32_t ref; /* until then it leads back to its own object */
    object_id target;
    uint32_t first_key, key_count; /* in keys; the first is the object itself */
};

struct heap {
    uint32_t count;
    address *addresses;
    uint32_t *units; /* sizes, with headers */
    uint32_t *types; /* indices of type_names */
    uint8_t *flags;
    GPtrArray *type_names;

    /* The references of object i are those from first_ref[i] up to first_ref[i + 1]. */
    uint32_t *first_ref;
    uint32_t ref_count;
    object_id *refs;
    uint32_t *labels; /* NULL unless keeps_labels */
    bool keeps_labels;
    GPtrArray *label_names;
    uint32_t *guesses; /* the numbers of the references that may be none */
    size_t guess_count;

    GPtrArray *holders; /* of struct holder */
    struct root *roots;
    struct variable *variables; /* the analyses keep those that hold their object alone */
    struct external *externals; /* by object */
    struct fault *faults;
    struct condition *conditions;
    object_id *keys;
    size_t root_count, variable_count, external_count, fault_count, condition_count, key_count;
    GArray *shared_buffers;    /* of uint64_t: sizes of external memory that several objects own */
    bool lacks_roots;          /* so what is not reached may still be live */
    const char *holder_of_old; /* if set, the unknown root of such objects, unless they are young */

    /* From the analysis of dominators. Only objects that are reached have these. */
    uint32_t reached_count;
    object_id *dominators_first; /* all of them, each after its dominator */
    object_id *dominators;       /* NO_OBJECT where no single object is one */
    uint32_t *holder_of;
    uint64_t *retained_sizes, *retained_externals;
    uint32_t *retained_counts;

    /* From the analysis of paths. */
    object_id *nearest_first; /* the reached objects, each after its parent */
    uint32_t *parents;        /* on a shortest path: an object, or PARENT_IS_ROOT and an index */

    /* Private. */
    uint32_t object_capacity, ref_capacity;
    struct heap_index {
        uint32_t *spans;
        struct index_entry *entries;
    } index;
    GHashTable *holder_numbers, *label_numbers, *type_numbers;
};

#define PARENT_IS_ROOT (1U << 31)

/* For a function that only prefetches. GCC takes it to do nothing, and drops calls of it. */
#define PREFETCHING inline __attribute__((always_inline))

struct heap *heap_create(bool keeps_labels);
void heap_destroy(struct heap *heap);
DEFINE_CLEANUP(heap)

static inline uint64_t heap_size_of(const struct heap *heap, object_id object)
{
    return (uint64_t)heap->units[object] * HEAP_UNIT;
}

static inline const char *heap_type_of(const struct heap *heap, object_id object)
{
    return heap->type_names->pdata[heap->types[object]];
}

static inline struct holder *heap_holder(const struct heap *heap, uint32_t number)
{
    return heap->holders->pdata[number];
}

static inline uint64_t heap_retained_external(const struct heap *heap, object_id object)
{
    return heap->flags[object] & OBJECT_RETAINS_EXTERNAL ? heap->retained_externals[object] : 0;
}

/* What objects are ranked by. */
static inline uint64_t heap_retained_total(const struct heap *heap, object_id object)
{
    return heap->retained_sizes[object] + heap_retained_external(heap, object);
}

uint64_t heap_external_size(const struct heap *heap, object_id object);

/* The last object that starts at or before an address, if that is less than its size away. */
object_id heap_find_around(const struct heap *heap, address at);

/* Clears flags on all objects. */
void heap_clear_flags(struct heap *heap, uint8_t flags);

/* The number of an equal holder, which is added if there is none. Its strings may be temporary. */
uint32_t heap_add_holder(struct heap *heap, struct holder holder);
struct error *heap_add_root(struct heap *heap, uint32_t holder, object_id object);
struct error *heap_add_fault(struct heap *heap, struct fault fault);
