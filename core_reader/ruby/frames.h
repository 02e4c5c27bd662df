/* The VM's frames, and the names and lines of the code that they run. */
#pragma once

#include "core_reader/ruby/values.h"

/* The start of a control frame. */
struct control_frame {
    address pc, sp, iseq;
    uint64_t self;
    address env;
    uint64_t block;
};

/* Of struct control_frame, innermost first. The last is a dummy that no backtrace shows. */
GArray *context_frames(struct vm *vm, address context);

/* An iseq's body, or 0 for any other value. */
address iseq_body(struct vm *vm, uint64_t iseq);

/* Of the instruction before pc; 0 when unknown. */
int code_line(struct vm *vm, address body, address pc);
int code_first_line(struct vm *vm, address body);
const char *code_path(struct vm *vm, address body);

/* What a backtrace calls the code that runs in an environment: "block in Orders#parse". A body of
 * 0 is a method written in C. Interned. */
const char *code_label(struct vm *vm, address body, address env);

/* The name of a local variable, or NULL for one that the compiler made. */
const char *local_name(struct vm *vm, address body, uint64_t index);
uint32_t local_count(struct vm *vm, address body);

/* Appends to an array of struct frame what Thread#backtrace would give. */
void backtrace_append(struct vm *vm, address context, GArray *frames);

/* Likewise, as the recorder has them, which is the same in every series. */
void recorded_frames_append(struct vm *vm, address context, GArray *frames);
