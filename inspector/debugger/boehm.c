/* Makes libgc's events from the calls of the two functions that send them. */
#include "core_reader/boehm/debugger_ops.h"
#include "inspector/debugger/remote_process.h"
#include "inspector/recorder/boehm/allocations.h"
#include "inspector/recorder/boehm/collections.h"
#include "inspector/recorder/boehm/live.h"
#include "inspector/recorder/boehm/stack.h"
#include "inspector/recorder/ring_writer.h"

static const struct gc *gc;
static GArray *stack; /* of struct native_frame, as marking is entered */
static uint64_t finished;
static bool is_whole; /* the collection in progress began with START */

/* api.h. A stripped program does not show libgc's count. */

static uint64_t count_collections(void)
{
    return finished;
}

static size_t heap_size(void)
{
    return gc_word(gc, 0);
}

static size_t free_bytes(void)
{
    return gc_word(gc, gc->layout->free_bytes);
}

static size_t total_bytes(void)
{
    return gc_word(gc, gc->layout->allocated_before) + gc_word(gc, gc->layout->allocated);
}

static int is_incremental(void)
{
    return gc_is_incremental(gc);
}

struct libgc libgc = {.GC_get_gc_no = count_collections,
                      .GC_get_heap_size = heap_size,
                      .GC_get_free_bytes = free_bytes,
                      .GC_get_total_bytes = total_bytes,
                      .GC_is_incremental_mode = is_incremental};

/* stack.h. Here START is sent only for a collection that does mark, so none needs a mark. */

uint32_t boehm_stack_of_collection(void)
{
    uint64_t words[RING_MAX_FRAMES];
    size_t count = stand_in.takes_stacks && stack->len ? stack->len - 1 : 0;
    struct stack_key key = {.cause = gc_cause_of_start(gc, stack),
                            .is_exact = true,
                            .frames = words,
                            .frame_count = MIN(count, RING_MAX_FRAMES),
                            .is_cut = count > RING_MAX_FRAMES};
    for (size_t i = 0; i < key.frame_count; i++) {
        const struct native_frame *frame = &g_array_index(stack, struct native_frame, i + 1);
        words[i] = frame->pc + frame->is_interrupted;
    }
    return ring_stack(&key, &(bool){false});
}

struct stack_mark boehm_stack_mark(void)
{
    return (struct stack_mark){0};
}

bool boehm_stack_holds(G_GNUC_UNUSED struct stack_mark mark)
{
    return true;
}

/* Nothing is sampled. */

void live_drop_unmarked(void)
{
}

void boehm_allocations_check(void)
{
}

static void send_event(enum gc_event event)
{
    collections_before(event);
    collections_after(event);
}

static void leave_marking(G_GNUC_UNUSED uint64_t argument)
{
    if ((int)stopped_registers(gc->target)->result)
        send_event(EVENT_MARK_END);
    send_event(EVENT_POST_START_WORLD);
}

static void enter_marking(G_GNUC_UNUSED uint64_t argument)
{
    struct target *target = stand_in.program->target;
    if (!stand_in_try(target_refresh(target)) ||
        !stand_in_try(boehm_gc_at_stop(stand_in.program, &gc)))
        return;
    stack = target_native_stack(target, &g_array_index(target_threads(target), struct thread, 0),
                                RING_MAX_FRAMES + 2);
    is_whole = !gc_is_incremental(gc);
    if (is_whole)
        send_event(EVENT_START);
    if (gc_starts_full(gc, stack))
        collections_note_full();
    send_event(EVENT_PRE_STOP_WORLD);
    g_clear_pointer(&stack, g_array_unref);
    follow_return(leave_marking, 0);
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
    follow_return(leave_finishing, 0);
}

static struct error *start(void)
{
    address marking = boehm_marking_function(stand_in.program->target);
    address finishing = boehm_finishing_function(stand_in.program->target);
    if (!marking || !finishing)
        return error_advise(
            error_new("the functions in which its libgc collects cannot be found."),
            "A fully static program needs its symbols, or `-Wl,--eh-frame-hdr` when it is linked.");
    collections_prepare();
    follow_at(marking, 0, enter_marking, 0);
    follow_at(finishing, 0, enter_finishing, 0);
    return NULL;
}

const struct runtime_follower boehm_follower = {"boehm", 0, start};
