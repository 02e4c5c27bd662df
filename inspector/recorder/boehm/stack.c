/* Captures native stacks for Boehm GC, and infers a collection's cause from the frames. */
#include "inspector/recorder/arch/unwind.h"
#include "inspector/recorder/base/loader.h"
#include "inspector/recorder/boehm/install.h"
#include "inspector/recorder/ring/writer.h"

enum {
    MODULE_SLOTS = 2048,
    /* libgc's entry point is within this many frames. Deeper ones may have run a finalizer. */
    CAUSE_DEPTH = 4,
    MARK_DEPTH = 128, /* a marked frame is looked for within this many */
};

/* A hash set of the modules that were loaded with the program, and so are never unloaded. */
static const struct link_map *startup_modules[MODULE_SLOTS];
static uintptr_t own_start, own_size;
static const void *explicit_collector; /* static in libgc, and reached by tail calls */

struct capture {
    struct captured_stack stack;
    size_t steps;
    const char *cause;
};

static const struct link_map **slot_for(const struct link_map *module)
{
    size_t slot = ring_mix(0, (uintptr_t)module) % MODULE_SLOTS;
    while (startup_modules[slot] && startup_modules[slot] != module)
        slot = (slot + 1) % MODULE_SLOTS;
    return &startup_modules[slot];
}

static const char *cause_of(const void *function)
{
    if (!function)
        return NULL;
    if (function == libgc.GC_init)
        return "startup";
    if (function == libgc.GC_enable_incremental)
        return libgc.GC_get_total_bytes() ? "explicit" : "startup";
    bool is_explicit = function == explicit_collector || function == libgc.GC_gcollect ||
                       function == libgc.GC_try_to_collect ||
                       function == libgc.GC_collect_a_little ||
                       function == libgc.GC_start_incremental_collection;
    return is_explicit ? "explicit" : NULL;
}

static bool is_own(const struct unwind_frame *frame)
{
    return frame->pc - own_start < own_size;
}

static bool visit_frame(const struct unwind_frame *frame, void *data)
{
    struct capture *capture = data;
    struct captured_stack *stack = &capture->stack;
    /* This keeps a walk through garbage from going on for ever. */
    stack->is_cut = ++capture->steps > MAX_WALKED_FRAMES;
    if (stack->is_cut || is_own(frame))
        return !stack->is_cut;
    if (!capture->cause && stack->count < CAUSE_DEPTH)
        capture->cause = cause_of(frame->function);
    /* The reader takes each word for a return address, and names the byte before it. */
    return frame->pc >= RING_PLUGINS_START || capture_add(stack, frame->pc + frame->is_interrupted);
}

static uint64_t word_for(uintptr_t pc)
{
    struct dl_find_object found;
    if (loader.find_object((void *)pc, &found) != 0)
        return pc; /* code from a JIT compiler */
    if (!*slot_for(found.dlfo_link_map))
        return ring_add_plugin(&found) + (pc - found.dlfo_link_map->l_addr);
    ring_add_module((const void *)pc);
    return pc;
}

uint32_t boehm_host_record_stack(const char *cause)
{
    struct capture capture;
    capture_begin(&capture.stack);
    capture.steps = 0;
    capture.cause = cause;
    unwind(visit_frame, &capture);
    size_t count;
    uint64_t *frames = capture_kept_frames(&capture.stack, &count);
    for (size_t i = 0; i < count; i++)
        frames[i] = word_for(frames[i]);
    /* A compiler may split GC_init into parts, so that no frame shows it. */
    if (!capture.cause)
        capture.cause = libgc.GC_get_total_bytes() ? "allocation" : "startup";
    return ring_captured_stack(&capture.stack, capture.cause);
}

static bool find_caller(const struct unwind_frame *frame, void *mark)
{
    *(struct stack_mark *)mark = (struct stack_mark){frame->sp, frame->function};
    return is_own(frame);
}

struct stack_mark boehm_host_mark_stack(void)
{
    struct stack_mark mark;
    unwind(find_caller, &mark);
    return mark;
}

struct search {
    struct stack_mark wanted;
    size_t steps;
    bool was_found;
};

static bool find_mark(const struct unwind_frame *frame, void *data)
{
    struct search *search = data;
    search->was_found = frame->function == search->wanted.function;
    return !search->was_found && frame->sp < search->wanted.sp && ++search->steps < MARK_DEPTH;
}

bool boehm_host_stack_holds(struct stack_mark mark)
{
    struct search search = {mark};
    unwind(find_mark, &search);
    return search.was_found;
}

void boehm_stack_prepare(void)
{
    const struct link_map *module = loader.executable;
    for (size_t count = 0; module && count < MODULE_SLOTS / 2; count++, module = module->l_next)
        *slot_for(module) = module;
    struct dl_find_object own;
    if (loader.find_object(&own_start, &own) == 0) {
        own_start = (uintptr_t)own.dlfo_map_start;
        own_size = (uintptr_t)own.dlfo_map_end - own_start;
    }
    explicit_collector = libgc_operand(libgc.GC_try_to_collect, OP_JUMP);
}
