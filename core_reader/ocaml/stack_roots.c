/* Adds the values on OCaml stacks: as roots for a thread, and as references for a continuation.
 * Values in a frame of the standard library count for the "site": the nearest caller outside it.
 * A site in another library, such as Lwt, is named after the user's frame that called it. */
#include "core_reader/ocaml/graph.h"
#include "core_reader/ocaml/namer.h"
#include "core_reader/ocaml/stack_walk.h"
#include "core_reader/ocaml/systhreads.h"

/* caml__roots_block, which CAMLparam and CAMLlocal fill. */
struct local_roots {
    address next;
    uint64_t table_count, item_count;
    address tables[5];
};

enum {
    MAX_LOCAL_ROOTS = 1 << 28,
    MAX_GUESSED_FRAME = 1 << 20,
    /* An interpreter that is stopped inside an instruction may be filling this many slots. */
    UNFINISHED_SIZE = 8 * WORD,
};

struct site {
    const char *function, *name;
    bool is_library; /* the standard one */
    enum code_origin origin;
};

struct slot {
    const struct site *site;
    address at;
};

struct scan {
    struct graph *graph;
    pid_t thread; /* 0 for a continuation */
    struct range unfinished;
    const struct site *innermost, *current, *first_site;
    GArray *waiting; /* of address: slots in library frames, until their site is known */
    GArray
        *of_libraries; /* of struct slot: those of other libraries, until their caller is known */
};

static const struct site no_site = {"(no OCaml frame)", "(no OCaml frame)"};

static const struct site *site_of(struct graph *graph, uint64_t word)
{
    struct site *site = g_hash_table_lookup(graph->sites, GSIZE_TO_POINTER(word));
    if (site)
        return site;
    g_autoptr(GArray) frames = frames_create();
    error_ignore(namer_add_frame(graph->ocaml->namer, word, frames)); /* gives a fallback name */
    struct frame frame = {.function = no_site.function, .is_library = true};
    for (size_t i = 0; i < frames->len && frame.is_library; i++)
        frame = g_array_index(frames, struct frame, i);
    g_autofree char *name = frame.file && frame.line ? g_strdup_printf("%s (%s:%d)", frame.function,
                                                                       frame.file, frame.line)
                                                     : NULL;
    site = g_memdup2(&(struct site){frame.function, intern_text(name) ?: frame.function,
                                    frame.is_library, heap_origin_of(graph->heap, frame.function)},
                     sizeof *site);
    g_hash_table_insert(graph->sites, GSIZE_TO_POINTER(word), site);
    return site;
}

static struct holder holder_at(const struct scan *scan, const struct site *site, bool is_exact)
{
    return (struct holder){HOLDER_STACK, site->name, site->function, scan->thread, is_exact};
}

static struct error *add_slot(const struct scan *scan, const struct site *site, address slot)
{
    struct graph *graph = scan->graph;
    struct holder holder = holder_at(scan, site, !range_holds(scan->unfinished, slot));
    /* The interpreter's stack also has code pointers, which would be reported as dangling. */
    if (scan->thread && graph->ocaml->is_native)
        return graph_add_root_at(graph, &holder, slot);
    uint64_t value = 0;
    TRY(target_read_word(graph->target, slot, &value));
    if (scan->thread)
        return graph_add_root(graph, &holder, value);
    object_id object = pointer_resolve(graph, value, NULL);
    return object == NO_OBJECT
               ? NULL
               : heap_add_ref(graph->heap, object, heap_label(graph->heap, site->name));
}

static struct error *take_slot(const struct scan *scan, const struct site *site, address slot)
{
    if (!scan->thread || site->is_library || site->origin != ORIGIN_LIBRARY)
        return add_slot(scan, site, slot);
    g_array_append_val(scan->of_libraries, ((struct slot){site, slot}));
    return NULL;
}

/* `caller` is NULL if no frame of the user's is left on the stack. */
static struct error *add_slots_of_libraries(struct scan *scan, const struct site *caller)
{
    for (size_t i = 0; i < scan->of_libraries->len; i++) {
        struct slot slot = g_array_index(scan->of_libraries, struct slot, i);
        struct site site = *slot.site;
        g_autofree char *name =
            caller ? g_strdup_printf("%s calling %s", caller->name, site.function) : NULL;
        site.name = name ?: site.name;
        TRY(add_slot(scan, &site, slot.at));
    }
    g_array_set_size(scan->of_libraries, 0);
    return NULL;
}

