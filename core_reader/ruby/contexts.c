/* Adds the references from VM frames, local variables and fiber-local variables. They are roots in
 * a running thread, and ordinary references with named holders in a suspended fiber or a
 * closure. */
#include "core_reader/ruby/frames.h"
#include "core_reader/ruby/graph.h"
#include "core_reader/ruby/names.h"
#include "core_reader/ruby/tables.h"

struct local_variable {
    uint32_t holder, label;
};

/* Returns text such as "rows in Orders#parse", which the caller frees. `name` may be NULL. */
static char *describe(struct vm *vm, const char *name, address body, address env)
{
    return g_strdup_printf("%s%s%s", name ?: "", name ? " in " : "", code_label(vm, body, env));
}

/* Returns the text followed by " (orders.rb:12)". The caller frees the result. */
static char *with_location(struct vm *vm, const char *text, address body, int line)
{
    const char *path = body ? code_path(vm, body) : NULL;
    if (!path)
        return g_strdup(text);
    const char *slash = strrchr(path, '/');
    const char *file = slash ? slash + 1 : path;
    return line > 0 ? g_strdup_printf("%s (%s:%d)", text, file, line)
                    : g_strdup_printf("%s (%s)", text, file);
}

void add_local(struct graph *graph, const struct local_scope *scope, uint64_t index, uint64_t word)
{
    struct vm *vm = graph->vm;
    address body = scope->body;
    if (heap_find(graph->heap, word) == NO_OBJECT)
        return;
    address names = vm_word(vm, body + vm->layout->code.local_names);
    void *key = GSIZE_TO_POINTER(names + index * WORD + scope->is_in_fiber);
    struct local_variable *variable = g_hash_table_lookup(graph->variables, key);
    if (!variable) {
        const char *name = local_name(vm, body, index) ?: "(unnamed)";
        g_autofree char *text = describe(vm, name, body, scope->env);
        g_autofree char *located = with_location(vm, text, body, code_first_line(vm, body));
        struct holder holder = {scope->is_in_fiber ? "fiber" : "closure", located, text,
                                .is_exact = true};
        variable = g_new(struct local_variable, 1);
        variable->holder = heap_add_holder(graph->heap, holder);
        variable->label = graph_label(graph, scope->is_in_fiber ? intern_text(text) : name);
        g_hash_table_insert(graph->variables, key, variable);
    }
    link_variable(graph, variable->holder, word, variable->label);
}

struct frame_scan {
    struct graph *graph;
    const struct control_frame *frame;
    address body;
    address start; /* of the frame's part of the stack */
    struct range locals;
    bool has_escaped; /* the locals have moved to the heap */
};

/* `name` is the name of the variable that has the word, or NULL. */
static void add_to_frame(const struct frame_scan *scan, const char *name, uint64_t word)
{
    struct graph *graph = scan->graph;
    const struct holder *thread = graph->holder;
    if (!thread || heap_find(graph->heap, word) == NO_OBJECT) {
        link_word(graph, word, "(stack)");
        return;
    }
    struct vm *vm = graph->vm;
    int line = scan->body ? code_line(vm, scan->body, scan->frame->pc) : 0;
    g_autofree char *text = describe(vm, name, scan->body, scan->frame->env);
    g_autofree char *located = with_location(vm, text, scan->body, line);
    graph->holder = &(struct holder){HOLDER_STACK, located, text, thread->thread, true};
    link_word(graph, word, NULL);
    graph->holder = thread;
}

/* When locals escape, their old values stay on the stack. A copy matters only if it is stale. */
static bool is_copy_of_local(const struct frame_scan *scan, uint64_t word)
{
    for (address at = scan->locals.start; scan->has_escaped && at < scan->locals.end; at += WORD) {
        if (vm_word(scan->graph->vm, at) == word || scan->graph->vm->failure)
            return true;
    }
    return false;
}

