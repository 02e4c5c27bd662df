#include "core_reader/target/dwarf_scopes.h"

#include "core_reader/base/progress.h"
#include "core_reader/target/backend.h"

#include <dwarf.h>

enum { MAX_NESTING = 256 };

/* A function or compilation unit. Its addresses are the file's, without the load bias. */
struct scope {
    struct range range;
    Dwarf_Die die;
};

/* libdw's own search is slow, and needs .debug_aranges, which clang leaves out. */
struct scope_index {
    Dwarf *dwarf; /* or NULL */
    Dwarf_Addr bias;
    GArray *units;         /* of struct scope; made on first use */
    GHashTable *functions; /* a unit's entry to a GArray of struct scope */
};

void scope_index_destroy(struct scope_index *index)
{
    g_clear_pointer(&index->units, g_array_unref);
    g_hash_table_unref(index->functions);
    g_free(index);
}

static struct scope_index *index_at(struct target *target, address at)
{
    struct module *module = target_module_at(target, at);
    Dwfl_Module *debug_info = debug_info_of(target, module);
    if (!debug_info)
        return NULL;
    if (!module->scopes) {
        module->scopes = g_new0(struct scope_index, 1);
        module->scopes->dwarf = dwfl_module_getdwarf(debug_info, &module->scopes->bias);
        module->scopes->functions =
            g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    }
    return module->scopes->dwarf ? module->scopes : NULL;
}

/* Skips ranges that start at 0, which are code that the linker has discarded. */
static int add_ranges(Dwarf_Die *die, void *scopes)
{
    struct scope scope = {.die = *die};
    Dwarf_Addr base = 0;
    for (ptrdiff_t next = 0;
         (next = dwarf_ranges(die, next, &base, &scope.range.start, &scope.range.end)) > 0;) {
        if (scope.range.start && scope.range.start < scope.range.end)
            g_array_append_val((GArray *)scopes, scope);
    }
    return DWARF_CB_OK;
}

static struct scope *unit_at(struct scope_index *index, address pc)
{
    if (!index->units) {
        index->units = g_array_new(false, false, sizeof(struct scope));
        Dwarf_Die die;
        for (Dwarf_CU *unit = NULL;
             dwarf_get_units(index->dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0;)
            add_ranges(&die, index->units);
        range_sort(index->units);
    }
    return range_find(index->units, pc);
}

bool target_unit_at(struct target *target, address pc, Dwarf_Die *unit)
{
    struct scope_index *index = index_at(target, pc);
    const struct scope *found = index ? unit_at(index, pc - index->bias) : NULL;
    if (found)
        *unit = found->die;
    return found;
}

static struct scope *function_at(struct scope_index *index, Dwarf_Die *unit, address pc)
{
    GArray *functions = g_hash_table_lookup(index->functions, unit->addr);
    if (!functions) {
        functions = g_array_new(false, false, sizeof(struct scope));
        dwarf_getfuncs(unit, add_ranges, functions, 0);
        range_sort(functions);
        g_hash_table_insert(index->functions, unit->addr, functions);
    }
    return range_find(functions, pc);
}

static bool enter_child_at(Dwarf_Die *die, address pc)
{
    for (int end = dwarf_child(die, die); end == 0; end = dwarf_siblingof(die, die)) {
        if (dwarf_haspc(die, pc) > 0)
            return true;
    }
    return false;
}

GArray *target_functions_at(struct target *target, address pc, Dwarf_Line **row)
{
    GArray *functions = g_array_new(false, false, sizeof(Dwarf_Die));
    struct scope_index *index = index_at(target, pc);
    struct scope *unit = index ? unit_at(index, pc - index->bias) : NULL;
    *row = unit ? dwarf_getsrc_die(&unit->die, pc - index->bias) : NULL;
    struct scope *function = unit ? function_at(index, &unit->die, pc - index->bias) : NULL;
    if (!function)
        return functions;
    Dwarf_Die die = function->die;
    g_array_append_val(functions, die);
    for (int depth = 0; depth < MAX_NESTING && enter_child_at(&die, pc - index->bias); depth++) {
        if (dwarf_tag(&die) == DW_TAG_inlined_subroutine)
            g_array_append_val(functions, die);
    }
    return functions;
}

static bool fixed_address_of(Dwarf_Die *variable, address *at)
{
    Dwarf_Attribute location;
    Dwarf_Attribute indexed;
    Dwarf_Op *steps = NULL;
    size_t count = 0;
    if (!dwarf_attr(variable, DW_AT_location, &location) ||
        dwarf_getlocation(&location, &steps, &count) != 0 || count != 1)
        return false;
    *at = steps->number;
    return steps->atom == DW_OP_addr ||
           (steps->atom == DW_OP_addrx && dwarf_getlocation_attr(&location, steps, &indexed) == 0 &&
            dwarf_formaddr(&indexed, at) == 0);
}

/* NOLINTNEXTLINE(misc-no-recursion): the depth is limited */
static void add_variables(Dwarf_Die *scope, address bias, GArray *variables, int depth)
{
    struct static_variable variable;
    Dwarf_Die *die = &variable.die;
    for (int end = dwarf_child(scope, die); end == 0; end = dwarf_siblingof(die, die)) {
        int tag = dwarf_tag(die);
        if (tag == DW_TAG_variable && fixed_address_of(die, &variable.at) && variable.at) {
            variable.at += bias;
            g_array_append_val(variables, variable);
        } else if (depth < MAX_NESTING && (tag == DW_TAG_namespace || tag == DW_TAG_subprogram ||
                                           tag == DW_TAG_lexical_block)) {
            add_variables(die, bias, variables, depth + 1);
        }
    }
}

GArray *target_static_variables(struct target *target, address inside)
{
    GArray *variables = g_array_new(false, false, sizeof(struct static_variable));
    struct scope_index *index = index_at(target, inside);
    Dwarf_Die die;
    for (Dwarf_CU *unit = NULL;
         index && succeeded(progress_report(NULL, 0, 0)) &&
         dwarf_get_units(index->dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0;)
        add_variables(&die, index->bias, variables, 0);
    return variables;
}

GHashTable *target_structs_by_name(struct target *target, address inside)
{
    GHashTable *structs = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    struct scope_index *index = index_at(target, inside);
    Dwarf_Die die;
    for (Dwarf_CU *unit = NULL;
         index && dwarf_get_units(index->dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0;) {
        for (int end = dwarf_child(&die, &die); end == 0; end = dwarf_siblingof(&die, &die)) {
            const char *name =
                dwarf_tag(&die) == DW_TAG_structure_type ? dwarf_diename(&die) : NULL;
            if (name && !g_hash_table_contains(structs, name))
                g_hash_table_insert(structs, (char *)name, g_memdup2(&die, sizeof die));
        }
    }
    return structs;
}

address target_variable_in_unit(struct target *target, address pc, const char *name)
{
    g_autoptr(GArray) variables = g_array_new(false, false, sizeof(struct static_variable));
    Dwarf_Die unit;
    if (target_unit_at(target, pc, &unit))
        add_variables(&unit, index_at(target, pc)->bias, variables, 0);
    for (size_t i = 0; i < variables->len; i++) {
        struct static_variable *variable = &g_array_index(variables, struct static_variable, i);
        if (g_strcmp0(dwarf_diename(&variable->die), name) == 0)
            return variable->at;
    }
    return 0;
}
