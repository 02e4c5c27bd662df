/* Finds the symbols and ivar names that appear in the program's code, and so are safe to show. Any
 * other name may come from data, as with OpenStruct or JSON.parse, and is quoted as data. A static
 * symbol proves nothing: Thread#[]= and define_method make such symbols from strings. */
#include "core_reader/model/printed_value.h"
#include "core_reader/ruby/frames.h"
#include "core_reader/ruby/graph.h"
#include "core_reader/ruby/names.h"

/* The first values of rb_method_type_t, which is the low bits of a method's definition. */
enum { METHOD_ISEQ, METHOD_CFUNC, METHOD_WRITER, METHOD_READER, METHOD_TYPE_MASK = 0xf };

static unsigned method_type(struct vm *vm, address definition)
{
    return vm_peek_word(vm, definition) & METHOD_TYPE_MASK;
}

static void add_if_ivar_id(struct graph *graph, uint64_t word)
{
    enum { SCOPE_MASK = 0xe, SCOPE_INSTANCE = 0x2 };
    if ((word & SCOPE_MASK) != SCOPE_INSTANCE || serial_of(word) > UINT32_MAX)
        return;
    const char *name = serial_name(graph->vm, serial_of(word));
    if (name && *name == '@')
        g_hash_table_add(graph->code_names, (void *)name);
}

static void visit_literal(void *context, uint64_t index G_GNUC_UNUSED, uint64_t value)
{
    struct graph *graph = context;
    const char *name = symbol_name(graph->vm, value);
    if (name)
        g_hash_table_add(graph->code_names, (void *)name);
}

/* Instructions are not decoded, since other words of bytecode hardly ever equal a symbol or ID. */
static void visit_code_word(void *context, uint64_t index, uint64_t word)
{
    struct graph *graph = context;
    struct vm *vm = graph->vm;
    bool is_object = heap_find(graph->heap, word) != NO_OBJECT;
    if (!is_object && !is_static_symbol(word)) {
        add_if_ivar_id(graph, word);
        return;
    }
    struct object literal = object_at(vm, word);
    if (type_of(&literal) == T_ARRAY)
        span_each(vm, &literal, array_span(vm, &literal), visit_literal, graph);
    else
        visit_literal(graph, index, word);
}

static void scan_iseq(struct graph *graph, address iseq)
{
    struct vm *vm = graph->vm;
    address body = iseq_body(vm, iseq);
    if (body)
        vm_each_word(vm, vm_word(vm, body + BODY_CODE), vm_int(vm, body + BODY_CODE_WORDS),
                     visit_code_word, graph);
}

/* An attr_accessor has no instructions, only the ID of its instance variable. */
static void scan_method(struct graph *graph, address entry)
{
    struct vm *vm = graph->vm;
    address definition = vm_word(vm, entry + METHOD_DEFINITION);
    unsigned type = method_type(vm, definition);
    if (type == METHOD_READER || type == METHOD_WRITER)
        add_if_ivar_id(graph, vm_word(vm, definition + DEFINITION_BODY));
    if (type > METHOD_READER)
        return;
    const char *name = serial_name(vm, serial_of(vm_word(vm, definition + DEFINITION_ORIGINAL_ID)));
    if (name)
        g_hash_table_add(graph->method_names, (void *)name);
}

/* Unreadable code is skipped here. The search for references reports it. */
static void find_code_names(struct graph *graph)
{
    const struct heap *heap = graph->heap;
    const char *iseq_type = intern_bytes("(code)");
    const char *method_entry_type = intern_bytes("(method entry)");
    struct error *earlier = vm_take_failure(graph->vm);
    graph->code_names = g_hash_table_new(NULL, NULL);
    graph->method_names = g_hash_table_new(NULL, NULL);
    for (object_id object = 0; object < heap->count; object++) {
        const char *type = heap_type_of(heap, object);
        if ((type != iseq_type && type != method_entry_type) ||
            heap->flags[object] & OBJECT_IS_DEAD)
            continue;
        (type == iseq_type ? scan_iseq : scan_method)(graph, heap_address_of(heap, object));
        error_ignore(vm_take_failure(graph->vm));
    }
    graph->vm->failure = earlier;
}

bool is_named_in_code(struct graph *graph, const char *name)
{
    if (!graph->code_names)
        find_code_names(graph);
    return g_hash_table_contains(graph->code_names, name);
}

bool is_method_named_in_code(struct graph *graph, const char *name)
{
    return is_named_in_code(graph, name) || g_hash_table_contains(graph->method_names, name);
}

const char *quoted_unless_in_code(struct graph *graph, const char *name)
{
    if (!name || is_named_in_code(graph, name))
        return name;
    g_autoptr(GString) quoted = g_string_new(NULL);
    append_quoted(quoted, name, strlen(name), strlen(name));
    return intern_text(quoted->str);
}

bool is_defined_in_code(struct vm *vm, address method_entry, uint64_t serial)
{
    address definition = vm_peek_word(vm, method_entry + METHOD_DEFINITION);
    return method_type(vm, definition) <= METHOD_READER &&
           serial_of(vm_peek_word(vm, definition + DEFINITION_ORIGINAL_ID)) == serial;
}
