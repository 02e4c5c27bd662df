/* An open OCaml program (its version, and where its code is), and the format of OCaml's blocks. */
#pragma once

#include "core_reader/base/cycle_guard.h"
#include "core_reader/model/program.h"
#include "core_reader/ocaml/layout.h"

#include <inttypes.h>

#define ADDRESS_SPACE_END (UINT64_C(1) << 56)

/* The runtime's hash table of frame descriptors. */
struct descriptor_table {
    address slots;
    uint64_t mask;
};

struct ocaml {
    struct program program; /* first, so that the two convert */
    struct target *target;
    const struct ocaml_version *version; /* points to own_version */
    struct ocaml_version own_version;
    bool is_native;
    struct namer *namer;
    struct typed_modules *typed_modules; /* NULL until typed_modules_of is called */

    /* Native code. */
    GArray *code;             /* of struct range: compiled OCaml, without plugins */
    struct range system_code; /* the runtime's assembly code, which switches between OCaml and C */
    unsigned first_frame_offset;
    struct descriptor_table descriptors; /* updated at each stop */

    /* Bytecode. */
    struct range interpreter, bytecode;
};

/* Call this at each stop: a debugger may open the program before its code is relocated. */
struct error *ocaml_find_code(struct ocaml *ocaml);

/* The address of a symbol that the runtime exports, and the word at that address. */
struct error *ocaml_symbol(struct target *target, const char *name, address *at);
struct error *ocaml_global(struct target *target, const char *name, uint64_t *word);

enum ocaml_tag {
    FORCING_TAG = 244, /* this and the next only in OCaml 5 */
    CONTINUATION_TAG = 245,
    LAZY_TAG = 246,
    CLOSURE_TAG = 247,
    OBJECT_TAG = 248,
    INFIX_TAG = 249,
    FORWARD_TAG = 250,
    ABSTRACT_TAG = 251, /* from here on, fields are not values */
    STRING_TAG = 252,
    DOUBLE_TAG = 253,
    DOUBLE_ARRAY_TAG = 254,
    CUSTOM_TAG = 255,
};
enum { COLOUR_MASK = 3 << 8, WHITE4 = 0 << 8, BLUE4 = 2 << 8, STATIC_COLOUR = 3 << 8 };
enum { EMPTY_LIST = 1, CLOSURE_INFO = 1 };

static inline unsigned header_tag(uint64_t header)
{
    return header & 0xff;
}

static inline uint64_t header_fields(uint64_t header)
{
    return header >> 10;
}

/* The index of a closure's first value, from its CLOSURE_INFO field. */
static inline uint64_t closure_environment(uint64_t info)
{
    return info << 8 >> 9;
}

/* The number of padding bytes before the last byte of a string's block. */
static inline uint64_t string_padding(uint64_t last_field)
{
    return last_field >> 56;
}
