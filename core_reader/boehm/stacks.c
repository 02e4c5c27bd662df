#include "core_reader/boehm/stacks.h"

#include "core_reader/native/calls.h"
#include "core_reader/native/frames.h"
#include "core_reader/native/names.h"
#include "core_reader/target/instructions.h"

/* The functions that collect are static, so a stripped libgc has no symbols for them. Each is
 * recognised by the start of a log message that it prints. */
static const struct {
    const char *message, *phase;
} LOG_MESSAGES[] = {
    {MARKING_MESSAGE, "marking"},
    {"***>Full mark for", "marking"},
    {FINISHING_MESSAGE, "sweeping"},
    {"Initiating full", "major"},
};

static const char *phase_at(struct target *target, address pc)
{
    enum { LONGEST_MESSAGE = 24, LONGEST_FUNCTION = 16 << 10 };
    struct range function;
    if (!target_function_around(target, pc, &function) ||
        function.end - function.start > LONGEST_FUNCTION)
        return NULL;
    g_autoptr(GArray) code = instructions_in(target, function);
    size_t first = G_N_ELEMENTS(LOG_MESSAGES);
    for (size_t i = 0; i < code->len; i++) {
        const struct instruction *each = &g_array_index(code, struct instruction, i);
        char text[LONGEST_MESSAGE + 1] = "";
        if (each->operation == OP_ADDRESS && each->target) /* it may be of no string at all */
            error_ignore(target_read(target, each->target, text, LONGEST_MESSAGE));
        for (size_t j = 0; j < first; j++)
            first = g_str_has_prefix(text, LOG_MESSAGES[j].message) ? j : first;
    }
    return first < G_N_ELEMENTS(LOG_MESSAGES) ? LOG_MESSAGES[first].phase : NULL;
}

/* Returns the innermost phase, and sets *depth to the outermost frame that shows any phase. */
static const char *find_phase(const struct gc *gc, const GArray *stack, size_t *depth)
{
    enum { MAX_DEPTH = 32 }; /* with room for a crash handler */
    const char *own_path = target_module_path(gc->target, gc->top_index);
    const char *innermost = NULL;
    for (size_t i = 0; i < MIN(stack->len, MAX_DEPTH); i++) {
        const struct native_frame *frame = &g_array_index(stack, struct native_frame, i);
        address pc = frame->pc - !frame->is_interrupted;
        const char *phase =
            target_module_path(gc->target, pc) == own_path ? phase_at(gc->target, pc) : NULL;
        innermost = innermost ?: phase;
        *depth = phase ? i : *depth;
    }
    return innermost;
}

const char *phase_of(const struct gc *gc, const GArray *stack)
{
    return find_phase(gc, stack, &(size_t){0});
}

bool is_explicit_entry(const char *function)
{
    static const char *const explicit[] = {
        "GC_gcollect",         "GC_gcollect_and_unmap",           "GC_try_to_collect",
        "GC_collect_a_little", "GC_start_incremental_collection", NULL};
    return g_strv_contains(explicit, function);
}

static const char *cause_of(const char *entry)
{
    if (is_explicit_entry(entry))
        return "explicit";
    if (g_str_equal(entry, "GC_init") || g_str_equal(entry, "GC_enable_incremental"))
        return "startup";
    return strstr(entry, "alloc") || g_str_has_prefix(entry, "GC_str") ? "allocation" : "other";
}

static address pc_at(const GArray *stack, size_t depth)
{
    return depth < stack->len ? g_array_index(stack, struct native_frame, depth).pc : 0;
}

bool is_in_full_collection(const struct gc *gc, const GArray *stack)
{
    return g_strcmp0(phase_at(gc->target, pc_at(stack, 1) - 1), "major") == 0;
}

void name_callers_of_collector(const struct gc *gc, const GArray *stack, GArray *frames)
{
    size_t inner = 1;
    while (is_collector_frame(gc->target, pc_at(stack, inner)))
        inner++;
    name_entry(gc->target, inner > 1 ? pc_at(stack, inner - 1) : 0, gc->target, pc_at(stack, inner),
               frames);
    for (size_t i = inner; i < stack->len; i++)
        native_frames_append(gc->target, pc_at(stack, i),
                             !g_array_index(stack, struct native_frame, i).is_interrupted, frames);
}

