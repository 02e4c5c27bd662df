/* The breakpoint recorder for Ruby. It watches the flag that Ruby sets while it collects, which
 * changes at the same points as the events GC_ENTER and GC_EXIT. */
#include "core_reader/ruby/reader.h"
#include "inspector/debugger/remote_host.h"
#include "inspector/recorder/ring/writer.h"
#include "inspector/recorder/tracking/ruby/collections.h"

static struct vm *vm; /* valid while a breakpoint is being handled */
static struct ruby_gc_state gc;
static bool was_collecting;
static bool is_in_pause; /* false during a pause whose start was not seen */

struct ruby_progress ruby_host_progress(void)
{
    /* Both flags are set during a compaction, which is part of sweeping. */
    enum gc_state state = gc.is_marking ? STATE_MARKING : STATE_NONE;
    return (struct ruby_progress){gc.count, gc.majors, gc.compactions,
                                  gc.is_sweeping ? STATE_SWEEPING : state};
}

int64_t ruby_host_heap_size(void)
{
    return (int64_t)(gc.pages * vm->layout->space.page_size);
}

const char *ruby_host_gc_by(void)
{
    return gc.gc_by;
}

const char *ruby_host_major_by(void)
{
    return gc.major_by;
}

void ruby_host_forget_frames(void)
{
}

uint32_t ruby_host_record_stack(G_GNUC_UNUSED const void *context, const char *cause)
{
    g_autoptr(GArray) frames = frames_create();
    bool is_cut = remote.takes_stacks && remote_try(target_refresh(vm->target)) &&
                  !succeeded(ruby_read_running_frames(vm, frames));
    struct captured_stack stack;
    capture_begin(&stack);
    for (size_t i = 0; i < frames->len && !stack.is_cut; i++) {
        const struct frame *frame = &g_array_index(frames, struct frame, i);
        capture_add(&stack,
                    ring_add_frame(frame->function, frame->file, frame->line, frame->is_library));
    }
    stack.is_cut |= is_cut;
    return ring_captured_stack(&stack, cause);
}

/* Fails before Ruby has created the VM, and after Ruby has freed it. */
static bool open_vm(void)
{
    if (succeeded(ruby_open_at_stop(remote.program, &vm))) {
        error_ignore(ruby_read_gc_state(vm, &gc)); /* a pause counts even without its figures */
        return true;
    }
    g_clear_pointer(&vm, vm_destroy);
    return false;
}

static void on_flags_changed(G_GNUC_UNUSED uint64_t argument)
{
    if (!open_vm())
        return;
    struct ruby_pause *thread = remote_thread_state(sizeof *thread);
    bool is_collecting = gc.is_collecting;
    if (is_collecting && !was_collecting)
        ruby_enter_pause(thread);
    else if (!is_collecting && is_in_pause)
        ruby_leave_pause(thread, NULL);
    is_in_pause = is_collecting && (is_in_pause || !was_collecting);
    was_collecting = is_collecting;
    g_clear_pointer(&vm, vm_destroy);
}

static void watch_flags(uint64_t ready_function)
{
    if (!open_vm())
        return;
    remove_break_at(ready_function);
    is_in_pause = false;
    was_collecting = gc.is_collecting;
    ruby_collections_count_from(ruby_host_progress().count);
    ruby_collections_begin();
    ruby_collections_attach();
    break_at(vm->space + vm->layout->space.flags, sizeof(uint32_t), on_flags_changed, 0);
    g_clear_pointer(&vm, vm_destroy);
}

static struct error *start(void)
{
    struct symbol ready;
    if (!target_symbol(remote.program->target, ruby_debugger_ops.sign_of_life, &ready))
        return error_new("the program's Ruby lacks symbols that a stock one has.");
    break_at(ready.start, 0, watch_flags, ready.start);
    watch_flags(ready.start);
    return NULL;
}

const struct runtime_breakpoints ruby_breakpoints = {"ruby", RING_FRAMES_ARE_NAMED, start};
