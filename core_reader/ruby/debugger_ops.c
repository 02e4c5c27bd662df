/* Lets GDB stop when a Ruby collection starts. A stripped Ruby has no symbol to break on, so GDB
 * watches the minor and major counts. Ruby increments one after it has stored the reason. */
#include "core_reader/ruby/conventions.h"
#include "core_reader/ruby/reader.h"
#include "core_reader/ruby/threads.h"

static address start_breakpoint(struct program *program, G_GNUC_UNUSED unsigned kinds)
{
    CLEANUP(vm) struct vm *vm = NULL;
    if (!succeeded(ruby_open_at_stop(program, &vm)))
        return 0;
    return space_address(vm, vm->layout->space.count - BEFORE_COUNT_MINOR);
}

static struct error *describe_start(struct program *program, unsigned kinds,
                                    struct collection_start *start)
{
    CLEANUP(vm) struct vm *vm = NULL;
    /* The watchpoint also fires when Ruby frees the object space at exit. */
    if (!succeeded(ruby_open_at_stop(program, &vm)) || !space_has(vm, SPACE_IS_COLLECTING))
        return NULL;
    struct ruby_gc_state gc;
    TRY(ruby_read_gc_state(vm, &gc));
    start->kinds = (gc.major_by ? STARTS_MAJOR : STARTS_MINOR) |
                   (space_has(vm, SPACE_IS_COMPACTING) ? STARTS_COMPACTION : 0);
    start->cause = ruby_cause(gc.gc_by ?: "");
    if (!(start->kinds & kinds))
        return NULL;
    TRY(target_refresh(program->target));
    return ruby_read_running_frames(vm, start->frames);
}

/* Ruby raises with __builtin_longjmp. The second word of the innermost tag's jmp_buf is the pc. */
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
    .start_breakpoint = start_breakpoint,
    .describe_start = describe_start,
    .read_gc_totals = ruby_read_gc_totals,
    .exception_handler = exception_handler,
};
