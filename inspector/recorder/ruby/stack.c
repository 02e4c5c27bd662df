/* Captures the Ruby stack of the running thread or fiber. rb_profile_frames is not enough:
 * it reports a block as its method, and gives no line for a frame that YJIT runs. */
#include "inspector/recorder/ruby/stack.h"

#include "core_reader/ruby/conventions.h"
#include "inspector/recorder/ring/writer.h"
#include "inspector/recorder/ruby/labels.h"

/* The first fields of Ruby's structs, which are the same in all supported versions. */

struct execution_context {
    const VALUE *stack;
    size_t stack_words;
    const char *top_frame; /* frames grow down from the stack's end */
};

struct control_frame {
    const VALUE *pc, *sp;
    VALUE iseq, self;
    const VALUE *environment;
};

struct iseq_body {
    uint32_t type, word_count;
    const VALUE *words;
};

enum {
    ISEQ_IS_RESCUE = 4,
    ISEQ_IS_ENSURE = 5,
    MAX_NESTING = 256,
    MAX_C_FRAMES = 4,

    FLAGS_TAG = 1,
    FLAG_IS_C = 0x80,
    FRAME_KIND_MASK = 0x7fff0001,
    FRAME_OF_C_METHOD = 0x55550001,

    IMEMO_KIND_MASK = 0xf,
    SVAR_METHOD = 8,

    KNOWN_FRAMES = 4096,
};

static struct known_frame {
    const VALUE *pc;
    VALUE method;
    uint64_t epoch;
    uint32_t word;
} known_frames[KNOWN_FRAMES];

static uint64_t epoch = 1;

/* Hooks never run at the same time, but several Ractors can call malloc at once. The thread that
 * sets this flag may use known_frames and the shared text, and the others do without. */
static bool is_cache_taken;

enum frame_place { FRAME_IS_CALLER, FRAME_RAN_HOOK, FRAME_IS_RUNNING };

void ruby_host_forget_frames(void)
{
    epoch++;
}

static bool is_imemo(VALUE value, enum imemo_type kind)
{
    return api_type(value) == T_IMEMO &&
           (api_word(value, 0) >> USER_FLAG_SHIFT & IMEMO_KIND_MASK) == kind;
}

/* A block's method is in one of the environments around it. */
static VALUE method_of(const VALUE *environment)
{
    for (int i = 0; i < MAX_NESTING && environment; i++) {
        VALUE entry = environment[ENV_METHOD / WORD];
        if (is_imemo(entry, IMEMO_SVAR))
            entry = api_word(entry, SVAR_METHOD);
        if (is_imemo(entry, IMEMO_METHOD_ENTRY))
            return entry;
        if ((environment[ENV_FLAGS / WORD] & (FLAGS_TAG | ENV_IS_LOCAL)) != FLAGS_TAG)
            break;
        environment = (const VALUE *)(environment[ENV_PREVIOUS / WORD] & ~(VALUE)ENV_PREVIOUS_TAG);
    }
    return 0;
}

static const struct iseq_body *body_of(VALUE iseq)
{
    return (const struct iseq_body *)api_word(iseq, ISEQ_BODY);
}

/* The pc is past the instruction that runs. A JIT may leave the top frame's unset. */
static void locate(struct live_frame *frame, const VALUE *pc, enum frame_place place)
{
    const struct iseq_body *body = body_of(frame->iseq);
    size_t next = ((uintptr_t)pc - (uintptr_t)body->words) / sizeof *pc;
    /* Up to 3.2, Ruby adds one to the top frame's pc for hooks, since a leaf instruction has not
     * advanced it yet. After other instructions that overshoots, onto the line of an `end`. */
    next += place == FRAME_IS_RUNNING && ruby.layout->code.pc_lags && next < body->word_count;
    if (place != FRAME_IS_CALLER && ruby.layout->code.pc_lags && ruby.rb_iseq_event_flags &&
        next > 1 && next <= body->word_count &&
        ruby.rb_iseq_event_flags(frame->iseq, next - 1) & RUBY_EVENTS_OF_LEAVING)
        next--;
    if (next > body->word_count)
        return;
    frame->position = next ? next - 1 : 0;
    frame->pc = body->words + frame->position;
}

