/* Adds the references of T_DATA objects, which wrap C structs. Only a type's mark function knows
 * its references, so the main built-in types are decoded and the others scanned conservatively. */
#include "core_reader/ruby/frames.h"
#include "core_reader/ruby/graph.h"
#include "core_reader/ruby/tables.h"

/* Says where a block was written, which is usually the line at fault if blocks pile up. */
static const char *label_of_scope(struct graph *graph, uint64_t iseq)
{
    address body = graph->heap->keeps_labels ? iseq_body(graph->vm, iseq) : 0;
    const char *path = body ? code_path(graph->vm, body) : NULL;
    if (!path)
        return "(scope)";
    g_autofree char *file = g_path_get_basename(path);
    return intern_printf("(block at %s:%d)", file, code_first_line(graph->vm, body));
}

static void add_block_or_binding(struct graph *graph, address block, bool is_binding)
{
    enum { SELF = 0, ENV = 8, CODE = 16, TYPE = 24, FIRST_TYPE_WITHOUT_CODE = 2 };
    struct vm *vm = graph->vm;
    bool has_code = vm_int(vm, block + TYPE) < FIRST_TYPE_WITHOUT_CODE;
    link_word(graph, vm_word(vm, block + SELF), has_code ? "self" : "(block)");
    if (!has_code)
        return;
    address env = vm_word(vm, block + ENV);
    uint64_t code = vm_word(vm, block + CODE);
    link_word(graph, code, "(code)");
    link_word(graph, env ? vm_word(vm, env + ENV_OBJECT) : 0,
              is_binding ? "(scope)" : label_of_scope(graph, code));
}

static void add_block(struct graph *graph, address block)
{
    add_block_or_binding(graph, block, false);
}

static void add_binding(struct graph *graph, address binding)
{
    enum { PATH = 32 };
    add_block_or_binding(graph, binding, true);
    link_word(graph, vm_word(graph->vm, binding + PATH), "(path)");
}

static void visit_linked_fiber(void *context, uint64_t index G_GNUC_UNUSED, uint64_t word)
{
    struct graph *graph = context;
    if (word && vm_peek_word(graph->vm, word + FIBER_CONTEXT + CONTEXT_FIBER) == word)
        link_word(graph, vm_word(graph->vm, word + FIBER_SELF), "(fiber)");
}

/* A context that a live thread runs has already been added as a root. */
static bool is_root(const struct graph *graph, address context)
{
    return g_hash_table_contains(graph->root_contexts, GSIZE_TO_POINTER(context));
}

static void add_fiber(struct graph *graph, address fiber)
{
    enum { VALUE = 24, LINKS = 2 };
    struct vm *vm = graph->vm;
    address context = fiber + FIBER_CONTEXT;
    if (vm_word(vm, context + CONTEXT_FIBER) != fiber) {
        vm_fail(vm, error_new("the fiber at %#" PRIx64 " is broken.", fiber));
        return;
    }
    address block =
        fiber + vm->layout->thread.fiber_block + target_arch(vm->target)->growth.jump_buffer;
    link_word(graph, vm_word(vm, fiber + VALUE), "(passed value)");
    link_word(graph, vm_word(vm, block), "(block)");
    vm_each_word(vm, block + WORD, LINKS, visit_linked_fiber, graph);
    link_word(graph, vm_peek_word(vm, vm_word(vm, context + CONTEXT_THREAD) + THREAD_SELF),
              "(thread)");
    if (!is_root(graph, context))
        context_add(graph, context, NULL);
}

static void add_thread(struct graph *graph, address thread)
{
    struct vm *vm = graph->vm;
    const struct thread_layout *layout = &vm->layout->thread;
    size_t words = (layout->scan_size + target_arch(vm->target)->growth.mutex) / WORD;
    link_words(graph, thread, words, "(field)");
    vm_each_word(vm, thread, words, visit_linked_fiber, graph);
    address context = vm_word(vm, thread + layout->context);
    address fiber = context ? vm_word(vm, context + CONTEXT_FIBER) : 0;
    address fiber_object = fiber ? vm_word(vm, fiber + FIBER_SELF) : 0;
    link_word(graph, fiber_object, "(fiber)");
    if (context && !fiber_object && !is_root(graph, context))
        context_add(graph, context, NULL);
}

static void add_pinned_list(struct graph *graph, address list)
{
    enum { NEXT = 0, COUNT = 8, OBJECTS = 16 };
    struct vm *vm = graph->vm;
    link_word(graph, vm_word(vm, list + NEXT), "(next)");
    link_words(graph, vm_word(vm, list + OBJECTS), vm_word(vm, list + COUNT), "(registered)");
}

static void add_set(struct graph *graph, address set)
{
    set_table_each(graph->vm, set, link_element, graph);
}

static void add_weak_key_map(struct graph *graph, address map)
{
    st_table_each(graph->vm, vm_word(graph->vm, map), link_table_value, graph);
}

/* From 4.0 a queue of messages is a circular list, whose nodes lie at the end of their structs. */
static void visit_message_queue(void *context, uint64_t key G_GNUC_UNUSED, uint64_t head)
{
    enum { PREVIOUS = 8, KIND = -40, MESSAGE = -16, MAX_KIND = 8 };
    struct graph *graph = context;
    struct vm *vm = graph->vm;
    /* Each node must point back to the previous one, so a broken list cannot loop. */
    for (address last = head, node = vm_peek_word(vm, head);
         node && node != head && vm_peek_word(vm, node + PREVIOUS) == last;
         last = node, node = vm_peek_word(vm, node)) {
        uint32_t kind = (uint32_t)vm_peek_word(vm, node + KIND);
        if (kind == 0 || kind > MAX_KIND)
            return;
        link_word(graph, vm_peek_word(vm, node + MESSAGE), "(message)");
    }
}

