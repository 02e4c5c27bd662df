/* Adds the VM's roots: global variables, threads, and the objects that C code has registered. */
#include "core_reader/base/cycle_guard.h"
#include "core_reader/native/names.h"
#include "core_reader/ruby/conventions.h"
#include "core_reader/ruby/frames.h"
#include "core_reader/ruby/graph.h"
#include "core_reader/ruby/names.h"
#include "core_reader/ruby/tables.h"
#include "core_reader/ruby/threads.h"

enum { MAX_LIST_LENGTH = 1 << 20, LIST_NEXT = 8, VM_HEAD_SIZE = 1400 };

#define KIND_RUNTIME "runtime"

static bool is_object(const struct graph *graph, uint64_t word)
{
    return heap_find(graph->heap, word) != NO_OBJECT;
}

/* A global's `data` is its value or, for a global that C defines, the address of its value. */
static void visit_global(void *context, uint64_t serial, uint64_t entry)
{
    enum { VARIABLE_DATA = 8 };
    struct graph *graph = context;
    struct vm *vm = graph->vm;
    uint64_t data = vm_word(vm, vm_word(vm, entry) + VARIABLE_DATA);
    uint64_t value = is_object(graph, data) ? data : vm_peek_word(vm, data);
    link_root(graph, (struct holder){"global", serial_name(vm, serial) ?: "$?"}, value);
}

static address find_main_object(struct vm *vm, address context)
{
    g_autoptr(GArray) frames = context_frames(vm, context);
    for (size_t i = frames->len; i-- > 0;) {
        struct object self = object_at(vm, g_array_index(frames, struct control_frame, i).self);
        if (type_of(&self) == T_OBJECT)
            return g_str_equal(type_name_of(vm, &self), "Object") ? self.at : 0;
    }
    return 0;
}

static void add_thread(struct graph *graph, const struct ruby_thread *thread)
{
    struct vm *vm = graph->vm;
    g_hash_table_add(graph->root_contexts, GSIZE_TO_POINTER(thread->context));
    graph_never_scan(graph, thread->at);
    graph_never_scan(graph, thread->ractor);
    graph_never_scan(graph, thread->context);
    graph_never_scan(graph, thread->context - FIBER_CONTEXT);
    struct holder holder = {"thread", "Thread.current",
                            .thread = thread->native ? thread->native->id : 0, .is_exact = true};
    graph->holder = &holder;
    link_word(graph, vm_word(vm, thread->at + THREAD_SELF), NULL);
    context_add(graph, thread->context, thread->native);
    graph->holder = NULL;
    link_root(graph, (struct holder){KIND_RUNTIME, "Ractors"}, vm_word(vm, thread->ractor));
}

static void add_threads(struct graph *graph)
{
    g_autoptr(GArray) threads = threads_list(graph->vm);
    graph_warn_on_failure(graph, "some threads are missing");
    for (size_t i = 0; i < threads->len; i++) {
        const struct ruby_thread *thread = &g_array_index(threads, struct ruby_thread, i);
        if (i == 0)
            graph->main_object = find_main_object(graph->vm, thread->context);
        add_thread(graph, thread);
        graph_warn_on_failure(graph, "some frames are missing");
    }
}

/* Recognises the list of rb_gc_register_address, which has some of libruby's own variables. */
static bool is_list_of_addresses(struct vm *vm, address node)
{
    enum { LEAST_OWN = 2 };
    size_t own = 0;
    struct cycle_guard guard = {0}; /* among the candidates are the VM's circular lists */
    for (size_t i = 0; node && i < MAX_LIST_LENGTH; i++) {
        address variable = vm_peek_word(vm, node);
        address next = vm_peek_word(vm, node + LIST_NEXT);
        if (!target_mapping_at(vm->target, variable) || variable == next ||
            !succeeded(guard_step(&guard, node)))
            return false;
        own += range_holds(vm->data.range, variable);
        node = next;
    }
    return !node && own >= LEAST_OWN;
}

static bool add_c_globals(struct graph *graph, struct range words)
{
    struct vm *vm = graph->vm;
    address at = words.start;
    while (at < words.end && !is_list_of_addresses(vm, vm_peek_word(vm, at)))
        at += WORD;
    for (address node = at < words.end ? vm_word(vm, at) : 0; node;
         node = vm_word(vm, node + LIST_NEXT)) {
        address variable = vm_word(vm, node);
        struct symbol symbol;
        /* The names of Ruby's own variables are not worth a download. */
        bool is_named = range_holds(vm->data.range, variable)
                            ? target_symbol_at(vm->target, variable, &symbol)
                            : native_symbol_at(vm->target, variable, &symbol);
        g_autofree char *name =
            is_named ? g_strdup(symbol.name) : target_describe_address(vm->target, variable);
        graph->holder = &(struct holder){"C global", name, .is_exact = true};
        link_word(graph, vm_peek_word(vm, variable), NULL);
        graph->holder = NULL;
    }
    return at < words.end;
}

/* Depending on the series, the list is in the object space or in the VM. */
static void add_registered_addresses(struct graph *graph)
{
    enum { AFTER_COUNT = 128 };
    struct vm *vm = graph->vm;
    address count = space_address(vm, vm->layout->space.count);
    if (!add_c_globals(graph, (struct range){count, count + AFTER_COUNT}) &&
        !add_c_globals(graph, (struct range){vm->at, vm->at + VM_HEAD_SIZE}))
        vm_fail(vm, error_new("their list cannot be found."));
    graph_warn_on_failure(graph, "the variables that C code has registered are missing");
}

