#include "core_reader/ocaml/world.h"

#include "core_reader/ocaml/descriptors.h"

/* Enough for the C code inside the innermost OCaml frame, which is all that is needed. */
enum { MAX_NATIVE_FRAMES = 96 };

bool is_ocaml_code(const struct ocaml *ocaml, address pc)
{
    if (range_find(ocaml->code, pc))
        return true;
    struct symbol plugin;
    return ocaml->is_native && target_symbol_at(ocaml->target, pc, &plugin) &&
           g_str_has_prefix(plugin.name, "caml") && g_ascii_isupper(plugin.name[strlen("caml")]);
}

static size_t count_c_frames(const struct ocaml *ocaml, const GArray *frames)
{
    for (size_t i = 0; i < frames->len; i++) {
        address pc = g_array_index(frames, struct native_frame, i).pc;
        if (range_holds(ocaml->glue, pc) || range_holds(ocaml->interpreter, pc) ||
            is_ocaml_code(ocaml, pc))
            return i;
    }
    return frames->len;
}

static void add_threads(struct world *world)
{
    struct target *target = world->ocaml->target;
    const GArray *threads = target_threads(target);
    for (size_t i = 0; i < threads->len; i++) {
        struct ocaml_thread thread = {.thread = &g_array_index(threads, struct thread, i)};
        thread.native_frames = target_native_stack(target, thread.thread, MAX_NATIVE_FRAMES);
        thread.c_frame_count = count_c_frames(world->ocaml, thread.native_frames);
        find_activity(world, &thread);
        world->phase = MAX(world->phase, thread.phase);
        g_array_append_val(world->threads, thread);
    }
}

static void ocaml_thread_clear(void *element)
{
    struct ocaml_thread *thread = element;
    g_array_unref(thread->native_frames);
}

struct error *world_read(struct ocaml *ocaml, struct world **world)
{
    CLEANUP(world) struct world *read = g_new0(struct world, 1);
    read->ocaml = ocaml;
    read->domains = g_ptr_array_new_with_free_func(g_free);
    read->threads = g_array_new(false, false, sizeof(struct ocaml_thread));
    g_array_set_clear_func(read->threads, ocaml_thread_clear);
    TRY(ocaml_find_code(ocaml));
    if (ocaml->is_native)
        TRY(descriptor_table_find(ocaml, &ocaml->descriptors));
    add_threads(read);
    TRY(find_domains(read));
    find_stack_tops(read);
    for (size_t i = 0; read->phase && read->domains->len == 1 && i < read->threads->len; i++) {
        const struct ocaml_thread *thread = &g_array_index(read->threads, struct ocaml_thread, i);
        if (!read->lacks_domains && is_about_to_move_blocks(ocaml, thread))
            read->phase = thread->is_in_cycle ? IN_MAJOR : NOT_COLLECTING;
    }
    *world = g_steal_pointer(&read);
    return NULL;
}

void world_destroy(struct world *world)
{
    g_ptr_array_unref(world->domains);
    g_array_unref(world->threads);
    g_free(world);
}

bool is_between_calls(const struct ocaml_thread *thread)
{
    bool is_in_system_call = thread->thread->registers.system_call >= 0;
    return thread->top.running_frame ||
           (!is_in_system_call && !thread->phase && !thread->has_joined);
}

bool may_be_allocating(const struct world *world)
{
    for (size_t i = 0; i < world->threads->len; i++) {
        const struct ocaml_thread *thread = &g_array_index(world->threads, struct ocaml_thread, i);
        if (thread->has_stack && is_between_calls(thread))
            return true;
    }
    return world->phase != NOT_COLLECTING;
}
