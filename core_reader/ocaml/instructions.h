/* What the runtime's own code says of its variables and its calls. */
#pragma once

#include "core_reader/instructions.h"
#include "core_reader/ocaml/ocaml.h"

/* The address of a static variable: what an exported function uses in its `nth` instruction with
 * an opcode, counting from 0. Check what is there. */
struct error *ocaml_static(struct target *target, const char *function, int opcode, unsigned nth,
                           address *at);

/* The function that the instruction before a return address calls, if it is a direct call. */
bool ocaml_callee(struct target *target, address return_address, struct symbol *callee);
