/* Adds the references of classes and modules to the graph, and the roots that are reached through
 * them: constants, class variables and the instance variables of classes. */
#include "core_reader/ruby/graph.h"
#include "core_reader/ruby/ivars.h"
#include "core_reader/ruby/names.h"
#include "core_reader/ruby/tables.h"

enum { CONSTANT_VALUE = 8, CONSTANT_FILE = 16, VARIABLE_CACHE_WORDS = 3 };

static void visit_method(void *context, uint64_t serial, uint64_t entry)
{
    struct graph *graph = context;
    const char *name = graph->heap->keeps_labels ? serial_name(graph->vm, serial) : NULL;
    link_word(graph, entry,
              name && !is_defined_in_code(graph->vm, entry, serial)
                  ? quoted_unless_in_code(graph, name)
                  : name);
}

static void visit_callable_method(void *graph, uint64_t serial G_GNUC_UNUSED, uint64_t entry)
{
    link_word(graph, entry, "(method cache)");
}

static void visit_constant(void *context, uint64_t serial, uint64_t entry)
{
    struct graph *graph = context;
    if (!(graph->heap->flags[graph->current] & IS_NAMED_MODULE))
        link_word(graph, vm_word(graph->vm, entry + CONSTANT_VALUE),
                  serial_name(graph->vm, serial));
    link_word(graph, vm_word(graph->vm, entry + CONSTANT_FILE), "(file of a constant)");
}

static void visit_call_caches(void *context, uint64_t serial G_GNUC_UNUSED, uint64_t caches)
{
    enum { COUNT = 4, METHOD = 8, ENTRIES = 16, ENTRY_WORDS = 2 };
    struct graph *graph = context;
    struct vm *vm = graph->vm;
    bool is_inline = vm->layout->class.call_caches_are_inline;
    link_word(graph, vm_word(vm, caches + METHOD), "(method cache)");
    link_words(graph, is_inline ? caches + ENTRIES : vm_word(vm, caches + ENTRIES),
               (uint64_t)vm_int(vm, caches + COUNT) * ENTRY_WORDS, "(method cache)");
}

void call_caches_add(struct graph *graph, address table)
{
    id_table_each(graph->vm, table, visit_call_caches, graph);
}

static void visit_variable_cache(void *graph, uint64_t serial G_GNUC_UNUSED, uint64_t entry)
{
    guess_in_words(graph, (struct range){entry, entry + VARIABLE_CACHE_WORDS * WORD},
                   "(class variable cache)");
}

/* A T_ICLASS represents an included module, and usually shares that module's method table. */
static bool owns_methods(struct graph *graph, const struct object *class, address methods)
{
    struct vm *vm = graph->vm;
    return type_of(class) != T_ICLASS ||
           methods != class_field(vm, field_of(vm, class, OBJECT_CLASS), vm->layout->class.methods);
}

void class_add_refs(struct graph *graph, const struct object *class)
{
    struct vm *vm = graph->vm;
    const struct class_layout *layout = &vm->layout->class;
    address at = class->at;
    link_word(graph, class_super(vm, at), "(superclass)");
    address methods = class_field(vm, at, layout->methods);
    if (owns_methods(graph, class, methods))
        id_table_each(vm, methods, visit_method, graph);
    id_table_each(vm, class_field(vm, at, layout->callable_methods), visit_callable_method, graph);
    address call_caches = class_field(vm, at, layout->call_caches);
    if (heap_find(graph->heap, call_caches) == NO_OBJECT)
        call_caches_add(graph, call_caches);
    link_word(graph, call_caches, "(method cache)");
    if (type_of(class) == T_ICLASS) {
        link_word(graph, class_field(vm, at, layout->includer), "(includer)");
        return;
    }
    link_word(graph, class_field(vm, at, layout->path), "(name)");
    if (is_singleton(vm, class))
        link_word(graph, class_field(vm, at, layout->attached), "(attached)");
    id_table_each(vm, class_field(vm, at, layout->constants), visit_constant, graph);
    address variable_caches = class_field(vm, at, layout->variable_caches);
    if (heap_find(graph->heap, variable_caches) == NO_OBJECT)
        id_table_each(vm, variable_caches, visit_variable_cache, graph);
    link_word(graph, variable_caches, "(class variable cache)");
}

/* A breadth-first walk of the constants, from Object. Names alone would not do: a module whose
 * constant was removed keeps its name, but is no longer a root. */
struct walk {
    struct graph *graph;
    GArray *modules; /* of struct named_module; a queue */
    struct named_module {
        address at;
        const char *name;
    } current;
    bool has_boxes;
};

static void enter_module(struct walk *walk, uint64_t value, const char *path)
{
    struct graph *graph = walk->graph;
    object_id id = heap_find(graph->heap, value);
    struct object object = object_at(graph->vm, value);
    if (id == NO_OBJECT || !is_module(&object) || graph->heap->flags[id] & IS_NAMED_MODULE)
        return;
    graph->heap->flags[id] |= IS_NAMED_MODULE;
    struct named_module module = {value, class_name(graph->vm, value) ?: intern_text(path)};
    g_array_append_val(walk->modules, module);
    link_root(graph, (struct holder){HOLDER_CONSTANT, module.name}, value);
}

static void visit_named_constant(void *context, uint64_t serial, uint64_t entry)
{
    struct walk *walk = context;
    struct vm *vm = walk->graph->vm;
    struct object value = object_at(vm, vm_word(vm, entry + CONSTANT_VALUE));
    if (type_of(&value) == T_NONE)
        return;
    const char *name = serial_name(vm, serial) ?: "(unnamed)";
    bool is_top_level = walk->current.at == g_array_index(walk->modules, struct named_module, 0).at;
    g_autofree char *path =
        is_top_level ? g_strdup(name) : g_strdup_printf("%s::%s", walk->current.name, name);
    if (g_str_equal(path, "Ruby::Box::MAIN"))
        walk->has_boxes = true;
    if (is_module(&value))
        enter_module(walk, value.at, path);
    else
        link_root(walk->graph, (struct holder){HOLDER_CONSTANT, path}, value.at);
}

static void visit_named_variable(void *context, uint64_t serial, uint64_t value)
{
    struct walk *walk = context;
    const char *name = serial_name(walk->graph->vm, serial);
    if (!name || *name != '@')
        return;
    g_autofree char *text = g_strdup_printf("%s of %s", name, walk->current.name);
    link_root(walk->graph,
              (struct holder){name[1] == '@' ? "class variable" : "instance variable", text},
              value);
}

void constant_roots_add(struct graph *graph)
{
    struct vm *vm = graph->vm;
    g_autoptr(GArray) modules = g_array_new(false, false, sizeof(struct named_module));
    struct walk walk = {graph, modules};
    struct symbol object_class;
    if (target_symbol(vm->target, "rb_cObject", &object_class))
        enter_module(&walk, vm_word(vm, object_class.start), "Object");
    if (modules->len == 0)
        vm_fail(vm, error_new("the class Object cannot be found."));
    for (size_t i = 0; i < modules->len; i++) {
        walk.current = g_array_index(modules, struct named_module, i);
        struct object module = object_at(vm, walk.current.at);
        id_table_each(vm, class_field(vm, module.at, vm->layout->class.constants),
                      visit_named_constant, &walk);
        ivars_each(vm, &module, visit_named_variable, &walk);
    }
    if (walk.has_boxes)
        vm_fail(vm, error_new("with RUBY_BOX, each box has its own copy of the built-in classes, "
                              "which gcwhy does not read."));
    graph_warn_on_failure(graph, "some constants are missing");
}