/* A table that maps objects to themselves is a weak index, and keeps nothing alive. */
static void visit_guessed_value(void *graph, uint64_t key, uint64_t value)
{
    if (key != value)
        link_guess(graph, value, NULL);
}

/* A Ruby::Box has the state of `require`. It is recognised by its main object and load path. */
static bool is_box(struct vm *vm, address at)
{
    enum { MAIN_OBJECT = 16, LOAD_PATH = 24 };
    struct object main_object = object_at(vm, vm_peek_word(vm, at + MAIN_OBJECT));
    struct object load_path = object_at(vm, vm_peek_word(vm, at + LOAD_PATH));
    return vm->layout->has_boxes && type_of(&main_object) == T_OBJECT &&
           type_of(&load_path) == T_ARRAY;
}

static void visit_vm_word(void *context, uint64_t index, uint64_t word)
{
    enum { BOX_WORDS = 16 };
    struct graph *graph = context;
    struct vm *vm = graph->vm;
    struct st_table table;
    struct id_table id_table;
    if (is_object(graph, word) || index * WORD >= VM_HEAD_SIZE)
        link_word(graph, word, NULL);
    else if (st_table_peek(vm, word, &table))
        st_table_visit(vm, &table, visit_guessed_value, graph);
    else if (is_box(vm, word))
        link_words(graph, word, BOX_WORDS, NULL);
    else if (malloc_block_size(vm, word) == sizeof id_table && id_table_peek(vm, word, &id_table))
        id_table_visit(vm, &id_table, visit_guessed_value, graph);
}

/* The VM's references end with its cache of calls, which patch releases move by adding fields. The
 * cache holds only NULL and objects, and the field after it is the size of a stack. */
static size_t count_vm_words(struct vm *vm)
{
    enum { MAX_MOVE = 32 };
    size_t expected = vm->layout->vm_scan_size / WORD;
    for (size_t count = expected - MAX_MOVE; count <= expected + MAX_MOVE; count++) {
        uint64_t word = vm_peek_word(vm, vm->at + count * WORD);
        if (word && word % SMALLEST_PAGE == 0 && !target_mapping_at(vm->target, word))
            return count;
    }
    return expected;
}

/* Recognises the list of at_exit blocks: each node has a C function and a Proc. */
static void add_exit_blocks(struct graph *graph, address node)
{
    enum { BLOCK = 8, NEXT = 16 };
    struct vm *vm = graph->vm;
    for (size_t i = 0; node && i < MAX_LIST_LENGTH; i++, node = vm_peek_word(vm, node + NEXT)) {
        const struct mapping *code = target_mapping_at(vm->target, vm_peek_word(vm, node));
        struct object block = object_at(vm, vm_peek_word(vm, node + BLOCK));
        if (!code || !code->path || !is_object(graph, block.at) || type_of(&block) != T_DATA ||
            !g_str_equal(data_type_name(vm, data_unwrap(vm, &block).type), "proc"))
            return;
        link_word(graph, block.at, NULL);
    }
}

/* The VM also registers the table like any other object of its own. So each chunk of the table is
 * added as a variable, which is charged to this holder however many roots lead to it. */
static void add_symbol_table(struct graph *graph)
{
    struct heap *heap = graph->heap;
    struct holder holder = {KIND_RUNTIME, RUBY_SYMBOL_TABLE, .is_exact = true};
    address table = vm_static(graph->vm, STATIC_SYMBOLS);
    link_root(graph, holder, table);
    struct variable chunk = {heap_add_holder(heap, holder), heap_find(heap, table)};
    for (size_t i = 0; i < heap->count && chunk.owner != NO_OBJECT && !graph->error; i++) {
        chunk.object = heap_find(heap, array_element(graph->vm, table, i));
        if (chunk.object == NO_OBJECT)
            break;
        graph->error = heap_add_variable(heap, chunk);
    }
}

static void add_runtime_roots(struct graph *graph)
{
    struct vm *vm = graph->vm;
    struct holder holder = {KIND_RUNTIME, "finalizers", .is_exact = true};
    graph->holder = &holder;
    st_table_each(vm, space_word_before_count(vm, BEFORE_COUNT_FINALIZERS), link_table_value,
                  graph);
    holder.name = "the VM";
    vm_each_word(vm, vm->at, count_vm_words(vm), visit_vm_word, graph);

    const GArray *pointers = vm_static_pointers(vm);
    holder.name = "the runtime's variables";
    for (size_t i = 0; i < pointers->len; i++)
        link_guess(graph, g_array_index(pointers, struct static_pointer, i).to, NULL);
    holder.name = "at_exit blocks";
    for (size_t i = 0; i < pointers->len; i++)
        add_exit_blocks(graph, g_array_index(pointers, struct static_pointer, i).to);
    graph->holder = NULL;
}

void vm_roots_add(struct graph *graph)
{
    struct vm *vm = graph->vm;
    graph_never_scan(graph, vm->at);
    graph_never_scan(graph, vm->space);
    id_table_each(vm, vm_static(vm, STATIC_GLOBALS), visit_global, graph);
    graph_warn_on_failure(graph, "some global variables are missing");
    add_threads(graph);
    add_registered_addresses(graph);
    add_symbol_table(graph);
    add_runtime_roots(graph);
    graph_warn_on_failure(graph, "some of the runtime's roots are missing");
}
