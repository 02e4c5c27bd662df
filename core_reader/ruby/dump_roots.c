/* Adds the roots of a dump. Nearly everything hangs from the one root that the dump calls "vm". So,
 * as in a core, what a named class or module or a live thread refers to becomes a root too. */
#include "core_reader/ruby/conventions.h"
#include "core_reader/ruby/dump.h"

#define KIND_RUNTIME "runtime"

static const struct {
    const char *category;
    struct holder holder;
} CATEGORIES[] = {
    {"vm", {KIND_RUNTIME, "the VM", .is_exact = true}},
    {"finalizers", {KIND_RUNTIME, "finalizers", .is_exact = true}},
    {"end_proc", {KIND_RUNTIME, "at_exit blocks", .is_exact = true}},
    {"global_symbols", {KIND_RUNTIME, RUBY_SYMBOL_TABLE, .is_exact = true}},
    {"global_list", {"C global", "C globals", .is_exact = true}},
    {"machine_context", {HOLDER_STACK, "C frames"}},
};

static const struct holder THREADS = {"thread", "threads", .is_exact = true};

static bool wraps(const struct dump *dump, object_id object, const char *data_type)
{
    const struct dumped *data = object == NO_OBJECT ? NULL : dumped_of(dump, object);
    return data && data->type == T_DATA && g_strcmp0(data->name, data_type) == 0;
}

/* Makes roots of an object and of its references, apart from those that have their own holder. */
static struct error *add_as_roots(struct dump *dump, object_id owner, struct holder holder)
{
    struct dumped *object = dumped_of(dump, owner);
    uint32_t number = heap_add_holder(dump->heap, holder);
    object->flags |= DUMPED_HOLDS_ROOTS;
    TRY(heap_add_root(dump->heap, number, owner));
    for (size_t i = 0; i <= object->ref_count; i++) {
        address at = i < object->ref_count ? dump->refs[object->first_ref + i] : object->class;
        object_id to = dump_find(dump, at);
        if (to != NO_OBJECT && !(dumped_of(dump, to)->flags & DUMPED_IS_OWN_HOLDER))
            TRY(heap_add_root(dump->heap, number, to));
    }
    return NULL;
}

/* Ruby 2.7 also calls the singleton classes of plain objects "Object", and those are small. */
static object_id find_object_class(const struct dump *dump)
{
    const char *name = intern_text("Object");
    object_id found = NO_OBJECT;
    for (object_id each = 0; each < dump->heap->count; each++) {
        const struct dumped *class = dumped_of(dump, each);
        if (class->type == T_CLASS && class->name == name &&
            (found == NO_OBJECT || class->ref_count > dumped_of(dump, found)->ref_count))
            found = each;
    }
    return found;
}

/* References have no names, so a constant is recognised by the name of the module in it. `outer`
 * is NULL for Object. */
static bool is_defined_in(const struct dumped *inner, const char *outer)
{
    if (!dumped_is_module(inner) || !inner->name || *inner->name == '#')
        return false;
    if (!outer)
        return !strchr(inner->name, ':');
    const char *rest = g_str_has_prefix(inner->name, outer) ? inner->name + strlen(outer) : "";
    return g_str_has_prefix(rest, "::") && !strchr(rest + strlen("::"), ':');
}

/* Walks breadth first from Object. Names alone would not do: a class whose constant was removed, as
 * when Rails reloads code, keeps its name but may be garbage. */
static void find_constants(struct dump *dump, GArray *modules)
{
    object_id root = find_object_class(dump);
    if (root == NO_OBJECT)
        return;
    dumped_of(dump, root)->flags |= DUMPED_IS_OWN_HOLDER;
    g_array_append_val(modules, root);
    for (size_t i = 0; i < modules->len; i++) {
        const struct dumped *outer = dumped_of(dump, g_array_index(modules, object_id, i));
        for (size_t ref = 0; ref < outer->ref_count; ref++) {
            object_id to = dumped_ref(dump, outer, ref);
            struct dumped *inner = to == NO_OBJECT ? NULL : dumped_of(dump, to);
            if (inner && !(inner->flags & DUMPED_IS_OWN_HOLDER) &&
                is_defined_in(inner, i ? outer->name : NULL)) {
                inner->flags |= DUMPED_IS_OWN_HOLDER;
                g_array_append_val(modules, to);
            }
        }
    }
}

