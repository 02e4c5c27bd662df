#include "core_reader/ocaml/dwarf_layout.h"

#include "core_reader/ocaml/mutators.h"
#include "core_reader/target/dwarf_scopes.h"

#include <dwarf.h>

/* Each type is looked up in the compilation unit that defines a given function. */
#define IN_SHARED_HEAP "caml_accum_orphan_heap_stats"

enum { MAX_IMPORTS = 4 }; /* the depth of nesting */

#define AT(member) offsetof(struct state_layout, member)

static const struct {
    const char *name;
    size_t layout_offset;
} state_fields[] = {
    {"young_ptr", AT(young_ptr)},
    {"young_start", AT(young_start)},
    {"young_end", AT(young_end)},
    {"minor_heap_wsz", AT(minor_heap_words)},
    {"extra_heap_resources_minor", AT(minor_external_resources)},
    {"local_roots", AT(local_roots)},
    {"backtrace_last_exn", AT(last_exception)},
    {"exn_handler", AT(exception_handler)},
    {"stat_minor_words", AT(minor_words)},
    {"stat_promoted_words", AT(promoted_words)},
    {"stat_major_words", AT(major_words)},
    {"stat_forced_major_collections", AT(forced_major_collections)},
    {"external_raise", AT(external_raise)},
    {"current_stack", AT(current_stack)},
    {"c_stack", AT(c_stack)},
    {"gc_regs", AT(gc_regs)},
    {"minor_tables", AT(minor_tables)},
    {"allocated_words", AT(allocated_words)},
    {"ephe_info", AT(ephemerons)},
    {"final_info", AT(finalisers)},
    {"shared_heap", AT(shared_heap)},
    {"id", AT(id)},
    {"unique_id", AT(unique_id)},
    {"dls_root", AT(local_storage)},
    {"extra_heap_resources", AT(external_resources)},
    {"trap_sp_off", AT(trap_offset)},
    {"memprof", AT(memprof)},
    {"memprof_young_trigger", AT(memprof_trigger)},
};

static const struct fixed_field {
    const char *function, *type, *name;
    size_t offset;
} fixed_fields[] = {
    {IN_SHARED_HEAP, "caml_heap_state", "swept_large", SHARED_HEAP_LARGE},
    {IN_SHARED_HEAP, "caml_heap_state", "stats", SHARED_HEAP_STATS},
    {IN_SHARED_HEAP, "heap_stats", "large_blocks", offsetof(struct heap_stats, large_blocks)},
    {IN_SHARED_HEAP, "pool", "next", POOL_NEXT},
    {IN_SHARED_HEAP, "pool", "sz", POOL_SIZE_CLASS},
    {IN_SHARED_HEAP, "large_alloc", "next", LARGE_NEXT},
    {"caml_scan_stack", "stack_info", "handler", FIBER_HANDLER},
    {"caml_scan_stack", "stack_handler", "parent", HANDLER_PARENT},
    {"caml_final_do_roots", "caml_final_info", "todo_head", FINALISERS_TO_DO},
    {"caml_final_do_roots", "caml_final_info", "next", FINALISERS_NEXT},
};

/* Moves *die to the child that defines `name`. dwz may have moved the child to an imported unit. */
/* NOLINTNEXTLINE(misc-no-recursion): the depth is limited */
static bool enter(Dwarf_Die *die, const char *name, int imports)
{
    for (int end = dwarf_child(die, die); end == 0; end = dwarf_siblingof(die, die)) {
        Dwarf_Die unit;
        if (g_strcmp0(dwarf_diename(die), name) == 0 && !dwarf_hasattr(die, DW_AT_declaration))
            return true;
        if (imports > 0 &&
            dwarf_formref_die(dwarf_attr(die, DW_AT_import, &(Dwarf_Attribute){0}), &unit) &&
            enter(&unit, name, imports - 1)) {
            *die = unit;
            return true;
        }
    }
    return false;
}

static bool find_type(struct target *target, const char *function, const char *name,
                      Dwarf_Die *type)
{
    struct symbol symbol;
    return target_symbol(target, function, &symbol) && target_unit_at(target, symbol.start, type) &&
           enter(type, name, MAX_IMPORTS) && dwarf_peel_type(type, type) == 0;
}

static bool find_offset(Dwarf_Die type, const char *member, Dwarf_Word *offset)
{
    return enter(&type, member, 0) &&
           dwarf_formudata(dwarf_attr(&type, DW_AT_data_member_location, &(Dwarf_Attribute){0}),
                           offset) == 0;
}

bool has_dwarf_layout(struct target *target)
{
    return find_type(target, IN_SHARED_HEAP, "caml_domain_state", &(Dwarf_Die){0});
}

/* A type that the DWARF lacks is an error only for an untested version. */
static struct error *check_field(struct target *target, const struct ocaml_version *version,
                                 const struct fixed_field *field)
{
    Dwarf_Die type;
    Dwarf_Word offset = 0;
    if (!find_type(target, field->function, field->type, &type)
            ? !version->is_untested
            : find_offset(type, field->name, &offset) && offset == field->offset)
        return NULL;
    return error_new("its DWARF does not have %s.%s at offset %zu.", field->type, field->name,
                     field->offset);
}

struct error *dwarf_layout_read(struct target *target, struct ocaml_version *version)
{
    Dwarf_Die state;
    if (!find_type(target, IN_SHARED_HEAP, "caml_domain_state", &state))
        return error_new("its runtime has no DWARF.");
    for (size_t i = 0; i < G_N_ELEMENTS(state_fields); i++) {
        unsigned *field = (unsigned *)((char *)&version->state + state_fields[i].layout_offset);
        Dwarf_Word offset = 0;
        if (!*field) /* that version lacks it */
            continue;
        if (!find_offset(state, state_fields[i].name, &offset) || offset % WORD ||
            offset / WORD >= STATE_WORDS)
            return error_new("its DWARF lacks caml_domain_state.%s.", state_fields[i].name);
        *field = (unsigned)offset;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(fixed_fields); i++)
        TRY(check_field(target, version, &fixed_fields[i]));
    const struct fixed_field of_version[] = {
        {"caml_accum_orphan_alloc_stats", "alloc_stats", "forced_major_collections",
         version->forced_in_stats},
        {"caml_init_domains", "dom_internal", "state", version->internal_state},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(of_version); i++)
        TRY(check_field(target, version, &of_version[i]));
    return NULL;
}
