#include "inspector/recorder/arch/unwind.h"
#include "core_reader/arch/x86_64/x86_64.h"
#include "core_reader/base/word.h"
#include "inspector/recorder/arch/frame_rules.h"
#include "inspector/recorder/base/memory.h"

#include <errno.h>
#include <stddef.h>
#include <ucontext.h>

struct walk {
    struct unwind_frame frame;
    uintptr_t readable_page; /* the page that was checked last */
};

static bool read_word(struct walk *walk, uintptr_t at, uintptr_t *word)
{
    if (at % WORD || at < SMALLEST_PAGE ||
        (at / SMALLEST_PAGE != walk->readable_page && !memory_is_readable(at)))
        return false;
    walk->readable_page = at / SMALLEST_PAGE;
    *word = *(const uintptr_t *)at;
    return true;
}

static bool leave_signal_handler(struct walk *walk)
{
    struct unwind_frame *frame = &walk->frame;
    uintptr_t registers = frame->sp + offsetof(ucontext_t, uc_mcontext.gregs);
    frame->is_interrupted = true;
    return read_word(walk, registers + REG_RIP * WORD, &frame->pc) &&
           read_word(walk, registers + REG_RBP * WORD, &frame->fp) &&
           read_word(walk, registers + REG_RSP * WORD, &frame->sp);
}

static bool step(struct walk *walk, const struct frame_rules *rules)
{
    struct unwind_frame *frame = &walk->frame;
    if (rules->cfa == CFA_SIGNAL)
        return leave_signal_handler(walk);
    if (rules->cfa == CFA_UNKNOWN || (rules->base != RSP && rules->base != RBP) ||
        rules->return_address.place != SAVED_AT_CFA || rules->return_address.offset != -WORD)
        return false;
    uintptr_t cfa = (rules->base == RSP ? frame->sp : frame->fp) + rules->offset;
    if ((rules->cfa == CFA_STORED && !read_word(walk, cfa, &cfa)) || cfa == frame->sp)
        return false;
    uintptr_t saved_fp = (rules->fp.place == SAVED_AT_FP ? frame->fp : cfa) + rules->fp.offset;
    if (rules->fp.place == SAVED_UNKNOWN ||
        (rules->fp.place != SAVED_IN_PLACE && !read_word(walk, saved_fp, &frame->fp)))
        frame->fp = 0;
    frame->sp = cfa;
    frame->is_interrupted = false;
    return read_word(walk, cfa - WORD, &frame->pc);
}

__attribute__((noinline)) void
unwind(bool (*visit)(const struct unwind_frame *frame, void *context), void *context)
{
    int saved_errno = errno;
    struct walk walk = {.frame.is_interrupted = true};
    struct unwind_frame *frame = &walk.frame;
    __asm__ volatile("mov %%rbp, %2; mov %%rsp, %1; lea 0(%%rip), %0"
                     : "=r"(frame->pc), "=r"(frame->sp), "=r"(frame->fp));
    walk.readable_page = frame->sp / SMALLEST_PAGE;
    struct frame_rules rules;
    uintptr_t rules_pc = 0;
    do {
        uintptr_t pc = frame->pc - !frame->is_interrupted;
        if (pc != rules_pc || !pc) /* the frames of a direct recursion have the same rules */
            frame->function = frame_rules_at(pc, &rules);
        rules_pc = pc;
    } while (visit(frame, context) && step(&walk, &rules) && frame->pc);
    errno = saved_errno;
}
