#include "core_reader/arch/aarch64/aarch64.h"
#include "inspector/recorder/arch/unwind_walk.h"
#include "inspector/recorder/base/memory.h"

#ifdef __aarch64__ /* the linter reads this file on any machine */

#include <signal.h>
#include <string.h>
#include <ucontext.h>

/* The code that a handler returns to is in the vDSO, which may have no unwinding tables. */
bool cpu_is_signal_frame(const struct unwind_frame *frame, const struct frame_rules *rules)
{
    struct machine_code code = aarch64_arch.signal_return;
    return rules->cfa == CFA_SIGNAL ||
           (rules->cfa == CFA_UNKNOWN && memory_is_readable(frame->pc) &&
            memcmp((const void *)frame->pc, code.bytes, code.size) == 0);
}

bool cpu_leave_signal_frame(struct unwind_walk *walk)
{
    struct unwind_frame *frame = &walk->frame;
    uintptr_t context = frame->sp + sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext);
    return unwind_read(walk, context + offsetof(mcontext_t, pc), &frame->pc) &&
           unwind_read(walk, context + offsetof(mcontext_t, regs[X30]), &walk->link) &&
           unwind_read(walk, context + offsetof(mcontext_t, regs[X29]), &frame->fp) &&
           unwind_read(walk, context + offsetof(mcontext_t, sp), &frame->sp);
}

/* The hint is xpaclri, which does nothing on a processor without pointer authentication. */
uintptr_t cpu_plain_address(uintptr_t return_address)
{
    register uintptr_t link __asm__("x30") = return_address;
    __asm__("hint #7" : "+r"(link));
    return link;
}

/* Naming x30 as changed has the compiler save it first, so the walk needs no link register. */
__attribute__((noinline)) void
unwind(bool (*visit)(const struct unwind_frame *frame, void *context), void *context)
{
    struct unwind_walk walk = {0};
    __asm__ volatile("mov %2, x29; mov %1, sp; adr %0, ."
                     : "=r"(walk.frame.pc), "=r"(walk.frame.sp), "=r"(walk.frame.fp)
                     :
                     : "x30");
    unwind_from(&walk, visit, context);
}

#endif
