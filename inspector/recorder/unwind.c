#include "inspector/recorder/unwind.h"

#include "core_reader/base/word.h"
#include "inspector/recorder/frame_rules.h"

#include <errno.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

enum { PAGE = 4096 };

struct walk {
    struct native_frame frame;
    uintptr_t readable_page; /* the last that was checked */
};

/* The kernel copies the signal set before it refuses the command. Unlike the calls that are meant
 * for this, no sandbox forbids it. */
bool memory_is_readable(uintptr_t at)
{
    enum { NO_COMMAND = -1 };
    return syscall(SYS_rt_sigprocmask, NO_COMMAND, at, NULL, WORD) != 0 && errno == EINVAL;
}

static bool read_word(struct walk *walk, uintptr_t at, uintptr_t *word)
{
    if (at % WORD || at < PAGE || (at / PAGE != walk->readable_page && !memory_is_readable(at)))
        return false;
    walk->readable_page = at / PAGE;
    *word = *(const uintptr_t *)at;
    return true;
}

static bool leave_signal_handler(struct walk *walk)
{
    struct native_frame *frame = &walk->frame;
    uintptr_t registers = frame->sp + offsetof(ucontext_t, uc_mcontext.gregs);
    frame->is_interrupted = true;
    return read_word(walk, registers + REG_RIP * WORD, &frame->pc) &&
           read_word(walk, registers + REG_RBP * WORD, &frame->bp) &&
           read_word(walk, registers + REG_RSP * WORD, &frame->sp);
}

static bool step(struct walk *walk, const struct frame_rules *rules)
{
    struct native_frame *frame = &walk->frame;
    if (rules->cfa == CFA_SIGNAL)
        return leave_signal_handler(walk);
    if (rules->cfa == CFA_UNKNOWN || rules->has_no_caller ||
        (rules->base != REGISTER_SP && rules->base != REGISTER_BP))
        return false;
    uintptr_t cfa = (rules->base == REGISTER_SP ? frame->sp : frame->bp) + rules->offset;
    if ((rules->cfa == CFA_STORED && !read_word(walk, cfa, &cfa)) || cfa == frame->sp)
        return false;
    uintptr_t saved_bp = (rules->bp == BP_NEAR_BP ? frame->bp : cfa) + rules->bp_offset;
    if (rules->bp == BP_UNKNOWN || (rules->bp != BP_SAME && !read_word(walk, saved_bp, &frame->bp)))
        frame->bp = 0;
    frame->sp = cfa;
    frame->is_interrupted = false;
    return read_word(walk, cfa - WORD, &frame->pc);
}

__attribute__((noinline)) void
unwind(bool (*visit)(const struct native_frame *frame, void *context), void *context)
{
    int saved_errno = errno;
    struct walk walk = {.frame.is_interrupted = true};
    struct native_frame *frame = &walk.frame;
    __asm__ volatile("mov %%rbp, %2; mov %%rsp, %1; lea 0(%%rip), %0"
                     : "=r"(frame->pc), "=r"(frame->sp), "=r"(frame->bp));
    walk.readable_page = frame->sp / PAGE;
    struct frame_rules rules;
    do
        frame->function = frame_rules_at(frame->pc - !frame->is_interrupted, &rules);
    while (visit(frame, context) && step(&walk, &rules) && frame->pc);
    errno = saved_errno;
}
