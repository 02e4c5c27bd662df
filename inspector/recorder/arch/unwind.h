/* Walks the calling thread's native frames, by the program's unwinding tables. libgcc's unwinder
 * trusts what it finds, and so crashes at the end of a fiber's stack. This checks each read, takes
 * no lock, and stops at a frame whose rules are unusual. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct unwind_frame {
    uintptr_t pc, sp, fp;
    bool is_interrupted;  /* by a signal, so that pc is no return address */
    const void *function; /* its start; NULL without unwinding tables */
};

/* From its own frame outwards, for as long as `visit` returns true. It keeps errno. */
void unwind(bool (*visit)(const struct unwind_frame *frame, void *context), void *context);