static void visit_stack_word(void *context, uint64_t index, uint64_t word)
{
    const struct frame_scan *scan = context;
    struct graph *graph = scan->graph;
    address at = scan->start + index * WORD;
    uint64_t local = (at - scan->locals.start) / WORD;
    if (heap_find(graph->heap, word) == NO_OBJECT || is_copy_of_local(scan, word))
        return;
    if (!range_holds(scan->locals, at))
        add_to_frame(scan, NULL, word);
    else if (graph->holder)
        add_to_frame(scan, local_name(graph->vm, scan->body, local), word);
    else
        add_local(graph, &(struct local_scope){scan->body, scan->frame->env, true}, local, word);
}

/* The object of an environment that has moved to the heap, or 0. */
static address env_object(struct vm *vm, address env)
{
    return env && vm_word(vm, env + ENV_FLAGS) & ENV_HAS_ESCAPED ? vm_word(vm, env + ENV_OBJECT)
                                                                 : 0;
}

/* Returns where the next frame's part of the stack starts. */
static address add_frame(struct graph *graph, const struct control_frame *frame, address start)
{
    struct vm *vm = graph->vm;
    struct frame_scan scan = {graph, frame, iseq_body(vm, frame->iseq), start};
    address end = MAX(frame->sp, start);
    address env = env_object(vm, frame->env);
    scan.has_escaped = env;
    scan.locals.end = frame->env + ENV_METHOD;
    scan.locals.start = scan.locals.end - (address)local_count(vm, scan.body) * WORD;
    if (!env)
        end = MAX(end, frame->env); /* compiled code may not have stored sp yet */
    vm_each_word(vm, start, (end - start) / WORD, visit_stack_word, &scan);
    add_to_frame(&scan, NULL, frame->self);
    add_to_frame(&scan, NULL, frame->iseq);
    add_to_frame(&scan, NULL, frame->block);
    add_to_frame(&scan, NULL, env);
    if (!env)
        add_to_frame(&scan, NULL, env_object(vm, outer_env(vm, frame->env)));
    return end;
}

static void add_frames(struct graph *graph, address context)
{
    struct vm *vm = graph->vm;
    g_autoptr(GArray) frames = context_frames(vm, context);
    address start = vm_word(vm, context + CONTEXT_STACK);
    address limit = vm_word(vm, context + CONTEXT_FRAME);
    for (size_t i = frames->len; i-- > 0 && !vm->failure;) {
        const struct control_frame *frame = &g_array_index(frames, struct control_frame, i);
        if (frame->sp > limit || (frame->env > limit && !env_object(vm, frame->env)))
            vm_fail(vm, error_new("a frame of the stack at %#" PRIx64 " is broken.", start));
        else
            start = add_frame(graph, frame, start);
    }
}

/* The caller frees the result. */
static char *fiber_local_name(struct graph *graph, uint64_t serial)
{
    const char *key = quoted_unless_in_code(graph, serial_name(graph->vm, serial));
    return g_strdup_printf("Thread.current[:%s]", key ?: "?");
}

/* A finished thread's locals are no holders: the leak is in whatever keeps the thread. */
static void visit_finished_local(void *context, uint64_t serial, uint64_t value)
{
    g_autofree char *name = fiber_local_name(context, serial);
    link_word(context, value, intern_text(name));
}

static void visit_fiber_local(void *context, uint64_t serial, uint64_t value)
{
    struct graph *graph = context;
    g_autofree char *name = fiber_local_name(graph, serial);
    struct holder holder = {"thread local", name, holder_without_data(name), .is_exact = true};
    if (graph->holder) {
        holder.thread = graph->holder->thread;
        link_root(graph, holder, value);
    } else {
        link_variable(graph, heap_add_holder(graph->heap, holder), value,
                      graph_label(graph, intern_text(name)));
    }
}

void context_add(struct graph *graph, address context, const struct thread *native)
{
    struct vm *vm = graph->vm;
    const struct thread_layout *layout = &vm->layout->thread;
    /* A context that has ended has freed both its VM stack and its C stack. */
    bool has_ended = !vm_word(vm, context + CONTEXT_STACK);
    id_table_each(vm, vm_word(vm, context + layout->locals),
                  has_ended ? visit_finished_local : visit_fiber_local, graph);
    link_words(graph, context + layout->locals, (layout->values_end - layout->locals) / WORD,
               "(field)");
    if (!has_ended) {
        add_frames(graph, context);
        guess_in_c_stack(graph, context, native);
    }
}
