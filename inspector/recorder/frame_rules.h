/* What .eh_frame says of an address: where its caller's stack pointer and frame pointer are. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { REGISTER_BP = 6, REGISTER_SP = 7 };

struct frame_rules {
    enum {
        CFA_UNKNOWN,
        CFA_SUM,    /* the caller's stack pointer is a register plus an offset */
        CFA_STORED, /* it is stored there, in a frame that aligns its stack */
        CFA_SIGNAL, /* the frame is a ucontext_t */
    } cfa;
    uint64_t base; /* that register */
    int64_t offset;
    enum { BP_SAME, BP_UNKNOWN, BP_NEAR_CFA, BP_NEAR_BP } bp;
    int64_t bp_offset;
    bool has_no_caller; /* or its return address is not just below the CFA */
};

/* Both return the start of the function around `pc`, or NULL if no table has it. */
const void *function_around(const void *pc);
const void *frame_rules_at(uintptr_t pc, struct frame_rules *rules);
