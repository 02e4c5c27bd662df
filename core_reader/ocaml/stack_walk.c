#include "core_reader/ocaml/stack_walk.h"

enum { MAX_FIBERS = 1 << 20, WORDS_PER_READ = 512 };

/* Twice OCaml 5's default limit. */
static const uint64_t max_stack_size = UINT64_C(2) << 30;

struct walk {
    const struct ocaml *ocaml;
    struct stack_visitor visitor;
};

struct position {
    address sp, pc;
    address saved_registers; /* of the innermost frame, if that called the collector */
};

static struct error *visit_live_slots(const struct walk *walk, const struct descriptor *descriptor,
                                      const struct position *at)
{
    for (size_t i = 0; walk->visitor.slot && i < descriptor->live_count; i++) {
        uint16_t offset = 0;
        TRY(target_read(walk->ocaml->target,
                        descriptor->at + DESCRIPTOR_LIVE_SLOTS + i * sizeof offset, &offset,
                        sizeof offset));
        bool is_register = offset & 1;
        TRY(walk->visitor.slot(walk->visitor.context,
                               is_register ? at->saved_registers + (address)(offset >> 1) * WORD
                                           : at->sp + offset));
    }
    return NULL;
}

/* Visits frames up to the C code that called them, and leaves at->sp there. */
static struct error *walk_native(const struct walk *walk, struct position *at)
{
    struct descriptor descriptor = {0};
    uint64_t address_bits = target_arch(walk->ocaml->target)->code_address_mask;
    for (address described = 0;;) {
        at->pc &= address_bits; /* OCaml 5.5 may mark a frame as scanned in the other bits */
        if (at->pc != described || !at->pc)
            TRY(descriptor_find(walk->ocaml, at->pc, &descriptor));
        described = at->pc;
        uint16_t size = descriptor.frame_size;
        if (size == FRAME_RETURNS_TO_C)
            return NULL;
        if (!(size & FRAME_SIZE_MASK))
            return error_new("the frame at %#" PRIx64 " has no size.", at->sp);
        TRY(walk->visitor.frame(walk->visitor.context,
                                size & FRAME_HAS_DEBUG_INFO
                                    ? ocaml_frame(OCAML_FRAME_DESCRIPTOR, descriptor.at)
                                    : ocaml_frame(OCAML_FRAME_RETURN_ADDRESS, at->pc)));
        TRY(visit_live_slots(walk, &descriptor, at));
        at->sp += size & FRAME_SIZE_MASK;
        TRY(target_read_word(walk->ocaml->target, at->sp - WORD, &at->pc));
    }
}

static struct error *walk_native4(const struct walk *walk, struct position at)
{
    while (at.sp) {
        TRY(walk_native(walk, &at));
        address link = at.sp;
        TRY(target_read_word(walk->ocaml->target, link + CALLBACK_LINK_SP, &at.sp));
        TRY(target_read_word(walk->ocaml->target, link + CALLBACK_LINK_PC, &at.pc));
        TRY(target_read_word(walk->ocaml->target, link + CALLBACK_LINK_GC_REGS,
                             &at.saved_registers));
        if (at.sp && at.sp <= link)
            return error_new("the callback at %#" PRIx64 " leads down the stack.", link);
    }
    return NULL;
}

/* at.pc is 0 when at.sp was saved by a C call, and the return address is on the stack. */
static struct error *walk_native_fiber(const struct walk *walk, struct position at, address end)
{
    struct target *target = walk->ocaml->target;
    for (; at.sp < end; at.sp += FIBER_HEADER_SIZE, at.pc = 0) {
        if (!at.pc) {
            at.sp += walk->ocaml->first_frame_offset;
            TRY(target_read_word(target, at.sp - WORD, &at.pc));
        }
        TRY(walk_native(walk, &at));
        TRY(target_read_word(target, at.sp + FIBER_HEADER_GC_REGS, &at.saved_registers));
    }
    return NULL;
}