static struct error *add_modules(struct dump *dump)
{
    g_autoptr(GArray) modules = g_array_new(false, false, sizeof(object_id));
    find_constants(dump, modules);
    for (size_t i = 0; i < modules->len; i++) {
        object_id each = g_array_index(modules, object_id, i);
        const struct dumped *module = dumped_of(dump, each);
        TRY(add_as_roots(dump, each,
                         (struct holder){module->type == T_CLASS ? "class" : "module", module->name,
                                         .is_exact = true}));
    }
    return NULL;
}

/* The tables of trace_object_allocations are often the largest object of a dump. */
static struct error *add_tracer(struct dump *dump)
{
    for (object_id each = 0; each < dump->heap->count; each++) {
        if (!wraps(dump, each, "ObjectTracing/allocation_info_tracer"))
            continue;
        dumped_of(dump, each)->flags |= DUMPED_IS_OWN_HOLDER;
        TRY(add_as_roots(dump, each,
                         (struct holder){KIND_RUNTIME, "allocation tracing", .is_exact = true}));
    }
    return NULL;
}

/* The VM refers to Ractors (from 3.0), those to their live threads, and those to the fibers that
 * they run. Each step leads to a later C struct of this list. */
static struct error *add_threads(struct dump *dump, object_id root)
{
    static const char *const steps[] = {"ractor", "VM/thread", "fiber"};
    g_autoptr(GArray) queue = g_array_new(false, false, sizeof(object_id));
    g_array_append_val(queue, root);
    for (size_t step = 0, next = 0; step < G_N_ELEMENTS(steps); step++) {
        for (size_t end = queue->len; next < end; next++) {
            object_id each = g_array_index(queue, object_id, next);
            const struct dumped *data = dumped_of(dump, each);
            if (step == 0 && wraps(dump, each, steps[1]))
                g_array_append_val(queue, each);
            if (!wraps(dump, each, steps[step]) || data->flags & DUMPED_HOLDS_ROOTS)
                continue;
            TRY(add_as_roots(dump, each, THREADS));
            for (size_t i = 0; i < data->ref_count; i++) {
                object_id to = dumped_ref(dump, data, i);
                if (to != NO_OBJECT)
                    g_array_append_val(queue, to);
            }
        }
    }
    return NULL;
}

static uint32_t holder_of_root(struct heap *heap, const char *category, object_id object)
{
    if (g_str_equal(category, "global_tbl")) {
        g_autofree char *name = g_strdup_printf("a global %s", heap_type_of(heap, object));
        return heap_add_holder(heap, (struct holder){"global", name, .is_exact = true});
    }
    for (size_t i = 0; i < G_N_ELEMENTS(CATEGORIES); i++) {
        if (g_str_equal(category, CATEGORIES[i].category))
            return heap_add_holder(heap, CATEGORIES[i].holder);
    }
    return heap_add_holder(heap, (struct holder){KIND_RUNTIME, category, .is_exact = true});
}

static struct error *add_group(struct dump *dump, const struct dumped_roots *group)
{
    bool is_of_vm = g_str_equal(group->category, "vm");
    for (size_t i = 0; i < group->ref_count; i++) {
        object_id object = dump_find(dump, dump->refs[group->first_ref + i]);
        if (object == NO_OBJECT)
            continue;
        if (is_of_vm && dumped_of(dump, object)->type == T_DATA)
            TRY(add_threads(dump, object));
        if (!(dumped_of(dump, object)->flags & DUMPED_HOLDS_ROOTS))
            TRY(heap_add_root(dump->heap, holder_of_root(dump->heap, group->category, object),
                              object));
    }
    return NULL;
}

struct error *dump_add_roots(struct dump *dump)
{
    TRY(add_modules(dump));
    TRY(add_tracer(dump));
    for (size_t i = 0; i < dump->roots->len; i++)
        TRY(add_group(dump, &g_array_index(dump->roots, struct dumped_roots, i)));
    return NULL;
}
