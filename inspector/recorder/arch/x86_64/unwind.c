#include "core_reader/base/word.h"
#include "inspector/recorder/arch/unwind_walk.h"

#include <stddef.h>
#include <ucontext.h>

bool cpu_is_signal_frame(const struct unwind_frame *frame, const struct frame_rules *rules)
{
    (void)frame;
    return rules->cfa == CFA_SIGNAL;
}

bool cpu_leave_signal_frame(struct unwind_walk *walk)
{
    struct unwind_frame *frame = &walk->frame;
    uintptr_t registers = frame->sp + offsetof(ucontext_t, uc_mcontext.gregs);
    return unwind_read(walk, registers + REG_RIP * WORD, &frame->pc) &&
           unwind_read(walk, registers + REG_RBP * WORD, &frame->fp) &&
           unwind_read(walk, registers + REG_RSP * WORD, &frame->sp);
}

uintptr_t cpu_plain_address(uintptr_t return_address)
{
    return return_address;
}

__attribute__((noinline)) void
unwind(bool (*visit)(const struct unwind_frame *frame, void *context), void *context)
{
    struct unwind_walk walk = {0};
    __asm__ volatile("mov %%rbp, %2; mov %%rsp, %1; lea 0(%%rip), %0"
                     : "=r"(walk.frame.pc), "=r"(walk.frame.sp), "=r"(walk.frame.fp));
    unwind_from(&walk, visit, context);
}
