/* Finds where each thread's OCaml stack starts. A thread that has called C saved that position in
 * its domain's state, or in its caml_thread_struct if another thread has run since. A thread that
 * is running OCaml code has the position only in registers. */
#include "core_reader/native/calls.h"
#include "core_reader/ocaml/descriptors.h"
#include "core_reader/ocaml/systhreads.h"
#include "core_reader/target/instructions.h"

static const struct native_frame *frame_at(const struct ocaml_thread *thread, size_t depth)
{
    return depth < thread->native_frames->len
               ? &g_array_index(thread->native_frames, struct native_frame, depth)
               : NULL;
}

struct stack_context saved_context(const struct ocaml *ocaml, const struct domain *domain)
{
    struct stack_context context = {.local_roots = STATE_FIELD(domain, local_roots)};
    if (ocaml->version->has_domains) {
        context.fiber = STATE_FIELD(domain, current_stack);
        context.gc_regs = STATE_FIELD(domain, gc_regs);
        context.trap = STATE_FIELD(domain, trap_offset);
    } else if (ocaml->is_native) {
        context.sp = state_word(domain, STATE4_BOTTOM_OF_STACK);
        context.pc = state_word(domain, STATE4_LAST_RETURN_ADDRESS);
        context.gc_regs = state_word(domain, STATE4_GC_REGS);
    } else {
        context.sp = state_word(domain, STATE4_EXTERN_SP);
        context.end = state_word(domain, STATE4_STACK_HIGH);
        context.trap = state_word(domain, STATE4_TRAP_SP);
    }
    return context;
}

/* The state belongs to the thread that ran last in the domain, and points into its C stack. */
static bool owns_state(const struct ocaml *ocaml, const struct ocaml_thread *thread)
{
    const struct state_layout *layout = &ocaml->version->state;
    unsigned native_anchor = ocaml->version->has_domains ? layout->c_stack : STATE4_BOTTOM_OF_STACK;
    address anchor =
        state_word(thread->domain, ocaml->is_native ? native_anchor : layout->external_raise);
    struct range around = target_stack_at(ocaml->target, thread->thread, anchor);
    for (size_t i = 0; frame_at(thread, i); i++) {
        address sp = frame_at(thread, i)->sp;
        /* From glibc 2.42 guard pages need no mapping, so the stacks of threads can share one. */
        if (range_holds(around, sp))
            return range_holds(target_stack_at(ocaml->target, thread->thread, sp), anchor);
    }
    return false;
}

static bool has_descriptor(const struct ocaml *ocaml, const struct native_frame *frame)
{
    struct descriptor descriptor;
    return frame && !frame->is_interrupted &&
           succeeded(descriptor_find(ocaml, frame->pc, &descriptor));
}

/* True in OCaml code, in the runtime's assembly, and in a C function declared [@@noalloc]. */
static bool is_running_native(const struct ocaml *ocaml, const struct ocaml_thread *thread)
{
    const struct native_frame *frame = frame_at(thread, thread->c_frame_count);
    if (!frame || frame->is_interrupted)
        return frame;
    return !range_holds(ocaml->system_code, frame->pc) && !has_descriptor(ocaml, frame);
}

/* After a C call, OCaml 4 loads young_ptr from the domain's state into its register again. */
static bool is_reloading_young_ptr(const struct ocaml *ocaml, address pc)
{
    const struct arch *arch = target_arch(ocaml->target);
    struct instruction next;
    return instruction_at(ocaml->target, pc, &next) && next.operation == OP_LOAD &&
           next.reg == arch->ocaml.young_ptr && next.base == arch->ocaml.domain_state &&
           next.offset == ocaml->version->state.young_ptr;
}

static void take_young_ptr(const struct ocaml *ocaml, struct domain *domain,
                           const struct native_frame *frame)
{
    if (is_reloading_young_ptr(ocaml, frame->pc))
        return;
    struct range heap = {STATE_FIELD(domain, young_start) - (address)(MAX_YOUNG_WORDS + 1) * WORD,
                         STATE_FIELD(domain, young_end) + 1};
    address young_ptr = frame->registers[target_arch(ocaml->target)->ocaml.young_ptr];
    bool is_plausible = range_holds(heap, young_ptr);
    bool is_in_system_code = range_holds(ocaml->system_code, frame->pc);
    if (is_plausible && (!is_in_system_code || young_ptr < domain->young_ptr))
        domain->young_ptr = young_ptr;
    if (!is_plausible || (is_in_system_code && young_ptr != STATE_FIELD(domain, young_ptr)))
        domain->young_ptr_caveat = "a thread was stopped between OCaml and C";
}

