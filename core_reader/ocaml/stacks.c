#include "core_reader/ocaml/parts.h"

#include "core_reader/ocaml/namer.h"
#include "core_reader/ocaml/stack_walk.h"

/* A stack that overflowed has millions of frames. Up to MAX_REPEATS of one call in a row are kept,
 * and a frame stands for the rest, so that their caller is reached. */
enum { MAX_FRAMES = 10000, MAX_REPEATS = 100 };

struct collector {
    struct namer *namer;
    GArray *frames;
    uint64_t last_word;
    size_t repeats;
    struct error *naming_error; /* the first */
};

static void end_repeats(struct collector *collector)
{
    if (collector->repeats <= MAX_REPEATS)
        return;
    g_autofree char *text =
        g_strdup_printf("(%zu more of the same)", collector->repeats - MAX_REPEATS);
    frames_append(collector->frames, (struct frame){.function = text, .is_library = true});
}

static struct error *collect_frame(void *context, uint64_t word)
{
    struct collector *collector = context;
    if (word != collector->last_word) {
        end_repeats(collector);
        collector->last_word = word;
        collector->repeats = 0;
    }
    if (++collector->repeats > MAX_REPEATS)
        return NULL;
    if (collector->frames->len >= MAX_FRAMES)
        return error_new("it has more than %d frames.", MAX_FRAMES);
    error_keep_first(&collector->naming_error,
                     namer_add_frame(collector->namer, word, collector->frames));
    return NULL;
}

/* Whether the native frames of a thread in a core show that it must have OCaml frames too. */
static bool was_in_ocaml(const struct ocaml *ocaml, const struct ocaml_thread *thread)
{
    return target_info(ocaml->target)->is_core &&
           thread->c_frame_count < thread->native_frames->len;
}

GArray *read_frames(const struct ocaml *ocaml, const struct ocaml_thread *thread,
                    struct snapshot *snapshot)
{
    struct collector collector = {.namer = ocaml->namer, .frames = frames_create()};
    if (thread->primitive)
        frames_append(collector.frames,
                      (struct frame){.function = thread->primitive->name, .is_library = true});
    if (thread->top.running_frame)
        succeeded(collect_frame(&collector, thread->top.running_frame));
    struct error *error =
        stack_walk(ocaml, &thread->top, &(struct stack_visitor){&collector, collect_frame});
    end_repeats(&collector);
    /* Bytecode's frames are recognised by the runtime's variables for the address of the code. */
    if (!error && !ocaml->is_native && !collector.repeats && was_in_ocaml(ocaml, thread))
        error = error_new("none of its frames is in the program's code.");
    if (error)
        frames_append_ellipsis(collector.frames);
    snapshot_warn(snapshot, SNAPSHOT_STACKS,
                  error_context(error, "the stack of thread %d is cut short", thread->thread->id));
    snapshot_warn(snapshot, SNAPSHOT_STACKS, collector.naming_error);
    return collector.frames;
}

void read_stacks(const struct world *world, struct snapshot *snapshot)
{
    static const char *const phase_names[] = {
        [IN_MAJOR] = "major", [IN_MINOR] = "minor", [IN_COMPACTION] = "compaction"};
    for (size_t i = 0; i < world->threads->len; i++) {
        const struct ocaml_thread *thread = &g_array_index(world->threads, struct ocaml_thread, i);
        if (!thread->has_stack && thread->domain && was_in_ocaml(world->ocaml, thread))
            snapshot_warn(snapshot, SNAPSHOT_STACKS,
                          error_new("the stack of thread %d cannot be found.", thread->thread->id));
        if (!thread->has_stack)
            continue;
        struct thread_stack stack = {.thread = thread->thread->id,
                                     .domain = thread->domain->number,
                                     .frames = read_frames(world->ocaml, thread, snapshot)};
        /* A domain that waits at a barrier shows no phase of its own. */
        stack.gc_phase =
            phase_names[thread->has_joined && !thread->phase ? world->phase : thread->phase];
        if (stack.gc_phase) {
            stack.gc_cause = activity_cause(world, thread)->name;
            stack.triggered_gc = !thread->has_joined;
        }
        g_array_append_val(snapshot->stacks, stack);
    }
}
