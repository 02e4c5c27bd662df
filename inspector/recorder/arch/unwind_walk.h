/* The part of `unwind` that all processors share, and what it needs of each. */
#pragma once

#include "inspector/recorder/arch/frame_rules.h"
#include "inspector/recorder/arch/unwind.h"

struct unwind_walk {
    struct unwind_frame frame;
    uintptr_t link;          /* the link register of an interrupted frame, or 0 */
    uintptr_t readable_page; /* the page that was checked last */
};

/* Starts with the registers in `walk`, which are those of the calling function. */
void unwind_from(struct unwind_walk *walk,
                 bool (*visit)(const struct unwind_frame *frame, void *context), void *context);

bool unwind_read(struct unwind_walk *walk, uintptr_t at, uintptr_t *word);

/* Each processor's folder implements the rest. */

/* Whether the kernel made this frame for a signal handler. */
bool cpu_is_signal_frame(const struct unwind_frame *frame, const struct frame_rules *rules);

/* Moves from such a frame to the one that the signal interrupted. */
bool cpu_leave_signal_frame(struct unwind_walk *walk);

/* A return address without the signature that the processor may have put into it. */
uintptr_t cpu_plain_address(uintptr_t return_address);
