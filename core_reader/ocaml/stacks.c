/* Reads and names the OCaml stack of each thread. */
#include "core_reader/ocaml/namer.h"
#include "core_reader/ocaml/snapshot.h"
#include "core_reader/ocaml/stack_walk.h"

/* A stack that overflowed has millions of frames. Repeats of one call beyond MAX_REPEATS are
 * replaced by a single frame, so that their caller is still shown. */
enum { MAX_FRAMES = 10000, MAX_REPEATS = 100 };

struct frame_list {
    struct namer *namer;
    GArray *frames;
    uint64_t last_word;
    size_t repeats;
    struct error *naming_error; /* the first */
};

static void end_repeats(struct frame_list *list)
{
    if (list->repeats <= MAX_REPEATS)
        return;
    g_autofree char *text = g_strdup_printf("(%zu more of the same)", list->repeats - MAX_REPEATS);
    frames_append(list->frames, (struct frame){.function = text, .is_library = true});
}

static struct error *append_frame(void *context, uint64_t word)
{
    struct frame_list *list = context;
    if (word != list->last_word) {
        end_repeats(list);
        list->last_word = word;
        list->repeats = 0;
    }
    if (++list->repeats > MAX_REPEATS)
        return NULL;
    if (list->frames->len >= MAX_FRAMES)
        return error_new("it has more than %d frames.", MAX_FRAMES);
    error_keep_first(&list->naming_error, namer_add_frame(list->namer, word, list->frames));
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
    struct frame_list list = {.namer = ocaml->namer, .frames = frames_create()};
    if (thread->primitive)
        frames_append(list.frames,
                      (struct frame){.function = thread->primitive->name, .is_library = true});
    uint64_t running = thread->context.running_frame;
    struct error *error = running ? append_frame(&list, running) : NULL;
    if (!error)
        error = stack_walk(ocaml, &thread->context, &(struct stack_visitor){&list, append_frame});
    end_repeats(&list);
    /* Bytecode frames are recognised through caml_start_code, which may be damaged. */
    if (!error && !ocaml->is_native && !list.repeats && was_in_ocaml(ocaml, thread))
        error = error_new("none of its frames is in the program's code.");
    if (error)
        frames_append_ellipsis(list.frames);
    snapshot_warn(snapshot, SNAPSHOT_STACKS,
                  error_context(error, "the stack of thread %d is cut short", thread->thread->id));
    snapshot_warn(snapshot, SNAPSHOT_STACKS, list.naming_error);
    return list.frames;
}

void read_stacks(const struct mutators *mutators, struct snapshot *snapshot)
{
    static const char *const phase_names[] = {
        [IN_MAJOR] = "major", [IN_MINOR] = "minor", [IN_COMPACTION] = "compaction"};
    for (size_t i = 0; i < mutators->threads->len; i++) {
        const struct ocaml_thread *thread = thread_at(mutators, i);
        if (!thread->has_stack && thread->domain && was_in_ocaml(mutators->ocaml, thread))
            snapshot_warn(snapshot, SNAPSHOT_STACKS,
                          error_new("the stack of thread %d cannot be found.", thread->thread->id));
        if (!thread->has_stack)
            continue;
        struct thread_stack stack = {.thread = thread->thread->id,
                                     .domain = thread->domain->number,
                                     .frames = read_frames(mutators->ocaml, thread, snapshot)};
        /* A domain that waits at a barrier shows no phase of its own. */
        stack.gc_phase =
            phase_names[thread->is_participant && !thread->phase ? mutators->phase : thread->phase];
        if (stack.gc_phase) {
            stack.gc_cause = activity_cause(mutators, thread)->name;
            stack.triggered_gc = !thread->is_participant;
        }
        g_array_append_val(snapshot->stacks, stack);
    }
}
