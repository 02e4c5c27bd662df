/* The contents of the standard library's containers: Hashtbl, Map, Set, Queue and Buffer. Fields
 * are found by their names in the library's source, so no offset depends on OCaml's version. */
#pragma once

#include "core_reader/ocaml/typed_word.h"

struct contents {
    const char *module;  /* "Hashtbl" */
    bool has_keys;       /* each element takes two values: its key and its data */
    GArray *values;      /* of struct typed_word, in the order of `to_seq`; the caller owns this */
    size_t limit;        /* set by the caller: the most elements to read */
    uint64_t count;      /* of all elements, also those past the limit */
    bool is_count_short; /* a tree does not know its size, so `count` stopped after the limit */
};

/* False if the value is no Hashtbl, Map, Set or Queue, or if its parts are inconsistent. */
bool container_read(struct target *target, struct typed_word value, struct contents *contents);

/* Finds the bytes of a Buffer, and how many of them are in use. False for any other value. */
bool buffer_read(struct target *target, struct typed_word value, address *bytes, uint64_t *length);

/* See is_inside_container in runtime.h. This goes by names alone, which a database has too. */
bool ocaml_is_inside_container(const char *container, const char *type, const char *label);
