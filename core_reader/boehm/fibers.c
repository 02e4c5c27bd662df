/* Reads the fibers of libgc's host: their stacks, and the roots on them. */
#include "core_reader/base/progress.h"
#include "core_reader/boehm/graph.h"
#include "core_reader/boehm/stacks.h"
#include "core_reader/model/source_files.h"
#include "core_reader/native/frames.h"

#define KIND_FIBER "fiber"

static GArray *list_fibers(const struct gc *gc)
{
    return gc->host ? gc->host->list_fibers(gc->target) : NULL;
}

/* The addresses of a stack's code, as a key that is equal for fibers that wait in one place. */
static GBytes *key_of(const GArray *stack)
{
    address *pcs = g_new(address, stack->len);
    for (size_t i = 0; i < stack->len; i++)
        pcs[i] = g_array_index(stack, struct native_frame, i).pc;
    return g_bytes_new_take(pcs, stack->len * sizeof *pcs);
}

static GHashTable *keyed_by_stack(void)
{
    return g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
}

/* Leaves out the last frame if it is only a word at the end of the stack, and not code. */
static GArray *unwind(struct target *target, const struct fiber *fiber)
{
    GArray *stack = target_native_stack(target, &fiber->context, MAX_NATIVE_FRAMES);
    size_t count = 0;
    for (; count < stack->len; count++) {
        const struct native_frame *frame = &g_array_index(stack, struct native_frame, count);
        if (frame->sp < fiber->stack_pointer || frame->sp > fiber->stack.end ||
            !target_function_around(target, frame->pc, &(struct range){0}))
            break;
    }
    return g_array_set_size(stack, count);
}

static GArray *name_frames(struct target *target, const GArray *stack)
{
    const struct native_frame *frames = (const void *)stack->data;
    GArray *named = frames_create();
    for (size_t i = 0; i < stack->len; i++)
        native_frames_append(target, frames[i].pc, !frames[i].is_interrupted, named);
    return named;
}

void boehm_read_fibers(const struct gc *gc, struct snapshot *snapshot)
{
    g_autoptr(GArray) fibers = list_fibers(gc);
    g_autoptr(GHashTable) groups = keyed_by_stack();
    if (!fibers && gc->host)
        snapshot_warn(snapshot, SNAPSHOT_STACKS,
                      error_new("the suspended fibers are missing, since their list was not found. "
                                "The program may be stripped, or be for another processor."));
    for (size_t i = 0; fibers && i < fibers->len && succeeded(progress_report(NULL, 0, 0)); i++) {
        const struct fiber *fiber = &g_array_index(fibers, struct fiber, i);
        if (!fiber->stack_pointer)
            continue;
        g_autoptr(GArray) stack = unwind(gc->target, fiber);
        g_autoptr(GBytes) key = key_of(stack);
        size_t number = GPOINTER_TO_SIZE(g_hash_table_lookup(groups, key));
        if (!number) {
            struct fiber_group group = {name_frames(gc->target, stack), fiber->object};
            if (stack->len == MAX_NATIVE_FRAMES)
                frames_append_ellipsis(group.frames);
            number = g_array_append_val(snapshot->fibers, group)->len;
            g_hash_table_insert(groups, g_bytes_ref(key), GSIZE_TO_POINTER(number));
        }
        g_array_index(snapshot->fibers, struct fiber_group, number - 1).count++;
    }
}

struct error *fibers_find(struct graph *graph)
{
    graph->fibers = list_fibers(graph->gc);
    if (!graph->fibers)
        return NULL;
    graph->has_hidden_roots = false;
    TRY(SCRATCH_NEW(graph->fiber_bits, graph->heap->count / 64 + 1));
    for (size_t i = 0; i < graph->fibers->len; i++) {
        const struct fiber *fiber = &g_array_index(graph->fibers, struct fiber, i);
        object_id object = heap_find(graph->heap, fiber->object);
        if (object != NO_OBJECT)
            graph->fiber_bits[object / 64] |= UINT64_C(1) << object % 64;
    }
    return NULL;
}

static const struct frame *innermost_of_application(const GArray *frames)
{
    for (size_t i = 0; i < frames->len; i++) {
        const struct frame *frame = &g_array_index(frames, struct frame, i);
        if (frame->file && !frame->is_library && !file_is_dependency(frame->file))
            return frame;
    }
    return NULL;
}

/* All fibers that wait at one line of the application are one holder. */
static uint32_t add_holder(struct graph *graph, const GArray *stack)
{
    g_autoptr(GArray) frames = name_frames(graph->gc->target, stack);
    const struct frame *frame = innermost_of_application(frames);
    bool has_lines = frames->len && g_array_index(frames, struct frame, 0).file;
    struct holder holder = {KIND_FIBER, has_lines ? "fibers in library code" : "suspended fibers",
                            .is_exact = true};
    if (!frame)
        return heap_add_holder(graph->heap, holder);
    g_autofree char *file = g_path_get_basename(frame->file);
    g_autofree char *function =
        g_strconcat(FIBERS_HOLDER_PREFIX, function_display_name(frame->function), NULL);
    g_autofree char *located = g_strdup_printf("%s (%s:%d)", function, file, frame->line);
    holder.name = located;
    holder.lasting_name = function;
    return heap_add_holder(graph->heap, holder);
}

/* `holders` maps a stack's key to its holder plus one. */
static uint32_t holder_of(struct graph *graph, GHashTable *holders, const struct fiber *fiber)
{
    if (!fiber->stack_pointer)
        return heap_add_holder(graph->heap,
                               (struct holder){KIND_FIBER, "running fibers", .is_exact = true});
    g_autoptr(GArray) stack = unwind(graph->gc->target, fiber);
    g_autoptr(GBytes) key = key_of(stack);
    uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(holders, key));
    if (!number) {
        number = add_holder(graph, stack) + 1;
        g_hash_table_insert(holders, g_bytes_ref(key), GUINT_TO_POINTER(number));
    }
    return number - 1;
}

/* libgc scans every word of a suspended stack, so even a stale word is an exact root. */
static struct error *scan_fiber(struct graph *graph, const struct fiber *fiber, uint32_t holder)
{
    enum { WORDS_PER_READ = 512 };
    object_id own = heap_find(graph->heap, fiber->object);
    if (own != NO_OBJECT)
        TRY(heap_add_root(graph->heap, holder, own));
    for (address at = fiber->stack_pointer; at && at + WORD <= fiber->stack.end;) {
        uint64_t words[WORDS_PER_READ];
        size_t count = MIN((fiber->stack.end - at) / WORD, WORDS_PER_READ);
        TRY(target_read(graph->gc->target, at, words, count * WORD));
        for (size_t i = 0; i < count; i++, at += WORD) {
            object_id object = object_held_by(graph, words[i], true);
            if (object != NO_OBJECT && !is_fiber(graph, object))
                TRY(heap_add_root(graph->heap, holder, object));
        }
    }
    return NULL;
}

struct error *fiber_roots_scan(struct graph *graph)
{
    g_autoptr(GHashTable) holders = keyed_by_stack();
    struct error *missing = NULL;
    for (size_t i = 0; graph->fibers && i < graph->fibers->len; i++) {
        const struct fiber *fiber = &g_array_index(graph->fibers, struct fiber, i);
        if (!succeeded(progress_report(NULL, 0, 0)))
            break;
        error_keep_first(&missing, scan_fiber(graph, fiber, holder_of(graph, holders, fiber)));
    }
    snapshot_warn_roots(graph->snapshot, graph->heap, "some stacks of fibers are missing", missing);
    return progress_report(NULL, 0, 0);
}
