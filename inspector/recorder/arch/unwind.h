/* Walks the calling thread's native stack with the program's unwinding tables. libgcc's unwinder
 * crashes at the end of a fiber's stack. This unwinder checks each read, takes no lock, and stops
 * at a frame with unusual rules. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct unwind_frame {
    uintptr_t pc, sp, fp;
    bool is_interrupted;  /* by a signal, so pc is not a return address */
    const void *function; /* its start; NULL without unwinding tables */
};

/* Visits the frames from the innermost outwards, until `visit` returns false. Preserves errno. */
void unwind(bool (*visit)(const struct unwind_frame *frame, void *context), void *context);