static struct error *add_waiting(struct scan *scan, const struct site *site)
{
    for (size_t i = 0; i < scan->waiting->len; i++)
        TRY(take_slot(scan, site, g_array_index(scan->waiting, address, i)));
    g_array_set_size(scan->waiting, 0);
    return NULL;
}

static struct error *visit_frame(void *context, uint64_t word)
{
    struct scan *scan = context;
    const struct site *site = site_of(scan->graph, word);
    scan->innermost = scan->innermost ?: site;
    scan->current = site->is_library ? NULL : site;
    scan->first_site = scan->first_site ?: scan->current;
    if (scan->current && site->origin == ORIGIN_USER)
        TRY(add_slots_of_libraries(scan, site));
    return scan->current ? add_waiting(scan, site) : NULL;
}

static struct error *visit_slot(void *context, address slot)
{
    struct scan *scan = context;
    if (scan->current)
        return take_slot(scan, scan->current, slot);
    g_array_append_val(scan->waiting, slot);
    return NULL;
}

static struct error *scan_stack(struct scan *scan, const struct stack_context *context)
{
    g_autoptr(GArray) waiting = g_array_new(false, false, sizeof(address));
    g_autoptr(GArray) of_libraries = g_array_new(false, false, sizeof(struct slot));
    scan->waiting = waiting;
    scan->of_libraries = of_libraries;
    if (context->running_frame)
        TRY(visit_frame(scan, context->running_frame));
    struct error *error = stack_walk(scan->graph->ocaml, context,
                                     &(struct stack_visitor){scan, visit_frame, visit_slot});
    scan->first_site = scan->first_site ?: scan->innermost ?: &no_site;
    error_keep_first(&error, add_waiting(scan, scan->first_site));
    error_keep_first(&error, add_slots_of_libraries(scan, NULL));
    scan->waiting = scan->of_libraries = NULL;
    return error;
}

/* The C function whose frame contains a stack address. */
static const char *c_function_at(struct target *target, const struct ocaml_thread *thread,
                                 address at)
{
    const struct native_frame *frames = (const void *)thread->native_frames->data;
    struct symbol symbol;
    for (size_t i = 0; i + 1 < thread->native_frames->len; i++) {
        struct range frame = {frames[i].sp, frames[i + 1].sp};
        if (frame.end - frame.start < MAX_GUESSED_FRAME && range_holds(frame, at) &&
            target_symbol_at(target, frames[i].pc - 1, &symbol))
            return symbol.name;
    }
    return "a C function";
}

static struct error *add_local_roots(struct graph *graph, const struct ocaml_thread *thread)
{
    address at = thread->context.local_roots;
    /* A C function that is running may be filling a block that it has registered. */
    bool is_exact = thread->context.running_frame || !is_outside_safe_point(thread);
    for (struct cycle_guard guard = {0}; at;) {
        struct holder holder = {HOLDER_STACK, c_function_at(graph->target, thread, at),
                                .thread = thread->thread->id, .is_exact = is_exact};
        struct local_roots block;
        TRY(guard_step(&guard, at));
        TRY(target_read(graph->target, at, &block, sizeof block));
        if (block.table_count > G_N_ELEMENTS(block.tables) || block.item_count > MAX_LOCAL_ROOTS)
            return error_new("the roots of a C function at %#" PRIx64 " make no sense.", at);
        for (size_t i = 0; i < block.table_count * block.item_count; i++)
            TRY(graph_add_root_at(
                graph, &holder, block.tables[i / block.item_count] + i % block.item_count * WORD));
        at = block.next;
    }
    return NULL;
}

static struct error *guess_words(struct graph *graph, const struct holder *holder,
                                 struct range words)
{
    for (address at = words.start; at < words.end && words.end - words.start < MAX_GUESSED_FRAME;
         at += WORD)
        TRY(graph_add_root(graph, holder, target_peek_word(graph->target, at)));
    return NULL;
}

