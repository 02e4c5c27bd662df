/* The types of an OCaml program as its source declares them, read from the compiler's build files.
 *
 * A struct source_type has no type variables: `order list` and `int list` are two types.
 * Abbreviations are expanded, and an abstract type is replaced by its implementation where that is
 * known. Equal types are the same pointer. Types and their strings live as long as the program.
 *
 * A type is only a claim about a value, which Obj.magic can make false. Check each value with
 * source_type_match before reading its fields. */
#pragma once

#include "core_reader/ocaml/ocaml.h"

enum type_kind {
    TYPE_UNKNOWN, /* abstract, existential, an object or a first-class module */
    TYPE_INT,
    TYPE_CHAR,
    TYPE_FLOAT,
    TYPE_STRING,      /* the path is "string" or "bytes" */
    TYPE_BOXED_INT,   /* the path is "int32", "int64" or "nativeint" */
    TYPE_FUNCTION,    /* has no arguments */
    TYPE_ARRAY,       /* of arguments[0]; the block may be a flat array of floats */
    TYPE_LAZY,        /* of arguments[0]; a forced value may stand in place of its block */
    TYPE_TUPLE,       /* has one constructor, without a name */
    TYPE_RECORD,      /* the same */
    TYPE_VARIANT,     /* also bool, unit, option and list, whose constructors are "[]" and "::" */
    TYPE_POLYVARIANT, /* the names of its constructors lack the backquote */
    TYPE_MODULE,      /* has one constructor, without a name */
};

struct source_field {
    const char *name; /* NULL in a tuple, and for the plain arguments of a constructor */
    const struct source_type *type; /* never NULL */
};

/* One form that the values of a type can take. */
struct source_constructor {
    const char *name;
    /* Without fields, the value is this integer; with fields, it is a block with this tag. In a
     * polymorphic variant this is the name's hash, and a block holds the hash and the one field. */
    int64_t tag;
    bool is_record; /* the fields have names: a record or an inline record */
    size_t field_count;
    const struct source_field *fields;
};

struct source_type {
    enum type_kind kind;
    const char *name; /* as in "Shop.Model.order list" or "(int, string) Hashtbl.t" */

    /* Where the type constructor is declared, such as "list", "Stdlib.Hashtbl.t", "Stdlib.Queue.t"
     * or "Stdlib.Buffer.t"; "" for tuples, functions and polymorphic variants. A type in a functor
     * has the same path in every application: "Stdlib.Map.Make.t", "Stdlib.Set.Make.t". The types
     * of their keys are those of their constructors' fields. The tables of Hashtbl.Make are
     * "Stdlib.Hashtbl.t". */
    const char *path;
    size_t argument_count;
    const struct source_type *const *arguments;

    bool is_immediate; /* no value is a block: int, char, or constant constructors only */
    bool is_flat;      /* a record of floats: a block with DOUBLE_ARRAY_TAG */
    bool is_unboxed;   /* [@@unboxed]: the value is that of the one field of the one constructor */
};

/* Instantiates a type's constructors at the first call. *count is 0 for a kind that has none. */
const struct source_constructor *source_type_constructors(const struct source_type *type,
                                                          size_t *count);

/* Whether a value can be of a type, judging by its tag and size. `header` and `first_field` are
 * those of the value's block, and are ignored for an integer. Sets *constructor for the kinds that
 * have constructors, and to NULL for the others. An unboxed type and a lazy type match any value,
 * and TYPE_UNKNOWN matches none. */
bool source_type_match(const struct source_type *type, uint64_t value, uint64_t header,
                       uint64_t first_field, const struct source_constructor **constructor);

/* The type with which a path from a module's field reaches a block, or NULL if none does. The block
 * may be in the heap or static. This follows the typed values of the stopped program until it meets
 * the block, so it needs no graph. It gives up after `max_fields` fields. */
const struct source_type *source_type_of_block(struct ocaml *ocaml, address block,
                                               size_t max_fields);

struct named_value {
    uint64_t word;
    const struct source_type *type;
    bool may_be_unset; /* the program may not have reached the value's definition yet */
};

/* Finds a top-level value by its name, such as "Shop.Orders.C.store". False if there is none. */
bool source_value_named(struct ocaml *ocaml, const char *name, struct named_value *value);
