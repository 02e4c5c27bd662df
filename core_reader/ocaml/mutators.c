#include "core_reader/ocaml/mutators.h"

#include "core_reader/ocaml/descriptors.h"
#include "core_reader/ocaml/namer.h"

/* Only the C frames newer than the newest OCaml frame are needed. */
enum { MAX_NATIVE_FRAMES = 96 };

bool is_ocaml_code(const struct ocaml *ocaml, address pc)
{
    if (range_find(ocaml->code, pc))
        return true;
    struct symbol plugin;
    return ocaml->is_native && target_symbol_at(ocaml->target, pc, &plugin) &&
           is_ocaml_symbol(plugin.name);
}

static size_t count_c_frames(const struct ocaml *ocaml, const GArray *frames)
{
    for (size_t i = 0; i < frames->len; i++) {
        address pc = g_array_index(frames, struct native_frame, i).pc;
        if (range_holds(ocaml->system_code, pc) || range_holds(ocaml->interpreter, pc) ||
            is_ocaml_code(ocaml, pc))
            return i;
    }
    return frames->len;
}

static void add_threads(struct mutators *mutators)
{
    struct target *target = mutators->ocaml->target;
    const GArray *threads = target_threads(target);
    for (size_t i = 0; i < threads->len; i++) {
        struct ocaml_thread thread = {.thread = &g_array_index(threads, struct thread, i)};
        thread.native_frames = target_native_stack(target, thread.thread, MAX_NATIVE_FRAMES);
        thread.c_frame_count = count_c_frames(mutators->ocaml, thread.native_frames);
        thread.is_in_system_call = target_is_in_system_call(target, thread.thread);
        find_activity(mutators, &thread);
        mutators->phase = MAX(mutators->phase, thread.phase);
        g_array_append_val(mutators->threads, thread);
    }
}

struct error *mutators_read(struct ocaml *ocaml, struct mutators **mutators)
{
    CLEANUP(mutators) struct mutators *read = g_new0(struct mutators, 1);
    read->ocaml = ocaml;
    read->domains = g_ptr_array_new_with_free_func(g_free);
    read->threads = g_array_new(false, false, sizeof(struct ocaml_thread));
    TRY(ocaml_find_code(ocaml));
    if (ocaml->is_native)
        TRY(descriptor_table_find(ocaml, &ocaml->descriptors));
    add_threads(read);
    TRY(find_domains(read));
    find_stack_contexts(read);
    for (size_t i = 0; read->phase && read->domains->len == 1 && i < read->threads->len; i++) {
        const struct ocaml_thread *thread = thread_at(read, i);
        if (!read->lacks_domains && is_about_to_move_blocks(ocaml, thread))
            read->phase = thread->is_in_cycle ? IN_MAJOR : NOT_COLLECTING;
    }
    *mutators = g_steal_pointer(&read);
    return NULL;
}

void mutators_destroy(struct mutators *mutators)
{
    g_ptr_array_unref(mutators->domains);
    for (size_t i = 0; i < mutators->threads->len; i++)
        g_array_unref(thread_at(mutators, i)->native_frames);
    g_array_unref(mutators->threads);
    g_free(mutators);
}

bool is_outside_safe_point(const struct ocaml_thread *thread)
{
    return thread->context.running_frame ||
           (!thread->is_in_system_call && !thread->phase && !thread->is_participant);
}

bool may_be_allocating(const struct mutators *mutators)
{
    for (size_t i = 0; i < mutators->threads->len; i++) {
        if (thread_at(mutators, i)->has_stack && is_outside_safe_point(thread_at(mutators, i)))
            return true;
    }
    return mutators->phase != NOT_COLLECTING;
}