/* On arm64, OCaml 5.3 pushes the frame pointer around a [@@noalloc] call, and its unwind rule
 * leaves that out. The code after the call shows it, as it restores sp and then pops the word. */
static bool has_unlisted_push(const struct ocaml *ocaml, const struct native_frame *frame)
{
    const struct arch *arch = target_arch(ocaml->target);
    struct instruction move;
    struct instruction pop;
    return arch->ocaml.saves_frame_pointer && !frame->is_interrupted &&
           instruction_at(ocaml->target, frame->pc, &move) && move.operation == OP_MOVE &&
           move.reg == arch->stack_pointer && move.base == arch->frame_pointer &&
           instruction_at(ocaml->target, move.end, &pop) && pop.operation == OP_LOAD &&
           pop.reg == arch->frame_pointer;
}

static void take_native_registers(const struct ocaml *ocaml, struct ocaml_thread *thread)
{
    const struct native_frame *frame = frame_at(thread, thread->c_frame_count);
    const struct native_frame *caller = frame_at(thread, thread->c_frame_count + 1);
    struct native_frame corrected = {0};
    if (caller && has_unlisted_push(ocaml, frame)) {
        corrected.sp = caller->sp + 2 * (address)WORD;
        corrected.pc = target_peek_word(ocaml->target, corrected.sp - WORD);
        caller = &corrected;
    }
    take_young_ptr(ocaml, thread->domain, frame);
    /* Frames are named by the byte before their address, which is right for a return address. */
    thread->context.running_frame =
        ocaml_frame(OCAML_FRAME_RETURN_ADDRESS, frame->pc + frame->is_interrupted);
    thread->context.is_unknown = !caller || !caller->sp || !has_descriptor(ocaml, caller);
    if (!thread->context.is_unknown) {
        thread->context.sp = caller->sp;
        thread->context.pc = caller->pc;
    }
}

/* Whether the interpreter saved its registers for the C call that it is in. */
static bool saved_pc_is_near(const struct ocaml *ocaml, address sp, address pc)
{
    enum { SAVED_WORDS = 4, OPERANDS_SIZE = 8 };
    uint64_t words[SAVED_WORDS];
    if (!succeeded(target_read(ocaml->target, sp, words, sizeof words)))
        return false;
    for (size_t i = 0; i < SAVED_WORDS; i++) {
        if (words[i] + OPERANDS_SIZE >= pc && words[i] <= pc + OPERANDS_SIZE)
            return true;
    }
    return false;
}

static struct error *bytecode_stack_range(const struct ocaml *ocaml,
                                          const struct ocaml_thread *thread, struct range *stack,
                                          address *saved_sp)
{
    *saved_sp = thread->context.sp;
    *stack = (struct range){state_word(thread->domain, STATE4_STACK_LOW), thread->context.end};
    if (!ocaml->version->has_domains)
        return NULL;
    stack->start = thread->context.fiber;
    TRY(target_read_word(ocaml->target, thread->context.fiber + FIBER_SP, saved_sp));
    return target_read_word(ocaml->target, thread->context.fiber + FIBER_HANDLER, &stack->end);
}

/* The interpreter asks GCC to keep its sp and pc in fixed registers, but does not ask clang. Most
 * bytecodes step the pc by one opcode, which shows whether another register has it. */
static bool has_fixed_registers(const struct ocaml *ocaml)
{
    enum { OPCODE_SIZE = 4, MANY_STEPS = 32 };
    unsigned steps[MAX_REGISTERS] = {0};
    g_autoptr(GArray) code = instructions_in(ocaml->target, ocaml->interpreter);
    for (size_t i = 0; i < code->len; i++) {
        const struct instruction *each = &g_array_index(code, struct instruction, i);
        if (each->operation == OP_ADD_CONSTANT && each->constant == OPCODE_SIZE &&
            each->reg != target_arch(ocaml->target)->ocaml.interpreter_pc &&
            ++steps[each->reg] == MANY_STEPS)
            return false;
    }
    return true;
}