/* False for a frame that backtraces leave out. */
static bool read_frame(const struct control_frame *control, enum frame_place place,
                       struct live_frame *frame)
{
    VALUE flags = control->environment[ENV_FLAGS / WORD];
    *frame = (struct live_frame){0};
    if ((flags & FRAME_KIND_MASK) == FRAME_OF_C_METHOD) {
        frame->method = method_of(control->environment);
        return frame->method;
    }
    if (flags & FLAG_IS_C || !control->pc || !is_imemo(control->iseq, IMEMO_ISEQ))
        return false;
    frame->iseq = control->iseq;
    frame->method = method_of(control->environment);
    locate(frame, control->pc, place);
    return true;
}

/* A `rescue` or `ensure` clause has its own frame, which replaces its method's in a backtrace. */
static bool is_clause(const struct live_frame *frame)
{
    uint32_t type = frame->iseq ? body_of(frame->iseq)->type : 0;
    return type == ISEQ_IS_RESCUE || type == ISEQ_IS_ENSURE;
}

/* Not inlined, so that the usual path needs no room for the text on a fiber's small stack. */
__attribute__((noinline)) static uint32_t uncached_word_of(const struct live_frame *frame)
{
    struct label label;
    bool may_change;
    return label_frame(frame, &label, &may_change);
}

static uint32_t word_of(const struct live_frame *frame)
{
    static struct label label;
    bool may_change;
    if (frame->iseq && !frame->pc)
        return label_frame(frame, &label, &may_change);
    uint64_t hash = ring_mix((uintptr_t)frame->pc, frame->method << 1);
    struct known_frame *known = &known_frames[hash % KNOWN_FRAMES];
    if (known->epoch != epoch || known->pc != frame->pc || known->method != frame->method) {
        uint32_t word = label_frame(frame, &label, &may_change);
        *known = (struct known_frame){frame->pc, frame->method, may_change ? 0 : epoch, word};
    }
    return known->word;
}

/* The number of frames, without the dummy at the bottom; -1 if the layout does not match. */
static ptrdiff_t count_frames(const struct execution_context *context)
{
    if (!context->stack || !context->top_frame)
        return 0;
    size_t size =
        (size_t)((const char *)(context->stack + context->stack_words) - context->top_frame);
    if (size > context->stack_words * sizeof(VALUE) || size % ruby.layout->code.frame_size)
        return -1;
    return size ? (ptrdiff_t)(size / ruby.layout->code.frame_size) - 1 : 0;
}

static const struct control_frame *frame_at(const struct execution_context *context,
                                            ptrdiff_t depth)
{
    return (const void *)(context->top_frame + (size_t)depth * ruby.layout->code.frame_size);
}

static uint32_t record(const void *context, enum frame_place top, const char *cause)
{
    bool has_cache = !__atomic_exchange_n(&is_cache_taken, true, __ATOMIC_ACQUIRE);
    ptrdiff_t count = count_frames(context);
    struct captured_stack stack;
    capture_begin(&stack);
    stack.is_cut = count < 0;
    bool follows_clause = false;
    for (ptrdiff_t depth = 0; depth < count; depth++) {
        struct live_frame frame;
        if (!read_frame(frame_at(context, depth), depth ? FRAME_IS_CALLER : top, &frame))
            continue;
        if (!follows_clause &&
            !capture_add(&stack, has_cache ? word_of(&frame) : uncached_word_of(&frame)))
            break;
        follows_clause = is_clause(&frame);
    }
    if (has_cache)
        STORE(is_cache_taken, false);
    return ring_captured_stack(&stack, cause);
}

uint32_t ruby_host_record_stack(const void *context, const char *cause)
{
    return record(context, FRAME_RAN_HOOK, cause);
}

uint32_t stack_record_outside_hook(VALUE context)
{
    return record((const void *)context, FRAME_IS_RUNNING, "");
}

uintptr_t stack_innermost_pc(const struct execution_context *context)
{
    if (!context->top_frame)
        return 0;
    const char *end = (const char *)(context->stack + context->stack_words);
    for (ptrdiff_t depth = 0; depth < MAX_C_FRAMES && (const char *)frame_at(context, depth) < end;
         depth++) {
        if (frame_at(context, depth)->pc)
            return (uintptr_t)frame_at(context, depth)->pc;
    }
    return 0;
}
