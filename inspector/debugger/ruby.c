/* Watches the flag that Ruby sets while it collects, which changes where the hooks would run. */
#include "core_reader/ruby/parts.h"
#include "inspector/debugger/remote_process.h"
#include "inspector/recorder/ring_writer.h"
#include "inspector/recorder/ruby/collections.h"
#include "inspector/recorder/ruby/stack.h"

static struct vm *vm; /* during a trap */
static struct ruby_gc_state gc;
static ruby_hook *added_hook;
static bool was_collecting;

/* api.h */

static size_t count_collections(void)
{
    return gc.count;
}

struct ruby_api ruby = {.rb_gc_count = count_collections};

void api_add_hook(ruby_hook *hook, G_GNUC_UNUSED uint32_t events)
{
    added_hook = hook;
}

uint64_t api_counter(enum gc_counter counter)
{
    if (counter == COUNTER_PAGES)
        return gc.pages;
    return counter == COUNTER_MAJORS ? gc.majors : gc.compactions;
}

/* Both flags are set while it compacts, which it does as it sweeps. */
enum gc_state api_gc_state(void)
{
    if (gc.is_sweeping)
        return STATE_SWEEPING;
    return gc.is_marking ? STATE_MARKING : STATE_NONE;
}

const char *api_gc_by(void)
{
    return gc.gc_by;
}

const char *api_major_by(void)
{
    return gc.major_by;
}

/* stack.h */

void ruby_stack_forget_frames(void)
{
}

uint32_t ruby_stack_record(G_GNUC_UNUSED const struct trace_arg *event, const char *cause)
{
    g_autoptr(GArray) frames = frames_create();
    bool is_cut = stand_in.takes_stacks && stand_in_try(target_refresh(vm->target)) &&
                  !succeeded(ruby_read_running_frames(vm, frames));
    uint64_t words[RING_MAX_FRAMES];
    struct stack_key key = {.cause = cause,
                            .is_exact = true,
                            .frames = words,
                            .frame_count = MIN(frames->len, RING_MAX_FRAMES),
                            .is_cut = is_cut || frames->len > RING_MAX_FRAMES};
    for (size_t i = 0; i < key.frame_count; i++) {
        const struct frame *frame = &g_array_index(frames, struct frame, i);
        words[i] = ring_add_frame(frame->function, frame->file, frame->line, frame->is_library);
    }
    return ring_stack(&key, &(bool){false});
}

/* It fails before the VM is there, and after Ruby has freed it. */
static bool open_vm(void)
{
    if (succeeded(ruby_open_at_stop(stand_in.program, &vm))) {
        error_ignore(ruby_read_gc_state(vm, &gc)); /* a pause counts even without its figures */
        return true;
    }
    g_clear_pointer(&vm, vm_destroy);
    return false;
}

static void note_flags(G_GNUC_UNUSED uint64_t argument)
{
    if (!open_vm())
        return;
    if (gc.is_collecting != was_collecting) {
        was_collecting = !was_collecting;
        added_hook(0, &(struct trace_arg){was_collecting ? EVENT_GC_ENTER : EVENT_GC_EXIT});
    }
    g_clear_pointer(&vm, vm_destroy);
}

static void watch_flags(uint64_t sign_of_life)
{
    if (!open_vm())
        return;
    follow_no_longer(sign_of_life);
    ruby.page_size = vm->layout->space.page_size;
    was_collecting = gc.is_collecting;
    ruby_collections_count_from_now();
    ruby_collections_begin();
    ruby_collections_attach();
    follow_at(vm->space + vm->layout->space.flags, sizeof(uint32_t), note_flags, 0);
    g_clear_pointer(&vm, vm_destroy);
}

static struct error *start(void)
{
    struct symbol sign;
    if (!target_symbol(stand_in.program->target, ruby_debugger_ops.sign_of_life, &sign))
        return error_new("the program's Ruby lacks symbols that a stock one has.");
    follow_at(sign.start, 0, watch_flags, sign.start);
    watch_flags(sign.start);
    return NULL;
}

const struct runtime_follower ruby_follower = {"ruby", RING_FRAMES_ARE_NAMED, start};
