/* The breakpoint recorder for OCaml. It breaks where the recorder library's wrappers would run. */
#include "core_reader/ocaml/stack_walk.h"
#include "core_reader/target/instructions.h"
#include "inspector/debugger/remote_host.h"
#include "inspector/recorder/tracking/ocaml/collections.h"
#include "inspector/recorder/tracking/ocaml/events.h"
#include "inspector/recorder/tracking/ocaml/runtime.h"

/* The primitive on the stack that was captured last. */
static const struct ocaml_primitive *captured_primitive;

static struct ocaml_pause *thread_state(void)
{
    return remote_thread_state(sizeof(struct ocaml_pause));
}

static struct error *push_frame(void *context, uint64_t word)
{
    return captured_stack_push(context, word) ? NULL : error_new("the stack is full.");
}

static bool is_at_safe_point(const struct ocaml *program, const struct stack_context *top,
                             uint64_t innermost)
{
    struct descriptor descriptor = {0};
    if (program->is_native) {
        address place = ocaml_frame_location(innermost);
        return succeeded(ocaml_frame_kind(innermost) == OCAML_FRAME_DESCRIPTOR
                             ? descriptor_read(program->target, place, &descriptor)
                             : descriptor_find(program, place, &descriptor)) &&
               descriptor.frame_size & FRAME_ALLOCATES;
    }
    /* A C call saves the environment, and then where to return to. */
    address sp = top->sp ?: host_read_word(GSIZE_TO_POINTER(top->fiber), FIBER_SP);
    uint64_t word = host_read_word(GSIZE_TO_POINTER(sp), WORD);
    return word % sizeof(int32_t) != 0 || !range_holds(program->bytecode, word);
}

void ocaml_host_capture_stack(struct captured_stack *stack)
{
    struct ocaml *program = (struct ocaml *)remote.program;
    CLEANUP(mutators) struct mutators *world = NULL;
    capture_begin(stack);
    captured_primitive = NULL;
    if (!remote.takes_stacks || !remote_try(target_refresh(program->target)) ||
        !remote_try(mutators_read(program, &world)))
        return;
    const struct ocaml_thread *thread = &g_array_index(world->threads, struct ocaml_thread, 0);
    if (!thread->domain)
        return;
    captured_primitive = thread->primitive;
    struct stack_context top = saved_context(program, thread->domain);
    /* A stack that is too deep or damaged keeps the frames that were read. */
    error_ignore(stack_walk(program, &top, &(struct stack_visitor){stack, push_frame}));
    capture_end(stack);
    stack->is_at_safe_point = stack->count && is_at_safe_point(program, &top, stack->frames[0]);
}

void ocaml_host_add_modules(G_GNUC_UNUSED const struct captured_stack *stack)
{
}

const struct ocaml_primitive *
ocaml_host_find_primitive(G_GNUC_UNUSED const struct captured_stack *stack,
                          G_GNUC_UNUSED bool ignore_cache)
{
    return captured_primitive;
}

static void leave_phase(uint64_t phase)
{
    phase_end(thread_state(), phase);
}

static void enter_phase(uint64_t phase)
{
    if (phase_begin(thread_state(), phase))
        break_on_return(leave_phase, phase);
}

static void enter_explicit_call(G_GNUC_UNUSED uint64_t argument)
{
    pause_begin_explicit_call(thread_state());
}

static struct error *break_in_ocaml4(struct target *target)
{
    static const struct {
        const char *function;
        enum ring_phase phase;
    } phases[] = {{"caml_empty_minor_heap", RING_MINOR},
                  {"caml_major_collection_slice", RING_MAJOR},
                  {"caml_finish_major_cycle", RING_MAJOR},
                  {"caml_compact_heap", RING_COMPACTION}};
    address at = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(phases); i++) {
        TRY(ocaml_symbol(target, phases[i].function, &at));
        break_at(at, 0, enter_phase, phases[i].phase);
    }
    for (size_t i = 0; i < OCAML_PRIMITIVE_COUNT; i++) {
        const struct ocaml_primitive *primitive = &ocaml_primitives[i];
        if (primitive_is_explicit(primitive) && !primitive->needs_domains &&
            succeeded(ocaml_symbol(target, primitive->symbol, &at)))
            break_at(at, 0, enter_explicit_call, 0);
    }
    return NULL;
}

static void mark_span(uint64_t is_end)
{
    (is_end ? spans_end : spans_begin)(
        thread_state(), (int)stopped_registers(remote.program->target)->arguments[0]);
}

static bool is_jumped_to(const GArray *code, address at)
{
    for (size_t i = 0; i < code->len; i++) {
        if (jump_target(&g_array_index(code, struct instruction, i)) == at)
            return true;
    }
    return false;
}

/* Most calls directly follow an instruction that loads the span's number. That shows which calls
 * need no breakpoint. */
static bool may_matter(const struct arch *arch, const GArray *code,
                       const struct instruction *before, bool is_end)
{
    bool sets_span = before->operation == OP_CONSTANT && before->reg == arch->arguments[0];
    return !sets_span || spans_matter((int)before->constant, is_end) ||
           is_jumped_to(code, before->end);
}

static struct error *break_at_spans(struct target *target, const char *marker, bool is_end)
{
    enum { RUNTIME_SPAN = 1 << 20 }; /* a runtime's code is contiguous, and smaller than this */
    address at = 0;
    TRY(ocaml_symbol(target, marker, &at));
    const struct mapping *text = target_mapping_at(target, at);
    struct range runtime = {MAX(text->start + RUNTIME_SPAN, at) - RUNTIME_SPAN,
                            MIN(text->end, at + RUNTIME_SPAN)};
    g_autoptr(GArray) functions = functions_that_use(target, runtime, at);
    if (functions->len == 0)
        break_at(at, 0, mark_span, is_end); /* the function is only called indirectly */
    for (size_t i = 0; i < functions->len; i++) {
        g_autoptr(GArray) code = instructions_in(target, g_array_index(functions, struct range, i));
        for (size_t j = 1; j < code->len; j++) {
            const struct instruction *call = &g_array_index(code, struct instruction, j);
            if (call->target == at && may_matter(target_arch(target), code, call - 1, is_end))
                break_at(call[-1].end, 0, mark_span, is_end);
        }
    }
    return NULL;
}

static struct error *start(void)
{
    struct target *target = remote.program->target;
    const struct ocaml_version *version = ((struct ocaml *)remote.program)->version;
    if (version->is_untested)
        return error_new("gcwhy cannot record OCaml %s.", version->name);
    if (!runtime_find())
        return error_new("the program's OCaml lacks symbols that a stock one has.");
    collections_count_from_now();
    pause_restart();
    if (!ocaml.version->has_domains)
        return break_in_ocaml4(target);
    spans_skip_until_leader();
    TRY(break_at_spans(target, "caml_ev_begin", false));
    return break_at_spans(target, "caml_ev_end", true);
}

const struct runtime_breakpoints ocaml_breakpoints = {"ocaml", 0, start};
