/* The breakpoint recorder for Boehm GC. It breaks in libgc's functions that mark and that finish a
 * collection, and produces the events that libgc would send to a callback. */
#include "core_reader/boehm/debugger_ops.h"
#include "inspector/debugger/remote_host.h"
#include "inspector/recorder/ring/writer.h"
#include "inspector/recorder/tracking/boehm/collections.h"

static const struct gc *gc;
static GArray *stack; /* of struct native_frame, captured when marking starts */
static uint64_t finished;
static bool is_whole; /* the collection in progress began with START */

static struct boehm_pause *thread_state(void)
{
    return remote_thread_state(sizeof(struct boehm_pause));
}

/* A stripped program does not show libgc's own count. */
uint64_t boehm_host_collection_count(void)
{
    return finished;
}

int64_t boehm_host_bytes_in_use(void)
{
    return (int64_t)(gc_word(gc, 0) - gc_word(gc, gc->layout->free_bytes));
}

size_t boehm_host_bytes_allocated(void)
{
    return gc_word(gc, gc->layout->allocated_before) + gc_word(gc, gc->layout->allocated);
}

bool boehm_host_is_incremental(void)
{
    return gc_is_incremental(gc);
}

const char *boehm_host_option_warning(void)
{
    return NULL;
}

uint32_t boehm_host_record_stack(const char *cause)
{
    struct captured_stack captured;
    capture_begin(&captured);
    for (size_t i = 1; remote.takes_stacks && i < stack->len && !captured.is_cut; i++) {
        const struct native_frame *frame = &g_array_index(stack, struct native_frame, i);
        capture_add(&captured, frame->pc + frame->is_interrupted);
    }
    return ring_captured_stack(&captured, cause ?: gc_collection_cause(gc, stack));
}

/* This host sends START only for a collection that goes on to mark, so it needs no stack mark. */
struct stack_mark boehm_host_mark_stack(void)
{
    return (struct stack_mark){0};
}

bool boehm_host_stack_holds(G_GNUC_UNUSED struct stack_mark mark)
{
    return true;
}

static void send_event(enum gc_event event)
{
    boehm_before_event(thread_state(), event);
    boehm_after_event(thread_state(), event);
}

static void leave_marking(G_GNUC_UNUSED uint64_t argument)
{
    if ((int)stopped_registers(gc->target)->result)
        send_event(EVENT_MARK_END);
    send_event(EVENT_POST_START_WORLD);
}

static void enter_marking(G_GNUC_UNUSED uint64_t argument)
{
    struct target *target = remote.program->target;
    if (!remote_try(target_refresh(target)) || !remote_try(boehm_gc_at_stop(remote.program, &gc)))
        return;
    stack = target_native_stack(target, &g_array_index(target_threads(target), struct thread, 0),
                                MAX_WALKED_FRAMES + 2);
    is_whole = !gc_is_incremental(gc);
    if (is_whole)
        send_event(EVENT_START);
    if (gc_starts_full(gc, stack))
        boehm_full_collection_starts(thread_state());
    send_event(EVENT_PRE_STOP_WORLD);
    g_clear_pointer(&stack, g_array_unref);
    break_on_return(leave_marking, 0);
}

static void leave_finishing(G_GNUC_UNUSED uint64_t argument)
{
    finished++;
    send_event(EVENT_RECLAIM_END);
    if (is_whole)
        send_event(EVENT_END);
}

static void enter_finishing(G_GNUC_UNUSED uint64_t argument)
{
    break_on_return(leave_finishing, 0);
}

static struct error *start(void)
{
    address marking = boehm_marking_function(remote.program->target);
    address finishing = boehm_finishing_function(remote.program->target);
    if (!marking || !finishing)
        return error_advise(
            error_new("the functions in which its libgc collects cannot be found."),
            "A fully static program needs its symbols, or `-Wl,--eh-frame-hdr` when it is linked.");
    boehm_collections_start();
    break_at(marking, 0, enter_marking, 0);
    break_at(finishing, 0, enter_finishing, 0);
    return NULL;
}

const struct runtime_breakpoints boehm_breakpoints = {"boehm", 0, start};
