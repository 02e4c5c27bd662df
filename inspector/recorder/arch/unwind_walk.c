#include "inspector/recorder/arch/unwind_walk.h"

#include "core_reader/arch/arch.h"
#include "core_reader/base/word.h"
#include "inspector/recorder/base/memory.h"

#include <errno.h>

bool unwind_read(struct unwind_walk *walk, uintptr_t at, uintptr_t *word)
{
    if (at % WORD || at < SMALLEST_PAGE ||
        (at / SMALLEST_PAGE != walk->readable_page && !memory_is_readable(at)))
        return false;
    walk->readable_page = at / SMALLEST_PAGE;
    *word = *(const uintptr_t *)at;
    return true;
}

static bool find_cfa(struct unwind_walk *walk, const struct frame_rules *rules, uintptr_t *cfa)
{
    bool is_from_sp = rules->base == HOST_ARCH->stack_pointer;
    if (rules->cfa == CFA_UNKNOWN || (!is_from_sp && rules->base != HOST_ARCH->frame_pointer))
        return false;
    *cfa = (is_from_sp ? walk->frame.sp : walk->frame.fp) + rules->offset;
    return rules->cfa != CFA_STORED || unwind_read(walk, *cfa, cfa);
}

/* Only an interrupted function can have its return address in the link register. */
static bool find_return_address(struct unwind_walk *walk, struct saved_register saved,
                                uintptr_t cfa, uintptr_t *address)
{
    *address = walk->link;
    if (saved.place == SAVED_IN_PLACE)
        return walk->link;
    return saved.place == SAVED_AT_CFA && cfa != walk->frame.sp &&
           unwind_read(walk, cfa + saved.offset, address);
}

static bool step(struct unwind_walk *walk, const struct frame_rules *rules)
{
    struct unwind_frame *frame = &walk->frame;
    if (cpu_is_signal_frame(frame, rules)) {
        frame->is_interrupted = true;
        return cpu_leave_signal_frame(walk);
    }
    uintptr_t cfa;
    uintptr_t return_address;
    if (!find_cfa(walk, rules, &cfa) ||
        !find_return_address(walk, rules->return_address, cfa, &return_address))
        return false;
    uintptr_t saved_fp = (rules->fp.place == SAVED_AT_FP ? frame->fp : cfa) + rules->fp.offset;
    if (rules->fp.place == SAVED_UNKNOWN ||
        (rules->fp.place != SAVED_IN_PLACE && !unwind_read(walk, saved_fp, &frame->fp)))
        frame->fp = 0;
    frame->pc = cpu_plain_address(return_address);
    frame->sp = cfa;
    frame->is_interrupted = false;
    walk->link = 0;
    return true;
}

void unwind_from(struct unwind_walk *walk,
                 bool (*visit)(const struct unwind_frame *frame, void *context), void *context)
{
    int saved_errno = errno;
    struct unwind_frame *frame = &walk->frame;
    frame->is_interrupted = true;
    walk->readable_page = frame->sp / SMALLEST_PAGE;
    struct frame_rules rules;
    uintptr_t rules_pc = 0;
    do {
        uintptr_t pc = frame->pc - !frame->is_interrupted;
        if (pc != rules_pc || !pc) /* the frames of a direct recursion have the same rules */
            frame->function = frame_rules_at(pc, &rules);
        rules_pc = pc;
    } while (visit(frame, context) && step(walk, &rules) && frame->pc);
    errno = saved_errno;
}