/* Between calls there is no frame descriptor, so every register and slot may be a root. */
static struct error *guess_roots(struct graph *graph, const struct holder *holder,
                                 const struct ocaml_thread *thread)
{
    const struct native_frame *frames = (const void *)thread->native_frames->data;
    size_t count = thread->native_frames->len;
    for (size_t i = 0; i < count && i <= thread->c_frame_count; i++) {
        for (size_t number = 0; number < MAX_REGISTERS; number++) {
            if (frames[i].known_registers & 1U << number)
                TRY(graph_add_root(graph, holder, frames[i].registers[number]));
        }
        address sp = frames[i].sp;
        if (i + 1 < count)
            TRY(guess_words(graph, holder,
                            (struct range){sp - (i ? 0 : target_arch(graph->target)->red_zone),
                                           frames[i + 1].sp}));
    }
    return NULL;
}

static struct error *add_thread(struct graph *graph, const struct ocaml_thread *thread)
{
    struct scan scan = {.graph = graph, .thread = thread->thread->id};
    bool is_interpreting = !graph->ocaml->is_native && thread->context.running_frame;
    if (is_interpreting)
        scan.unfinished = (struct range){thread->context.sp - UNFINISHED_SIZE,
                                         thread->context.sp + UNFINISHED_SIZE};
    struct error *error = scan_stack(&scan, &thread->context);
    struct holder holder = holder_at(&scan, scan.first_site ?: &no_site, false);
    error_keep_first(&error, add_local_roots(graph, thread));
    if (is_outside_safe_point(thread))
        error_keep_first(&error, guess_roots(graph, &holder, thread));
    error_keep_first(&error, guess_words(graph, &holder, scan.unfinished));
    return error_context(error, "thread %d", thread->thread->id);
}

/* The circular list also has the threads that have not started yet. */
static struct error *add_systhreads(struct graph *graph, address first, GHashTable *seen)
{
    const struct holder holder = {"runtime", "the Thread module's list", .is_exact = true};
    for (address at = first; at && g_hash_table_add(seen, GSIZE_TO_POINTER(at));) {
        address slots[SYSTHREAD_SLOTS];
        TRY(systhread_slots(graph->ocaml, at, slots, &at));
        for (size_t i = 0; i < SYSTHREAD_SLOTS; i++)
            TRY(graph_add_root_at(graph, &holder, slots[i]));
    }
    return NULL;
}

void stack_roots_add(struct graph *graph)
{
    static const char what[] = "some roots on the stacks are missing";
    const struct mutators *mutators = graph->mutators;
    g_autoptr(GHashTable) systhreads = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) domains = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < mutators->threads->len; i++) {
        const struct ocaml_thread *thread = thread_at(mutators, i);
        if (thread->has_stack) {
            g_hash_table_add(domains, thread->domain);
            graph_warn(graph, what, add_thread(graph, thread));
        }
        graph_warn(graph, what, add_systhreads(graph, thread->systhread, systhreads));
    }
    uint64_t hook = 0;
    if (succeeded(ocaml_global(graph->target, "caml_scan_roots_hook", &hook)) && hook &&
        g_hash_table_size(systhreads) == 0 && systhreads_are_linked(mutators->ocaml))
        graph_warn(graph, what, error_new("the Thread module's threads cannot be found."));
    if (g_hash_table_size(domains) < mutators->domains->len)
        graph_warn(graph, what, error_new("no thread has a domain's stack."));
}

static struct error *measure_fibers(struct target *target, address fiber, uint64_t *size)
{
    for (struct cycle_guard guard = {0}; fiber;) {
        address end = 0;
        TRY(guard_step(&guard, fiber));
        TRY(target_read_word(target, fiber + FIBER_HANDLER, &end));
        *size += end - fiber;
        TRY(target_read_word(target, end + HANDLER_PARENT, &fiber));
    }
    return NULL;
}

struct error *continuation_add_refs(struct graph *graph, object_id object, uint64_t stack)
{
    /* The fiber's address is tagged as an integer, and is null once the continuation is resumed. */
    struct stack_context context = {.fiber = stack & ~(uint64_t)1, .is_suspended = true};
    struct external stacks = {object};
    if (!context.fiber)
        return NULL;
    if (succeeded(scan_stack(&(struct scan){.graph = graph}, &context)) &&
        succeeded(measure_fibers(graph->target, context.fiber, &stacks.size)))
        return graph_add_buffer(graph, stacks, context.fiber);
    return heap_add_fault(graph->heap, (struct fault){.at = heap_address_of(graph->heap, object),
                                                      .object = object,
                                                      .word = stack,
                                                      .problem = "does not point to a valid fiber",
                                                      .hides_objects = true});
}
