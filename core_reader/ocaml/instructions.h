/* What the runtime's own code says of its variables and its calls. */
#pragma once

#include "core_reader/ocaml/ocaml.h"
#include "core_reader/target/instructions.h"

/* The one struct that an exported function uses after its lock, whole or field by field. */
struct error *ocaml_locked_static(struct target *target, const char *function, address *at);

/* As arch_find_variable, of an exported function. */
struct error *ocaml_variable_of(struct target *target, const char *function,
                                enum variable_choice which, address *at);

/* The address of a static variable: what an exported function uses in its `nth` instruction with
 * an operation, counting from 0. Check what is there. */
struct error *ocaml_static(struct target *target, const char *function, enum operation operation,
                           unsigned nth, address *at);

/* The function that the instruction before a return address calls, if it is a direct call. */
bool ocaml_callee(struct target *target, address return_address, struct symbol *callee);
