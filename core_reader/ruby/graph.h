/* A Ruby heap on its way to becoming a graph, as the files that build it share it. */
#pragma once

#include "core_reader/model/heap_builder.h"
#include "core_reader/model/redaction.h"
#include "core_reader/ruby/values.h"

/* While the graph is built, this flags the modules that constants lead to from Object. Their
 * constants and variables are roots, and the VM's many references to them would explain nothing. */
enum { IS_NAMED_MODULE = OBJECT_MARK };

struct graph {
    struct vm *vm;
    struct snapshot *snapshot;
    struct heap *heap;
    GArray *pages;       /* of struct page, by address */
    struct error *error; /* ours, such as a lack of room; the target's are in the vm */

    /* What is added is a root of this holder, or if that is NULL a reference of the object. */
    const struct holder *holder;
    object_id current;

    address main_object;
    GHashTable *root_contexts; /* those that living threads run */
    bool has_glibc_malloc;
    GHashTable *unscanned;    /* the runtime's memory, in which to guess nothing */
    GHashTable *owners;       /* a block that is scanned only once, to the object that led to it */
    GHashTable *scanned_rows; /* of arrays whose size malloc does not tell */

    /* Caches. */
    GHashTable *labels, *key_labels; /* by a text's pointer, and by a symbol */
    GHashTable *variables;           /* where a local's name is, to its struct local_variable */
    GHashTable *members;             /* a Struct's class to the array of its members */
    GHashTable *wrappers;            /* an rb_data_type_t to its struct wrapper */
    GHashTable *code_names;          /* a set of interned names; made on first use */
};

/* links.c. These take any word, and pass over what is no object. */

/* For a field that must hold a value: if it points to no object, that is a fault. */
void link_value(struct graph *graph, uint64_t value, uint32_t label);

/* For a word of the runtime's own, which holds its object if it has one. */
void link_word(struct graph *graph, uint64_t word, const char *label);
void link_words(struct graph *graph, address from, uint64_t count, const char *label);

/* For a word that may only look like a reference. */
void link_guess(struct graph *graph, uint64_t word, const char *label);

/* link_word or link_guess, for each word of a row. There is none at address 0. */
typedef void word_linker(struct graph *graph, uint64_t word, const char *label);
void link_each(struct graph *graph, address from, uint64_t count, word_linker *link,
               const char *label);

void link_root(struct graph *graph, struct holder holder, uint64_t word);

/* Adds a reference, and a holder of its own for what it alone holds. */
void link_variable(struct graph *graph, uint32_t holder, uint64_t word, uint32_t label);

/* The text is static or interned, or NULL. */
uint32_t graph_label(struct graph *graph, const char *text);

/* Takes the vm's failure, if any, to mean that something live may not be reached. */
void graph_take_failure(struct graph *graph, const char *what);

/* code_names.c: whether loaded code has an interned name as a symbol or an instance variable. */
bool is_named_in_code(struct graph *graph, const char *name);

/* The interned name, or if that is not in code a copy in double quotes. NULL stays NULL. */
const char *quoted_unless_in_code(struct graph *graph, const char *name);

/* Whether a method got its name from `def`, an attribute or C, and not from define_method. */
bool is_defined_in_code(struct vm *vm, address method_entry, uint64_t serial);

/* census.c: adds every object. */
struct error *census_add_objects(struct graph *graph);

/* The references of the current object. Those that return a size give its malloc'd bytes. */
uint64_t fields_add(struct graph *graph, const struct object *object); /* fields.c; of any type */
void class_add_refs(struct graph *graph, const struct object *class);  /* classes.c */
void imemo_add_refs(struct graph *graph, const struct object *imemo);  /* imemos.c */
void data_add_refs(struct graph *graph, const struct object *data);    /* wrappers.c */

/* classes.c: a table of call caches. */
void call_caches_add(struct graph *graph, address table);

/* contexts.c: what a fiber's frames and locals hold. `native` is the thread that runs it, if known.
 */
void context_add(struct graph *graph, address context, const struct thread *native);

/* c_stacks.c: likewise for its C stack. */
void guess_in_c_stack(struct graph *graph, address context, const struct thread *native);

/* contexts.c: a local variable of an environment on the heap. */
void closure_add_local(struct graph *graph, address body, address env, uint64_t index,
                       uint64_t value);

/* conservative.c: guesses at what a C struct, and what it points to, refer to. A size of 0 is
 * malloc's. */
void guess_in_struct(struct graph *graph, address at, size_t size);
void guess_in_words(struct graph *graph, struct range words, const char *label);
void graph_never_scan(struct graph *graph, address at);

/* The room in a block of glibc's malloc, or 0 if none is in use at that address. */
size_t malloc_block_size(struct vm *vm, address at);

/* The roots. */
void constant_roots_add(struct graph *graph); /* first, since it flags the named modules */
void vm_roots_add(struct graph *graph);
