#include "core_reader/ocaml/stack_walk.h"

enum { MAX_FIBERS = 1 << 20, WORDS_PER_READ = 512 };

/* Twice OCaml 5's default limit. */
static const uint64_t max_stack_size = UINT64_C(2) << 30;

struct walk {
    const struct ocaml *ocaml;
    frame_visitor *visit;
    void *context;
};

/* Visits frames up to the C code that called them, and leaves *sp there. */
static struct error *walk_native(const struct walk *walk, address *sp, address pc)
{
    struct walked_frame frame = {0};
    for (address described = 0;;) {
        if (pc != described || !pc)
            TRY(descriptor_find(walk->ocaml, pc, &frame.descriptor));
        described = pc;
        uint16_t size = frame.descriptor.frame_size;
        if (size == FRAME_RETURNS_TO_C)
            return NULL;
        if (!(size & FRAME_SIZE_MASK))
            return error_new("the frame at %#" PRIx64 " has no size.", *sp);
        frame.sp = *sp;
        frame.word = size & FRAME_HAS_DEBUG_INFO
                         ? ocaml_frame(OCAML_FRAME_DESCRIPTOR, frame.descriptor.at)
                         : ocaml_frame(OCAML_FRAME_RETURN_ADDRESS, pc);
        TRY(walk->visit(walk->context, &frame));
        *sp += size & FRAME_SIZE_MASK;
        TRY(target_read_word(walk->ocaml->target, *sp - WORD, &pc));
    }
}

static struct error *walk_native4(const struct walk *walk, address sp, address pc)
{
    while (sp) {
        TRY(walk_native(walk, &sp, pc));
        address link = sp;
        TRY(target_read_word(walk->ocaml->target, link + CALLBACK_LINK_SP, &sp));
        TRY(target_read_word(walk->ocaml->target, link + CALLBACK_LINK_PC, &pc));
        if (sp && sp <= link)
            return error_new("the callback at %#" PRIx64 " leads down the stack.", link);
    }
    return NULL;
}

/* `pc` is 0 when `sp` is as a C call saved it. */
static struct error *walk_native_fiber(const struct walk *walk, address sp, address pc, address end)
{
    for (; sp < end; sp += FIBER_HEADER_SIZE, pc = 0) {
        if (!pc) {
            sp += walk->ocaml->first_frame_offset;
            TRY(target_read_word(walk->ocaml->target, sp - WORD, &pc));
        }
        TRY(walk_native(walk, &sp, pc));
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

/* Every code pointer is a return address, but for those that begin a trap frame. */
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
                struct walked_frame frame = {
                    .word = ocaml_frame(OCAML_FRAME_BYTECODE, words[i] - ocaml->bytecode.start),
                    .sp = sp};
                TRY(walk->visit(walk->context, &frame));
            }
        }
    }
    return NULL;
}

/* A suspended bytecode fiber has its trap offset on top. */
static struct error *walk_fiber(const struct walk *walk, const struct stack_top *top,
                                bool is_suspended, address end)
{
    struct target *target = walk->ocaml->target;
    address sp = top->sp;
    if (!sp)
        TRY(target_read_word(target, top->fiber + FIBER_SP, &sp));
    if (sp < top->fiber || sp > end)
        return error_new("the stack pointer %#" PRIx64 " is outside its fiber.", sp);
    if (walk->ocaml->is_native)
        return walk_native_fiber(walk, sp, top->pc, end);
    uint64_t trap = top->trap;
    if (is_suspended) {
        TRY(target_read_word(target, sp, &trap));
        trap = (uint64_t)((int64_t)trap >> 1);
    }
    return walk_bytecode(walk, sp, end, end + trap * WORD);
}

static struct error *walk_fibers(const struct walk *walk, struct stack_top top)
{
    for (size_t count = 0; top.fiber; count++) {
        if (count == MAX_FIBERS)
            return error_new("its fibers form a cycle.");
        address end;
        TRY(target_read_word(walk->ocaml->target, top.fiber + FIBER_HANDLER, &end));
        TRY(walk_fiber(walk, &top, count > 0, end));
        top = (struct stack_top){0};
        TRY(target_read_word(walk->ocaml->target, end + HANDLER_PARENT, &top.fiber));
    }
    return NULL;
}

struct error *stack_walk(const struct ocaml *ocaml, const struct stack_top *top,
                         frame_visitor *visit, void *context)
{
    struct walk walk = {ocaml, visit, context};
    if (top->is_lost)
        return error_new("it was stopped at an instruction where its caller cannot be found.");
    if (ocaml->version->has_domains)
        return walk_fibers(&walk, *top);
    if (ocaml->is_native)
        return walk_native4(&walk, top->sp, top->pc);
    return walk_bytecode(&walk, top->sp, top->end, top->trap);
}