static struct error *next_trap(const struct ocaml *ocaml, address end, address *trap)
{
    uint64_t link;
    TRY(target_read_word(ocaml->target, *trap + WORD, &link));
    *trap = (ocaml->version->has_domains ? end : *trap) + (address)((int64_t)link >> 1) * WORD;
    return NULL;
}

/* Every code pointer on the stack is a return address, except the first word of a trap frame. */
static struct error *walk_bytecode(const struct walk *walk, address sp, address end, address trap)
{
    const struct ocaml *ocaml = walk->ocaml;
    if (end - sp > max_stack_size || (end - sp) % WORD)
        return error_new("the stack at %#" PRIx64 " does not end at %#" PRIx64 ".", sp, end);
    while (sp < end) {
        uint64_t words[WORDS_PER_READ];
        size_t count = MIN((end - sp) / WORD, WORDS_PER_READ);
        TRY(target_read(ocaml->target, sp, words, count * WORD));
        for (size_t i = 0; i < count; i++, sp += WORD) {
            if (sp == trap) {
                TRY(next_trap(ocaml, end, &trap));
            } else if (words[i] % sizeof(int32_t) == 0 && range_holds(ocaml->bytecode, words[i])) {
                TRY(walk->visitor.frame(
                    walk->visitor.context,
                    ocaml_frame(OCAML_FRAME_BYTECODE, words[i] - ocaml->bytecode.start)));
            } else if (walk->visitor.slot && words[i] % WORD == 0) {
                TRY(walk->visitor.slot(walk->visitor.context, sp));
            }
        }
    }
    return NULL;
}

/* A suspended bytecode fiber has its trap offset in the slot at sp. */
static struct error *walk_fiber(const struct walk *walk, const struct stack_context *context,
                                address end)
{
    struct target *target = walk->ocaml->target;
    address sp = context->sp;
    if (!sp)
        TRY(target_read_word(target, context->fiber + FIBER_SP, &sp));
    if (sp < context->fiber || sp > end)
        return error_new("the stack pointer %#" PRIx64 " is outside its fiber.", sp);
    if (walk->ocaml->is_native)
        return walk_native_fiber(walk, (struct position){sp, context->pc, context->gc_regs}, end);
    uint64_t trap = context->trap;
    if (context->is_suspended) {
        TRY(target_read_word(target, sp, &trap));
        trap = (uint64_t)((int64_t)trap >> 1);
    }
    return walk_bytecode(walk, sp, end, end + trap * WORD);
}

static struct error *walk_fibers(const struct walk *walk, struct stack_context context)
{
    for (size_t count = 0; context.fiber; count++) {
        if (count == MAX_FIBERS)
            return error_new("its fibers form a cycle.");
        address end;
        TRY(target_read_word(walk->ocaml->target, context.fiber + FIBER_HANDLER, &end));
        TRY(walk_fiber(walk, &context, end));
        for (size_t i = 0; walk->visitor.slot && i < HANDLER_CLOSURES; i++)
            TRY(walk->visitor.slot(walk->visitor.context, end + i * WORD));
        context = (struct stack_context){.is_suspended = true};
        TRY(target_read_word(walk->ocaml->target, end + HANDLER_PARENT, &context.fiber));
    }
    return NULL;
}

struct error *stack_walk(const struct ocaml *ocaml, const struct stack_context *context,
                         const struct stack_visitor *visitor)
{
    struct walk walk = {ocaml, *visitor};
    if (context->is_in_clang_interpreter)
        return error_new(
            "it was running bytecode, and an interpreter that clang compiled keeps its "
            "stack pointer in no fixed register.");
    if (context->is_unknown)
        return error_new("it was stopped at an instruction where its caller cannot be found.");
    if (ocaml->version->has_domains)
        return walk_fibers(&walk, *context);
    if (ocaml->is_native)
        return walk_native4(&walk, (struct position){context->sp, context->pc, context->gc_regs});
    return walk_bytecode(&walk, context->sp, context->end, context->trap);
}