/* These functions call back into the program without holding the allocation lock. */
static bool calls_back_unlocked(struct target *target, address pc)
{
    static const char *const names[] = {"GC_call_with_stack_base", "GC_call_with_gc_active",
                                        "GC_do_blocking", "GC_invoke_finalizers", NULL};
    struct symbol symbol;
    const char *callee = callee_before(target, pc).symbol;
    return (callee && g_strv_contains(names, callee)) ||
           (target_symbol_at(target, pc - 1, &symbol) && g_strv_contains(names, symbol.name));
}

bool may_hold_lock(struct target *target, const GArray *stack)
{
    bool has_program_frame = false;
    for (size_t i = 0; i < stack->len; i++) {
        if (!is_in_libgc(target, pc_at(stack, i))) {
            const char *path = target_module_path(target, pc_at(stack, i));
            has_program_frame |= !path || !native_is_system_file(path);
            continue;
        }
        /* Check consecutive frames of libgc, and their caller. */
        bool is_free = calls_back_unlocked(target, pc_at(stack, i));
        while (is_in_libgc(target, pc_at(stack, i)))
            is_free |= calls_back_unlocked(target, pc_at(stack, ++i));
        if (!is_free || !has_program_frame)
            return true;
    }
    return false;
}

/* For a thread in the collector, the call into libgc takes the place of its outermost frame. */
static void name_frames(const struct gc *gc, const GArray *stack, struct thread_stack *named)
{
    struct target *target = gc->target;
    size_t entry = stack->len;
    named->gc_phase = find_phase(gc, stack, &entry);
    named->triggered_gc = named->gc_phase != NULL;
    named->gc_cause = named->gc_phase ? "other" : NULL;
    while (entry + 1 < stack->len && is_collector_frame(target, pc_at(stack, entry + 1)))
        entry++;
    for (size_t i = 0; i < stack->len; i++) {
        const struct native_frame *frame = &g_array_index(stack, struct native_frame, i);
        size_t first = named->frames->len;
        if (i != entry || !is_collector_frame(target, frame->pc)) {
            native_frames_append(target, frame->pc, !frame->is_interrupted, named->frames);
            continue;
        }
        /* What the collector calls is no site. In a static libgc, not all of it is named GC_. */
        for (size_t inner = 0; inner < first; inner++)
            g_array_index(named->frames, struct frame, inner).is_library = true;
        name_entry(target, frame->pc, target, pc_at(stack, i + 1), named->frames);
        named->gc_cause = cause_of(g_array_index(named->frames, struct frame, first).function);
    }
    if (stack->len == MAX_NATIVE_FRAMES)
        frames_append_ellipsis(named->frames);
}

/* Only a thread's own stack is checked: unwinding a coroutine's stack may stop anywhere. */
static bool is_cut_short(struct target *target, const struct thread *thread, const GArray *stack)
{
    if (stack->len == 0 || stack->len == MAX_NATIVE_FRAMES)
        return false;
    const struct native_frame *last = &g_array_index(stack, struct native_frame, stack->len - 1);
    return target_is_own_stack(target, thread, last->sp) &&
           (last->has_caller || !target_mapping_at(target, last->pc));
}

void boehm_read_stacks(const struct gc *gc, struct snapshot *snapshot)
{
    const GArray *threads = target_threads(gc->target);
    for (size_t i = 0; i < threads->len; i++) {
        const struct thread *thread = &g_array_index(threads, struct thread, i);
        g_autoptr(GArray) stack = target_native_stack(gc->target, thread, MAX_NATIVE_FRAMES);
        struct thread_stack named = {thread->id, .domain = -1, .frames = frames_create()};
        name_frames(gc, stack, &named);
        if (target_info(gc->target)->is_core && is_cut_short(gc->target, thread, stack)) {
            frames_append_ellipsis(named.frames);
            snapshot_warn(snapshot, SNAPSHOT_STACKS,
                          error_new("the stack of thread %d is cut short: a return address is "
                                    "missing or has been overwritten.",
                                    thread->id));
        }
        g_array_append_val(snapshot->stacks, named);
    }
}
