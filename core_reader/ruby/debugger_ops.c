/* A stripped Ruby has no name for any function that collects, so its counters are watched. Marking
 * begins by counting the collection as minor or major, when its reason is already stored. */
#include "core_reader/model/debugger_ops.h"

#include "core_reader/ruby/conventions.h"
#include "core_reader/ruby/frames.h"
#include "core_reader/ruby/parts.h"
#include "core_reader/ruby/threads.h"

struct error *ruby_open_at_stop(struct program *program, struct vm **vm)
{
    if (succeeded(ruby_open_vm(program, vm)))
        return NULL;
    g_clear_pointer(vm, vm_destroy);
    TRY(target_refresh(program->target));
    return ruby_open_vm(program, vm);
}

static address start_place(struct program *program, G_GNUC_UNUSED unsigned kinds)
{
    CLEANUP(vm) struct vm *vm = NULL;
    if (!succeeded(ruby_open_at_stop(program, &vm)))
        return 0;
    return vm->space + (address)vm->shift + vm->layout->space.count - BEFORE_COUNT_MINOR;
}

static struct error *describe_start(struct program *program, unsigned kinds, struct start *start)
{
    CLEANUP(vm) struct vm *vm = NULL;
    /* The memory also changes as Ruby frees it. */
    if (!succeeded(ruby_open_at_stop(program, &vm)) || !space_has(vm, SPACE_IS_COLLECTING))
        return NULL;
    start->kinds = (space_major_by(vm) ? STARTS_MAJOR : STARTS_MINOR) |
                   (space_has(vm, SPACE_IS_COMPACTING) ? STARTS_COMPACTION : 0);
    start->cause = ruby_cause(space_gc_by(vm) ?: "");
    if (!(start->kinds & kinds))
        return NULL;
    TRY(target_refresh(program->target));
    recorded_frames_append(vm, running_context(vm), start->frames);
    return vm_take_failure(vm);
}

static struct error *read_meter(struct program *program, G_GNUC_UNUSED address function,
                                struct meter *meter)
{
    CLEANUP(vm) struct vm *vm = NULL;
    TRY(ruby_open_at_stop(program, &vm));
    return ruby_read_meter(vm, &((struct ruby_program *)program)->allocation_cache, meter);
}

/* Ruby jumps with __builtin_longjmp, to the second word of the innermost tag's buffer. */
static address exception_handler(struct program *program)
{
    enum { CONTEXT_TAG = 24, TAG_LANDING = 24 };
    CLEANUP(vm) struct vm *vm = NULL;
    if (!succeeded(target_refresh(program->target)) || !succeeded(ruby_open_vm(program, &vm)))
        return 0;
    address tag = vm_peek_word(vm, running_context(vm) + CONTEXT_TAG);
    address landing = vm_peek_word(vm, tag + TAG_LANDING);
    struct range function;
    return target_function_around(vm->target, landing, &function) ? landing : 0;
}

const struct debugger_ops ruby_debugger_ops = {
    .watched_size = 2 * WORD,
    .sign_of_life = "rb_define_module",
    .start_place = start_place,
    .describe_start = describe_start,
    .read_meter = read_meter,
    .exception_handler = exception_handler,
};
