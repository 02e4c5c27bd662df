/* Native stacks. Unwinding takes no lock, but is best not done while other threads are stopped. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Before main. */
void boehm_stack_prepare(void);

/* The ring's record for the calling thread's stack: in a collection, with the cause that the stack
 * shows, or in an allocation. */
uint32_t boehm_stack_of_collection(void);
uint32_t boehm_stack_of_allocation(void);

/* The frame that has called the recorder, and later whether its function is still running. */
struct stack_mark {
    uintptr_t sp;
    const void *function;
};

struct stack_mark boehm_stack_mark(void);
bool boehm_stack_holds(struct stack_mark mark);
