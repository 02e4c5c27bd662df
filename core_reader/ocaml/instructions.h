/* Reads the program's machine code, for what a stripped file no longer says. */
#pragma once

#include "core_reader/ocaml/ocaml.h"
#include "core_reader/x86.h"

enum { X86_STORE = 0x89, X86_LOAD = 0x8b, X86_INDIRECT = 0xff, MAX_INSTRUCTION_SIZE = 15 };

struct instruction {
    address end;
    address target; /* of a call, a jump or an operand relative to rip; else 0 */
    int opcode;
    uint8_t bytes[MAX_INSTRUCTION_SIZE]; /* padded with zeros */
};

/* Of struct instruction: up to the end of the range, or the first that cannot be decoded. */
GArray *instructions_in(struct target *target, struct range code);

/* Empty if there is no such function. */
GArray *instructions_of(struct target *target, const char *function);

/* The address of a static variable: what an exported function uses in its `nth` instruction with
 * an opcode, counting from 0. Check what is there. */
struct error *ocaml_static(struct target *target, const char *function, int opcode, unsigned nth,
                           address *at);

/* The function that the instruction before a return address calls, if it is a direct call. */
bool ocaml_callee(struct target *target, address return_address, struct symbol *callee);
