/* Adds the roots on a libgc program's stacks and in its registers, each attributed to its frame.
 * Library frames are full of stale words, so their roots count as guesses. Registers that a library
 * frame saved for the program are still exact, because unwinding restores them. */
#include "core_reader/base/progress.h"
#include "core_reader/boehm/graph.h"
#include "core_reader/boehm/stacks.h"
#include "core_reader/native/frames.h"

enum {
    WORDS_PER_READ = 512,
    SMALL_FRAME = 1 << 16, /* a larger one may be the distance between two stacks */
};

#define NO_HOLDER UINT32_MAX

struct scan {
    struct graph *graph;
    pid_t thread;
    const struct native_frame *frame; /* NULL for guesses */
    uint32_t holder;                  /* created with the frame's first root */
    struct error **missing;
};

static uint32_t find_holder(const struct scan *scan)
{
    g_autoptr(GArray) frames = frames_create();
    if (scan->frame)
        native_frames_append(scan->graph->gc->target, scan->frame->pc, !scan->frame->is_interrupted,
                             frames);
    for (size_t i = 0; i < frames->len; i++) {
        const struct frame *frame = &g_array_index(frames, struct frame, i);
        if (frame->is_library || (frame->file && hosts_is_dependency(frame->file)))
            continue;
        g_autofree char *file = g_path_get_basename(frame->file ?: "");
        const char *shown = hosts_display_name(frame->function) ?: frame->function;
        g_autofree char *located = g_strdup_printf("%s (%s:%d)", shown, file, frame->line);
        return heap_add_holder(scan->graph->heap,
                               (struct holder){HOLDER_STACK, frame->file ? located : shown,
                                               frame->function, scan->thread, true});
    }
    return heap_add_holder(
        scan->graph->heap,
        (struct holder){HOLDER_STACK, "library frames and registers", .thread = scan->thread});
}

static void enter(struct scan *scan, const struct native_frame *frame)
{
    scan->frame = frame;
    scan->holder = NO_HOLDER;
}

static struct error *scan_word(struct scan *scan, uint64_t word)
{
    object_id object = object_held_by(scan->graph, word, true);
    if (object == NO_OBJECT || is_fiber(scan->graph, object))
        return NULL;
    if (scan->holder == NO_HOLDER)
        scan->holder = find_holder(scan);
    return heap_add_root(scan->graph->heap, scan->holder, object);
}

static struct error *scan_words(struct scan *scan, address start, address end)
{
    for (address at = start & -(address)WORD; at + WORD <= end;) {
        uint64_t words[WORDS_PER_READ];
        size_t count = MIN((end - at) / WORD, WORDS_PER_READ);
        TRY(target_read(scan->graph->gc->target, at, words, count * WORD));
        for (size_t i = 0; i < count; i++, at += WORD)
            TRY(scan_word(scan, words[i]));
    }
    return NULL;
}

/* Scans piece by piece, so that missing memory does not hide the rest. */
static void scan_stack(struct scan *scan, struct range stack)
{
    while (stack.start < stack.end) {
        struct range piece = target_first_piece(scan->graph->gc->target, stack);
        error_keep_first(scan->missing, scan_words(scan, piece.start, piece.end));
        stack.start = piece.end;
    }
}

static struct error *scan_registers(struct scan *scan, const struct native_frame *frame)
{
    uint32_t saved = target_arch(scan->graph->gc->target)->callee_saved & frame->known_registers;
    for (unsigned i = 0; i < MAX_REGISTERS; i++) {
        if (saved >> i & 1)
            TRY(scan_word(scan, frame->registers[i]));
    }
    return NULL;
}

/* Code that was interrupted may use all registers, and the words below its stack pointer. */
static struct error *guess_in_interrupted(struct scan *scan, const uint64_t *registers,
                                          address stack_pointer)
{
    enter(scan, NULL);
    for (size_t i = 0; i < MAX_REGISTERS; i++)
        TRY(scan_word(scan, registers[i]));
    scan_stack(scan, target_red_zone(scan->graph->gc->target, stack_pointer));
    return NULL;
}

/* The stack that libgc scans. Thread-local variables lie above its end, and are not scanned. */
static struct range own_stack(const struct graph *graph, const struct mutator *mutator)
{
    struct target *target = graph->gc->target;
    for (size_t i = 0; graph->fibers && i < graph->fibers->len; i++) {
        const struct fiber *fiber = &g_array_index(graph->fibers, struct fiber, i);
        if (range_holds(fiber->stack, mutator->thread->registers.sp))
            return fiber->stack;
    }
    address end = mutator->stack_end;
    if (!end && mutator->thread->id == target_info(target)->pid)
        gc_variable(graph->gc, "GC_stackbottom", &end);
    struct range known = target_stack_at(target, mutator->thread, end - 1);
    if (end && known.end)
        return (struct range){known.start, end};
    const GArray *stack = mutator->stack;
    return target_stack_at(target, mutator->thread,
                           stack->len ? g_array_index(stack, struct native_frame, stack->len - 1).sp
                                      : mutator->thread->registers.sp);
}

