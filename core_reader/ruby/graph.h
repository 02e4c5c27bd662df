/* Builds the object graph of a Ruby heap. graph.c runs the passes (objects, roots, references), and
 * this header declares the state and the functions that the files of those passes share. */
#pragma once

#include "core_reader/model/heap_builder.h"
#include "core_reader/model/redaction.h"
#include "core_reader/ruby/values.h"

/* While the graph is built, this flags the modules that are reached from Object through constants.
 * Their constants and variables are roots, and the VM's many references to them are left out. */
enum { IS_NAMED_MODULE = OBJECT_MARK };

struct graph {
    struct vm *vm;
    struct snapshot *snapshot;
    struct heap *heap;
    GArray *pages;       /* of struct page, by address */
    struct error *error; /* gcwhy's own, such as no memory; failed reads are in the vm */

    /* If `holder` is set, the link_ functions add its roots; else, references from `current`. */
    const struct holder *holder;
    object_id current;

    address main_object;
    address allocation_tracer; /* objspace's struct traceobj_arg, or 0 */
    GHashTable *root_contexts; /* the contexts that live threads run */
    bool has_glibc_malloc;
    GHashTable *unscanned;      /* the VM's own structs, which conservative scans skip */
    GHashTable *owners;         /* a malloc block that is scanned only once, to its object */
    GHashTable *scanned_chunks; /* the scanned chunks of arrays of unknown size */

    /* Caches. */
    GHashTable *labels, *key_labels; /* keyed by a text's address, and by a symbol */
    GHashTable *variables;    /* the address of a local's name to its struct local_variable */
    GHashTable *members;      /* a Struct's class to the array of its members */
    GHashTable *decoders;     /* an rb_data_type_t to its struct data_decoder */
    GHashTable *code_names;   /* a set of interned names; made on first use */
    GHashTable *method_names; /* made with code_names: methods from `def`, attributes or C */
};

/* edges.c: the link_ functions accept any word, and ignore a word that is not an object. */

/* For a field that must hold a Ruby value. A pointer to no object is reported as a fault. */
void link_value(struct graph *graph, uint64_t value, uint32_t label);

/* For a word of one of the VM's structs. If it is a live object's address, it is a reference. */
void link_word(struct graph *graph, uint64_t word, const char *label);
void link_words(struct graph *graph, address from, uint64_t count, const char *label);

/* For a word that may only look like a reference. */
void link_guess(struct graph *graph, uint64_t word, const char *label);

/* Calls link_word or link_guess for each word of an array. Does nothing if `from` is 0. */
typedef void word_linker(struct graph *graph, uint64_t word, const char *label);
void link_each(struct graph *graph, address from, uint64_t count, word_linker *link,
               const char *label);
visitor link_element, link_table_value; /* their context is the graph */

void link_root(struct graph *graph, struct holder holder, uint64_t word);

/* Adds a reference, and makes `holder` the holder of the objects that only this reference keeps. */
void link_variable(struct graph *graph, uint32_t holder, uint64_t word, uint32_t label);

/* Returns the number of an edge's label. The text must be static, interned or NULL. */
uint32_t graph_label(struct graph *graph, const char *text);

/* If a read has failed, clears the failure and warns that live objects may look unreachable. */
void graph_warn_on_failure(struct graph *graph, const char *what);

/* code_names.c: whether an interned name appears in loaded code, as a symbol or an ivar. */
bool is_named_in_code(struct graph *graph, const char *name);

/* Also true for the name of a method from `def`, an attribute or C. */
bool is_method_named_in_code(struct graph *graph, const char *name);

/* Returns the name, in double quotes if it does not appear in code. NULL stays NULL. */
const char *quoted_unless_in_code(struct graph *graph, const char *name);

/* Whether a method got its name from `def`, an attribute or C, and not from define_method. */
bool is_defined_in_code(struct vm *vm, address method_entry, uint64_t serial);

/* census.c: adds every object. */
struct error *census_add_objects(struct graph *graph);

/* These add the references of the current object. object_add_refs returns its malloc'd bytes. */
uint64_t object_add_refs(struct graph *graph, const struct object *object); /* any type */
void class_add_refs(struct graph *graph, const struct object *class);       /* classes.c */
void imemo_add_refs(struct graph *graph, const struct object *imemo);       /* imemos.c */
void data_add_refs(struct graph *graph, const struct object *data);         /* data_objects.c */

/* object_refs.c: these say where the current object's malloc'd bytes are, and which of its words
 * lead to C structs. */
struct error *object_add_buffers(struct graph *graph, const struct object *object);
struct error *object_add_wrapper(struct graph *graph, const struct object *object);

/* classes.c: adds the references of a table of call caches. */
void call_caches_add(struct graph *graph, address table);

/* contexts.c: adds a fiber's frames and locals. `native` is the thread that runs it, or NULL. */
void context_add(struct graph *graph, address context, const struct thread *native);

/* c_stacks.c: scans a fiber's C stack conservatively. */
void guess_in_c_stack(struct graph *graph, address context, const struct thread *native);

struct local_scope {
    address body, env;
    bool is_in_fiber; /* on a suspended fiber's stack, not in a closure */
};

/* contexts.c: adds a local variable's reference, with a holder that names the variable. */
void add_local(struct graph *graph, const struct local_scope *scope, uint64_t index, uint64_t word);

/* conservative.c: scans a C struct and the blocks it points to. A size of 0 means malloc's. */
void guess_in_struct(struct graph *graph, address at, size_t size);
void guess_in_words(struct graph *graph, struct range words, const char *label);
void graph_never_scan(struct graph *graph, address at);

/* The usable size of a block of glibc's malloc, or 0 if no block is in use at the address. */
size_t malloc_block_size(struct vm *vm, address at);

/* traced_lines.c: adds the lines that ObjectSpace.trace_object_allocations has noted. Call this
 * after all references have been added. */
struct error *traced_lines_add(struct graph *graph);

/* These add the roots. */
void constant_roots_add(struct graph *graph); /* first, since it flags the named modules */
void vm_roots_add(struct graph *graph);
