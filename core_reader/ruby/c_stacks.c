/* Scans the C stacks of threads and fibers conservatively, as Ruby's collector does: any word that
 * is an object's address counts as a reference. */
#include "core_reader/ruby/graph.h"

/* Offsets in a context's `machine` struct. The top is saved whenever the context pauses. */
enum {
    MACHINE_END = 0,
    MACHINE_TOP = 8,
    MACHINE_SIZE = 16,
    MACHINE_REGISTERS = 24,
};

static const char LABEL[] = "(C stack)";

/* The range that a C stack may occupy. For a fiber, only the VM knows the size. */
static struct range stack_bounds(struct vm *vm, address machine, const struct thread *native)
{
    enum { LARGEST_FIBER_STACK = 16 << 20 };
    address end = vm_word(vm, machine + MACHINE_END);
    uint64_t size = vm_word(vm, machine + MACHINE_SIZE);
    struct range stack = target_stack_at(vm->target, native, end - 1);
    if (!stack.end)
        return stack;
    return (struct range){size <= LARGEST_FIBER_STACK ? MIN(stack.start, end - size) : stack.start,
                          end};
}

/* Before 3.4, a switch to another fiber clears the context's top, and keeps it in the fiber. */
static address saved_top(struct vm *vm, address context)
{
    return vm_word(vm, context + vm->layout->thread.machine_stack + MACHINE_TOP)
               ?: vm_peek_word(vm, context - FIBER_CONTEXT + FIBER_MACHINE_TOP);
}

static void guess_in_registers(struct graph *graph, const uint64_t registers[MAX_REGISTERS])
{
    for (size_t i = 0; i < MAX_REGISTERS; i++)
        link_guess(graph, registers[i], NULL);
}

/* Ruby's crash handler runs on an alternate signal stack. Unwinds to the interrupted frame, scans
 * that frame's registers, and returns its stack pointer or 0. */
static address interrupted_stack_pointer(struct graph *graph, const struct thread *native,
                                         struct range bounds)
{
    enum { MAX_HANDLER_FRAMES = 256 };
    g_autoptr(GArray) frames = target_native_stack(graph->vm->target, native, MAX_HANDLER_FRAMES);
    for (size_t i = 0; i < frames->len; i++) {
        const struct native_frame *frame = &g_array_index(frames, struct native_frame, i);
        if (!range_holds(bounds, frame->sp))
            continue;
        guess_in_registers(graph, frame->registers);
        return frame->sp;
    }
    return 0;
}

/* Also scans the registers. If the top cannot be found, the whole stack counts as in use. */
static address running_top(struct graph *graph, const struct thread *native, struct range bounds)
{
    struct target *target = graph->vm->target;
    guess_in_registers(graph, native->registers.by_number);
    address pointer = range_holds(bounds, native->registers.sp)
                          ? native->registers.sp
                          : interrupted_stack_pointer(graph, native, bounds);
    return pointer ? MAX(target_red_zone(target, pointer).start, bounds.start)
                   : target_stack_at(target, native, bounds.end - 1).start;
}

void guess_in_c_stack(struct graph *graph, address context, const struct thread *native)
{
    struct vm *vm = graph->vm;
    address machine = context + vm->layout->thread.machine_stack;
    struct range bounds = stack_bounds(vm, machine, native);
    if (!bounds.end)
        return;
    const struct holder *thread = graph->holder;
    struct holder holder = {HOLDER_STACK, "C frames", .thread = thread ? thread->thread : 0};
    graph->holder = thread ? &holder : NULL;
    address top = native ? running_top(graph, native, bounds) : saved_top(vm, context);
    /* Scan piece by piece, so that memory missing from a core loses only its own words. */
    while (range_holds(bounds, top)) {
        struct range piece = target_first_piece(vm->target, (struct range){top, bounds.end});
        guess_in_words(graph, piece, LABEL);
        top = piece.end;
    }
    address saved = machine + MACHINE_REGISTERS;
    guess_in_words(
        graph, (struct range){saved, saved + target_arch(vm->target)->jump_buffer.registers_size},
        LABEL);
    graph->holder = thread;
}
