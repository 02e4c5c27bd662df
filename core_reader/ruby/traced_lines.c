/* Reads the lines that ObjectSpace.trace_object_allocations has noted. The objspace extension keeps
 * a table from each traced object to a struct allocation_info. A T_DATA object wraps that table, so
 * finding it needs no symbol. */
#include "core_reader/model/redaction.h"
#include "core_reader/ruby/conventions.h"
#include "core_reader/ruby/graph.h"
#include "core_reader/ruby/names.h"
#include "core_reader/ruby/tables.h"

enum { TRACER_RUNS = 0, TRACER_OBJECTS = 24, TRACER_STRINGS = 32, MAX_NAME_SIZE = 4096 };

struct allocation_info {
    int32_t is_living;
    uint64_t flags;
    address class;
    /* The rest describes the code that ran. Both strings are keys of the tracer's second table. */
    address path;
    uint64_t line;
    address class_path;
    uint64_t method; /* a symbol, or nil */
    uint64_t generation;
};

struct tracing {
    struct graph *graph;
    GHashTable *strings; /* an address to its interned text */
    GHashTable *lines; /* the part of an allocation_info from `path` to `method`, to its `stack` */
    uint64_t broken_count;
};

static void visit_string(void *context, uint64_t at, uint64_t uses G_GNUC_UNUSED)
{
    struct tracing *tracing = context;
    g_autofree char *text = NULL;
    if (succeeded(target_read_string(tracing->graph->vm->target, at, MAX_NAME_SIZE, &text)))
        g_hash_table_insert(tracing->strings, GSIZE_TO_POINTER(at), (void *)intern_text(text));
}

static const char *string_at(const struct tracing *tracing, address at)
{
    return g_hash_table_lookup(tracing->strings, GSIZE_TO_POINTER(at));
}

/* Ruby notes the innermost method, which may be in C, with the innermost line of Ruby code. */
static char *function_of(const struct tracing *tracing, const struct allocation_info *info)
{
    struct vm *vm = tracing->graph->vm;
    struct object symbol = object_at(vm, info->method);
    bool is_symbol = is_static_symbol(info->method) || type_of(&symbol) == T_SYMBOL;
    const char *method = is_symbol ? symbol_name(vm, info->method) : NULL;
    const char *class = string_at(tracing, info->class_path);
    if (!method)
        return g_strdup("(no method)");
    if (!is_method_named_in_code(tracing->graph, method))
        method = UNNAMED_METHOD;
    return class ? g_strdup_printf("%s#%s", class, method) : g_strdup(method);
}

static int32_t line_of(struct tracing *tracing, const struct allocation_info *info)
{
    size_t size =
        offsetof(struct allocation_info, generation) - offsetof(struct allocation_info, path);
    g_autoptr(GBytes) key =
        g_bytes_new((const char *)info + offsetof(struct allocation_info, path), size);
    int32_t stack = GPOINTER_TO_INT(g_hash_table_lookup(tracing->lines, key));
    if (stack)
        return stack;
    g_autofree char *function = function_of(tracing, info);
    const char *file = string_at(tracing, info->path);
    stack =
        heap_allocation_line(tracing->graph->heap, (struct frame){function, file, (int)info->line,
                                                                  ruby_file_is_library(file)});
    g_hash_table_insert(tracing->lines, g_steal_pointer(&key), GINT_TO_POINTER(stack));
    return stack;
}

static bool is_plausible(const struct tracing *tracing, const struct allocation_info *info)
{
    return (uint32_t)info->is_living <= 1 && (int64_t)info->line == (int32_t)info->line &&
           (!info->path || string_at(tracing, info->path));
}

static void visit_object(void *context, uint64_t at, uint64_t info_at)
{
    struct tracing *tracing = context;
    struct graph *graph = tracing->graph;
    struct heap *heap = graph->heap;
    struct allocation_info info;
    if (!target_peek(graph->vm->target, info_at, &info, sizeof info) ||
        !is_plausible(tracing, &info)) {
        tracing->broken_count++;
        return;
    }
    /* An entry outlives its object if Ruby freed the object without telling the tracer. */
    object_id object = heap_find(heap, at);
    if (object == NO_OBJECT || heap->flags[object] & (OBJECT_IS_DEAD | OBJECT_MARK) ||
        !info.is_living || !info.path ||
        (vm_peek_word(graph->vm, at) & T_MASK) != (info.flags & T_MASK) || graph->error)
        return;
    heap->flags[object] |= OBJECT_MARK;
    uint64_t size = heap_size_of(heap, object) + heap_external_size(heap, object);
    graph->error =
        heap_add_allocation(heap, (struct allocation){object, line_of(tracing, &info), size});
}

struct error *traced_lines_add(struct graph *graph)
{
    struct vm *vm = graph->vm;
    address tracer = graph->allocation_tracer;
    /* Once tracing has stopped, an entry may describe an earlier object in the same slot. */
    if (!tracer || !(uint32_t)vm_peek_word(vm, tracer + TRACER_RUNS))
        return NULL;
    g_autoptr(GHashTable) strings = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) lines =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    struct tracing tracing = {graph, strings, lines};
    st_table_each(vm, vm_word(vm, tracer + TRACER_STRINGS), visit_string, &tracing);
    st_table_each(vm, vm_word(vm, tracer + TRACER_OBJECTS), visit_object, &tracing);
    heap_clear_flags(graph->heap, OBJECT_MARK);
    if (tracing.broken_count)
        vm_fail(vm, error_new("%" PRIu64 " of their entries are broken.", tracing.broken_count));
    snapshot_warn(graph->snapshot, SNAPSHOT_HEAP,
                  error_context(vm_take_failure(vm), "some traced allocations cannot be read"));
    return g_steal_pointer(&graph->error);
}