/* The interpreter saves its sp before it calls the collector or, through a table, a primitive. */
static bool has_saved_sp(const struct ocaml *ocaml, const struct native_frame *frame)
{
    static const char *const saving[] = {"caml_alloc_small_dispatch",
                                         "caml_process_pending_actions", NULL};
    const char *callee = callee_before(ocaml->target, frame->pc).symbol;
    return !frame->is_interrupted && (!callee || g_strv_contains(saving, callee));
}

static struct error *take_interpreter_registers(const struct ocaml *ocaml,
                                                struct ocaml_thread *thread)
{
    const struct native_frame *frame = frame_at(thread, thread->c_frame_count);
    if (!frame)
        return NULL;
    if (!has_fixed_registers(ocaml)) {
        thread->context.is_unknown = thread->context.is_in_clang_interpreter =
            !has_saved_sp(ocaml, frame);
        return NULL;
    }
    struct range stack;
    address saved_sp;
    TRY(bytecode_stack_range(ocaml, thread, &stack, &saved_sp));
    stack.end++; /* the sp of an empty stack is its end */
    address sp = frame->registers[target_arch(ocaml->target)->ocaml.interpreter_sp];
    address pc = frame->registers[target_arch(ocaml->target)->ocaml.interpreter_pc];
    bool has_sp = range_holds(stack, sp);
    bool has_pc = range_holds(ocaml->bytecode, pc);
    if (!frame->is_interrupted && (!has_sp || !has_pc || saved_pc_is_near(ocaml, saved_sp, pc)))
        return NULL;
    /* Around a C call, the compiler may use sp's register for something else. The interpreter has
     * then pushed the environment and the address after the call's operand, and saved sp. */
    if (!has_sp && has_pc &&
        target_peek_word(ocaml->target, saved_sp + WORD) == pc + sizeof(int32_t)) {
        sp = saved_sp + (address)2 * WORD;
        has_sp = range_holds(stack, sp);
    }
    thread->context.sp = sp;
    thread->context.is_unknown = !has_sp;
    thread->context.running_frame =
        has_pc ? ocaml_frame(OCAML_FRAME_BYTECODE, pc - ocaml->bytecode.start)
               : ocaml_frame(OCAML_FRAME_LOADED_BYTECODE, 0);
    return NULL;
}

/* True as the program exits, when the caml_thread_struct still describes an old stack. */
static bool has_left_main(const struct ocaml *ocaml, const struct ocaml_thread *thread)
{
    return ocaml->is_native && !ocaml->version->has_domains &&
           thread->thread->id == target_info(ocaml->target)->pid &&
           !frame_at(thread, thread->c_frame_count) &&
           !state_word(thread->domain, STATE4_BOTTOM_OF_STACK);
}

static struct error *find_stack_context(const struct ocaml *ocaml, struct ocaml_thread *thread)
{
    thread->systhread = systhread_find(ocaml, thread->thread);
    if (has_left_main(ocaml, thread)) {
        thread->has_stack = true; /* but an empty stack */
        return NULL;
    }
    bool is_running = ocaml->is_native && is_running_native(ocaml, thread);
    if (!is_running && !owns_state(ocaml, thread)) {
        thread->has_stack = thread->systhread;
        return thread->systhread
                   ? systhread_saved_context(ocaml, thread->systhread, &thread->context)
                   : NULL;
    }
    thread->has_stack = true;
    thread->context = saved_context(ocaml, thread->domain);
    if (!ocaml->is_native)
        return take_interpreter_registers(ocaml, thread);
    if (is_running)
        take_native_registers(ocaml, thread);
    else if (!frame_at(thread, thread->c_frame_count))
        thread->domain->young_ptr_caveat = "a thread's C frames could not be unwound";
    return NULL;
}

void find_stack_contexts(struct mutators *mutators)
{
    for (size_t i = 0; i < mutators->threads->len; i++) {
        struct ocaml_thread *thread = thread_at(mutators, i);
        if (thread->domain && !succeeded(find_stack_context(mutators->ocaml, thread)))
            thread->context.is_unknown = true;
    }
}