/* A Ractor has one queue for what arrives, and a table with one for each port. */
static void visit_ractor_word(void *context, uint64_t index G_GNUC_UNUSED, uint64_t word)
{
    struct graph *graph = context;
    struct st_table ports;
    if (st_table_peek(graph->vm, word, &ports))
        st_table_visit(graph->vm, &ports, visit_message_queue, graph);
    else
        visit_message_queue(graph, 0, word);
}

static void add_ractor(struct graph *graph, address ractor)
{
    enum { VALUE_WORDS = 58, ASSUMED_SIZE = 768 };
    struct vm *vm = graph->vm;
    link_words(graph, ractor, VALUE_WORDS, "(field)");
    if (vm->layout->thread.has_ports)
        vm_each_word(vm, ractor, VALUE_WORDS, visit_ractor_word, graph);
    guess_in_struct(graph, ractor, graph->has_glibc_malloc ? 0 : ASSUMED_SIZE);
}

/* The tracer's table has the address of every traced object, and keeps none of them alive. */
static void add_allocation_tracer(struct graph *graph, address tracer)
{
    enum { TRACE_POINTS = 8, TRACE_POINT_COUNT = 2 };
    link_words(graph, tracer + TRACE_POINTS, TRACE_POINT_COUNT, "(field)");
    graph->allocation_tracer = tracer;
}

static void add_nothing(struct graph *graph G_GNUC_UNUSED, address at G_GNUC_UNUSED)
{
}

static const struct data_decoder {
    const char *name;
    void (*add)(struct graph *graph, address at);
    unsigned value_words; /* leading words that are references; the rest are guesses */
} DECODERS[] = {
    {"proc", add_block},
    {"binding", add_binding},
    {"fiber", add_fiber},
    {"VM/thread", add_thread},
    {"VM/pin_array_list", add_pinned_list},
    {"VM/cc_table", call_caches_add},
    {"ractor", add_ractor},
    {"set", add_set},
    {"weakkeymap", add_weak_key_map},
    {"ObjectTracing/allocation_info_tracer", add_allocation_tracer},
    /* These are roots, or hold nothing of the program's. */
    {"VM", add_nothing},
    {"VM/concurrent_set", add_nothing},
    {"VM/_id2ref_table", add_nothing},
    {"weakmap", add_nothing},
    {"mutex", add_nothing},
    {"method", .value_words = 4},
    {"enumerator", .value_words = 10},
    {"generator", .value_words = 2},
    {"producer", .value_words = 2},
    {"yielder", .value_words = 1},
    {"queue", .value_words = 4},
    {"sized_queue", .value_words = 4},
    {"Thread::Queue", .value_words = 4},
    {"Thread::SizedQueue", .value_words = 4},
    {"monitor", .value_words = 3},
    {"time", .value_words = 5},
    {"strio", .value_words = 1},
    {NULL},
};

static const struct data_decoder *decoder_of(struct graph *graph, address type)
{
    const struct data_decoder *decoder =
        g_hash_table_lookup(graph->decoders, GSIZE_TO_POINTER(type));
    if (decoder)
        return decoder;
    const char *name = data_type_name(graph->vm, type);
    for (decoder = DECODERS; decoder->name && !g_str_equal(decoder->name, name);)
        decoder++;
    g_hash_table_insert(graph->decoders, GSIZE_TO_POINTER(type), (void *)decoder);
    return decoder;
}

/* From 3.3 a type may list the offsets of its values in place of a mark function. */
static bool add_declared(struct graph *graph, const struct wrapped *wrapped)
{
    enum { TYPE_FLAGS = 64, IS_DECLARED = 0x4000, MAX_OFFSETS = 1024 };
    struct vm *vm = graph->vm;
    if (!wrapped->type || !(vm_word(vm, wrapped->type + TYPE_FLAGS) & IS_DECLARED))
        return false;
    for (size_t i = 0; i < MAX_OFFSETS && !vm->failure; i++) {
        uint64_t offset = vm_word(vm, wrapped->mark_function + i * WORD);
        if (offset == UINT64_MAX)
            break;
        link_word(graph, vm_word(vm, wrapped->at + offset), "(field)");
    }
    return true;
}

void data_add_refs(struct graph *graph, const struct object *data)
{
    struct wrapped wrapped = data_unwrap(graph->vm, data);
    if (!wrapped.at || !wrapped.mark_function)
        return;
    const struct data_decoder *decoder = decoder_of(graph, wrapped.type);
    if (decoder->add) {
        decoder->add(graph, wrapped.at);
    } else if (heap_find(graph->heap, wrapped.at) != NO_OBJECT) {
        link_word(graph, wrapped.at, "(wrapped)");
    } else if (!add_declared(graph, &wrapped)) {
        link_words(graph, wrapped.at, decoder->value_words, "(field)");
        guess_in_struct(graph, wrapped.at, wrapped.is_embedded ? data->size - DATA_POINTER : 0);
    }
}
