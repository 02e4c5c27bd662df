/* What the C stacks of threads and fibers hold. The collector too takes every word of them for a
 * reference. */
#include "core_reader/ruby/graph.h"

/* What a context knows of its C stack. The top is as of its last pause. */
enum {
    MACHINE_END = 0,
    MACHINE_TOP = 8,
    MACHINE_SIZE = 16,
    MACHINE_REGISTERS = 24,
    MACHINE_REGISTERS_SIZE = 64,
};

enum { MAX_HANDLER_FRAMES = 256 };

static const char LABEL[] = "(C stack)";

/* Where a C stack may reach. Only the VM knows that of a fiber's. */
static struct range room_of_stack(struct vm *vm, address machine, const struct thread *native)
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

/* Ruby reports a crash on another stack. Returns the stack pointer of the frame that it left, or 0,
 * and guesses in that frame's registers. */
static address leave_handler(struct graph *graph, const struct thread *native, struct range room)
{
    g_autoptr(GArray) frames = target_native_stack(graph->vm->target, native, MAX_HANDLER_FRAMES);
    for (size_t i = 0; i < frames->len; i++) {
        const struct native_frame *frame = &g_array_index(frames, struct native_frame, i);
        if (!range_holds(room, frame->sp))
            continue;
        guess_in_registers(graph, frame->registers);
        return frame->sp;
    }
    return 0;
}

/* Guesses in the registers too. If the top cannot be found, all of the stack may be in use. */
static address running_top(struct graph *graph, const struct thread *native, struct range room)
{
    struct target *target = graph->vm->target;
    guess_in_registers(graph, native->registers.by_number);
    address pointer = range_holds(room, native->registers.sp) ? native->registers.sp
                                                              : leave_handler(graph, native, room);
    return pointer ? MAX(target_red_zone(target, pointer).start, room.start)
                   : target_stack_at(target, native, room.end - 1).start;
}

/* A piece that is missing costs only its own words. */
static void guess_in_pieces(struct graph *graph, struct range stack)
{
    while (stack.start < stack.end) {
        struct range piece = target_first_piece(graph->vm->target, stack);
        guess_in_words(graph, piece, LABEL);
        stack.start = piece.end;
    }
}

void guess_in_c_stack(struct graph *graph, address context, const struct thread *native)
{
    struct vm *vm = graph->vm;
    address machine = context + vm->layout->thread.machine_stack;
    struct range room = room_of_stack(vm, machine, native);
    if (!room.end)
        return;
    const struct holder *thread = graph->holder;
    struct holder holder = {HOLDER_STACK, "C frames", .thread = thread ? thread->thread : 0};
    graph->holder = thread ? &holder : NULL;
    address top = native ? running_top(graph, native, room) : saved_top(vm, context);
    if (range_holds(room, top))
        guess_in_pieces(graph, (struct range){top, room.end});
    address saved = machine + MACHINE_REGISTERS;
    guess_in_words(graph, (struct range){saved, saved + MACHINE_REGISTERS_SIZE}, LABEL);
    graph->holder = thread;
}
