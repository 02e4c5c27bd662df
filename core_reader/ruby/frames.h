/* Reads the frames of the VM's stacks, and the method names, files and lines of their code. */
#pragma once

#include "core_reader/ruby/values.h"

/* The first fields of rb_control_frame_t. */
struct control_frame {
    address pc, sp, iseq;
    uint64_t self;
    address env;
    uint64_t block;
};

/* Returns struct control_frame, innermost first. The last is a dummy that no backtrace shows. */
GArray *context_frames(struct vm *vm, address context);

/* An iseq's body, or 0 for any other value. */
address iseq_body(struct vm *vm, uint64_t iseq);

/* The line of the instruction before pc, or 0 if unknown. */
int code_line(struct vm *vm, address body, address pc);
int code_first_line(struct vm *vm, address body);
const char *code_path(struct vm *vm, address body);

/* The interned label that a backtrace gives to code, such as "block in Orders#parse". For a method
 * written in C, `body` is 0. */
const char *code_label(struct vm *vm, address body, address env);

/* The environment of the enclosing scope, or 0. */
address outer_env(struct vm *vm, address env);

/* The name of a local variable, or NULL for one that the compiler made. */
const char *local_name(struct vm *vm, address body, uint64_t index);
uint32_t local_count(struct vm *vm, address body);

/* Appends to an array of struct frame what Thread#backtrace would give. */
void backtrace_append(struct vm *vm, address context, GArray *frames);