static void report_missing_stack(struct scan *scan, const char *why)
{
    error_keep_first(scan->missing, error_new("thread %d %s.", scan->thread, why));
}

/* Whether the words from a stack pointer up to its caller's are known to be on one stack. */
static bool is_one_frame(struct target *target, struct range own, struct range words,
                         bool is_handler)
{
    bool is_small = words.end - words.start <= SMALL_FRAME;
    if (range_holds(own, words.end - 1))
        return words.start >= own.start ||
               (is_small && !is_handler && target_has_word(target, words.start));
    /* For any other stack only the mapping is known, and two stacks may share a mapping. */
    const struct mapping *mapping = target_mapping_at(target, words.start);
    bool is_in_mapping = mapping && words.end <= mapping->end;
    return is_handler ? is_small && is_in_mapping : is_small || is_in_mapping;
}

static void scan_frame(struct scan *scan, struct range own, address start,
                       const struct native_frame *caller)
{
    struct target *target = scan->graph->gc->target;
    struct range words = {start, caller->sp};
    if (is_one_frame(target, own, words, caller->is_interrupted)) {
        scan_stack(scan, words);
        return;
    }
    if (caller->is_interrupted)
        return;
    if (range_holds(own, words.end - 1))
        scan_stack(scan, (struct range){own.start, words.end});
    /* After a stack overflow, the start of the frame is unmapped and nothing is missing. */
    if (target_has_word(target, start))
        report_missing_stack(scan, "has a large frame that spans several mappings");
}

/* Counts the frames inside GC_do_blocking, which libgc does not scan. */
static size_t count_blocked_frames(struct target *target, const GArray *stack)
{
    struct symbol blocking = {0};
    struct symbol active = {0};
    target_symbol(target, "GC_do_blocking", &blocking);
    target_symbol(target, "GC_call_with_gc_active", &active);
    for (size_t i = 0; i < stack->len; i++) {
        address pc = g_array_index(stack, struct native_frame, i).pc;
        if (pc - active.start < active.size)
            break;
        if (pc - blocking.start < blocking.size)
            return i;
    }
    return 0;
}

/* A signal handler or a coroutine may run on another stack. The rest of a stack that cannot be
 * unwound further is attributed to the last frame. */
static struct error *scan_thread(struct graph *graph, const struct mutator *mutator,
                                 struct error **missing)
{
    struct target *target = graph->gc->target;
    struct scan scan = {graph, mutator->thread->id, .missing = missing};
    TRY(guess_in_interrupted(&scan, mutator->thread->registers.by_number,
                             mutator->thread->registers.sp));
    const struct native_frame *frames = (const void *)mutator->stack->data;
    struct range own = own_stack(graph, mutator);
    address sp = mutator->thread->registers.sp;
    size_t blocked = count_blocked_frames(target, mutator->stack);
    for (size_t i = 0; i < mutator->stack->len; i++) {
        TRY(progress_report(NULL, 0, 0));
        if (i > 0 && frames[i].is_interrupted)
            TRY(guess_in_interrupted(&scan, frames[i].registers, frames[i].sp));
        enter(&scan, i < blocked ? NULL : &frames[i]);
        TRY(scan_registers(&scan, &frames[i]));
        if (i + 1 < mutator->stack->len) {
            scan_frame(&scan, own, sp, &frames[i + 1]);
            sp = frames[i + 1].sp;
        }
    }
    if (sp >= own.start && sp <= own.end + BLOCK_SIZE) {
        scan_stack(&scan, (struct range){sp, own.end});
        return NULL;
    }
    if (mutator->stack->len == MAX_NATIVE_FRAMES)
        report_missing_stack(&scan, "has too many frames on a stack that libgc does not know");
    enter(&scan, NULL);
    scan_stack(&scan, own);
    /* If nothing could be unwound, report whether the memory at the stack pointer is missing. */
    return mutator->stack->len > 1 ? NULL : scan_words(&scan, sp, sp + WORD);
}

struct error *stack_roots_scan(struct graph *graph)
{
    struct error *missing = NULL;
    for (size_t i = 0; i < graph->mutators->len; i++) {
        const struct mutator *mutator = &g_array_index(graph->mutators, struct mutator, i);
        error_keep_first(&missing, scan_thread(graph, mutator, &missing));
    }
    snapshot_warn_roots(graph->snapshot, graph->heap, "some stacks are missing", missing);
    return NULL;
}
