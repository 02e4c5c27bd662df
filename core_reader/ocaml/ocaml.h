/* An OCaml program, as the files of this folder share it. */
#pragma once

#include "core_reader/ocaml/layout.h"
#include "core_reader/program.h"

#include <inttypes.h>

struct range {
    address start, end;
};

static inline bool range_holds(struct range range, address at)
{
    return at >= range.start && at < range.end;
}

/* The runtime's hash table of frame descriptors. */
struct descriptor_table {
    address slots;
    uint64_t mask;
};

struct ocaml {
    struct program program; /* first, so that the two convert */
    struct target *target;
    const struct ocaml_version *version;
    bool is_native;
    struct namer *namer;

    /* Native code. */
    GArray *code;      /* of struct range: compiled OCaml, but for plugins */
    struct range glue; /* the assembly between OCaml and C */
    unsigned first_frame_offset;
    struct descriptor_table descriptors; /* as of the last world_read */

    /* Bytecode. */
    struct range interpreter, bytecode;
};

/* The address of one of the runtime's symbols, and the word that is there. */
struct error *ocaml_symbol(struct target *target, const char *name, address *at);
struct error *ocaml_global(struct target *target, const char *name, uint64_t *word);

/* The address of a static variable, which a stripped program does not name: what an exported
 * function loads into a register with its `nth` `lea`, counting from 0. Check what is there. */
struct error *ocaml_static(struct target *target, const char *function, unsigned nth, address *at);

/* The function that the instruction before a return address calls, if it is a direct call. */
bool ocaml_callee(struct target *target, address return_address, struct symbol *callee);

/* A block's header. */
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
enum { COLOUR_MASK = 3 << 8, WHITE4 = 0 << 8, BLUE4 = 2 << 8 };

static inline unsigned header_tag(uint64_t header)
{
    return header & 0xff;
}

static inline uint64_t header_fields(uint64_t header)
{
    return header >> 10;
}
