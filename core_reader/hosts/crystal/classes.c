/* Finds Crystal's classes in the code of their `new` methods, which allocate an instance and store
 * its type id. Newer compilers write a table of the ids' names. Crystal 1.6 has a class's name only
 * in the symbol of its `new`, which an optimised build has mostly inlined. */
#include "core_reader/base/intern.h"
#include "core_reader/hosts/crystal/crystal.h"
#include "core_reader/target/dwarf_scopes.h"
#include "core_reader/target/instructions.h"

enum { MAX_NAME_SIZE = 4096 };

struct search {
    struct target *target;
    struct symbol names; /* the table: a String for each id. Its size is 0 if there is none. */
    GHashTable *classes;
};

static const char *name_in_table(const struct search *search, uint32_t id)
{
    g_autofree char *name = crystal_table_text(search->target, &search->names, id, MAX_NAME_SIZE);
    return name && *name ? intern_text(name) : NULL;
}

/* Other code may allocate a buffer or a closure, and start it with any number. */
static bool is_in_new(struct target *target, address pc)
{
    g_autoptr(GArray) functions = target_functions_at(target, pc, &(Dwarf_Line *){NULL});
    return functions->len &&
           !g_strcmp0(dwarf_diename(&g_array_index(functions, Dwarf_Die, functions->len - 1)),
                      "new");
}

/* Such a `new` leaves the instance to another, so what it allocates itself is of another class. */
static bool calls_constructor(struct target *target, const GArray *code, const char *class)
{
    for (size_t i = 0; i < code->len; i++) {
        struct symbol callee;
        if (target_label_at(target, g_array_index(code, struct instruction, i).target, &callee) &&
            crystal_constructed_class(callee.name) == class)
            return true;
    }
    return false;
}

static void add_class(GHashTable *classes, const struct allocation_site *site, const char *name)
{
    struct crystal_class class = {name, site->size, site->is_atomic};
    struct crystal_class *earlier = g_hash_table_lookup(classes, GUINT_TO_POINTER(site->id));
    if (!earlier)
        g_hash_table_insert(classes, GUINT_TO_POINTER(site->id), g_memdup2(&class, sizeof class));
    else if (earlier->name != name || earlier->size != class.size)
        earlier->name = NULL;
}

static void read_function(void *context, const struct symbol *symbol)
{
    struct search *search = context;
    struct target *target = search->target;
    bool has_table = search->names.size > 0;
    const char *class = has_table ? NULL : crystal_constructed_class(symbol->name);
    if (has_table ? target_module_path(target, symbol->start) !=
                        target_module_path(target, search->names.start)
                  : !class)
        return;
    g_autoptr(GArray) code =
        instructions_in(target, (struct range){symbol->start, symbol->start + symbol->size});
    size_t allocations = 0;
    g_autoptr(GArray) found = crystal_allocation_sites(target, code, &allocations);
    const struct allocation_site *sites = (const void *)found->data;
    if (class && allocations == 1 && found->len == 1 && !calls_constructor(target, code, class))
        add_class(search->classes, sites, class);
    for (size_t i = 0; has_table && i < found->len; i++) {
        if (is_in_new(target, sites[i].at))
            add_class(search->classes, &sites[i], name_in_table(search, sites[i].id));
    }
}

static gboolean has_no_name(void *id G_GNUC_UNUSED, void *class, void *unused G_GNUC_UNUSED)
{
    return !((struct crystal_class *)class)->name;
}

GHashTable *crystal_find_classes(struct target *target)
{
    struct search search = {target, .classes = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    target_symbol(target, "__crystal_type_id_to_class_name_map", &search.names);
    if (target_arch(target)->crystal.saved_count)
        target_each_function(target, read_function, &search);
    g_hash_table_foreach_remove(search.classes, has_no_name, NULL);
    return search.classes;
}
