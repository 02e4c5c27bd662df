/* Reads unwinding rules from .eh_frame: for a code address, how to find the caller's stack pointer
 * (the canonical frame address, or CFA), frame pointer and return address. */
#pragma once

#include <stdint.h>

/* Where a function has saved a register of its caller. */
struct saved_register {
    enum { SAVED_IN_PLACE, SAVED_UNKNOWN, SAVED_AT_CFA, SAVED_AT_FP } place;
    int32_t offset; /* from the CFA, or from the frame pointer */
};

struct frame_rules {
    enum {
        CFA_UNKNOWN,
        CFA_SUM,    /* the CFA is `base` plus `offset` */
        CFA_STORED, /* the CFA is stored at that sum, by a function that aligns its stack */
        CFA_SIGNAL, /* the kernel made this frame for a signal handler */
    } cfa;
    int base; /* a register's DWARF number */
    int64_t offset;
    struct saved_register fp, return_address;
};

/* Both return the start of the function that contains `pc`, or NULL if no table covers it. */
const void *function_around(const void *pc);
const void *frame_rules_at(uintptr_t pc, struct frame_rules *rules);
