/* Adds the top-level values of OCaml modules as roots. */
#include "core_reader/ocaml/bytecode.h"
#include "core_reader/ocaml/graph.h"
#include "core_reader/ocaml/namer.h"
#include "core_reader/ocaml/typed_modules.h"
#include "core_reader/ocaml/variables.h"
#include "core_reader/target/static_data.h"

enum { LINK_DATA = 0, LINK_NEXT = 8 }; /* of caml_dyn_globals */
enum { MAX_UNITS = 1 << 20, MAX_BLOCKS = 1 << 24, MAX_FIELDS = 1 << 24 };

static struct error *add_field(struct graph *graph, const char *module, uint64_t field,
                               const char *location, address block)
{
    g_autofree char *stable_name = g_strdup_printf("%s field %" PRIu64, module, field);
    g_autofree char *name = location ? g_strdup_printf("%s (%s)", stable_name, location) : NULL;
    struct holder holder = {"global", name ?: stable_name, stable_name, .is_exact = true};
    address slot = block + field * WORD;
    const struct typed_value *value =
        g_hash_table_lookup(graph->typed_modules->by_slot, GSIZE_TO_POINTER(slot));
    holder.name = value ? value->name : holder.name;
    if (value && value->type->kind == TYPE_MODULE)
        g_array_append_val(graph->submodules,
                           ((struct submodule){value, intern_text(stable_name)}));
    return graph_add_root_at(graph, &holder, slot);
}

static struct error *read_field_count(struct target *target, address block, uint64_t *count)
{
    TRY(target_read_word(target, block - WORD, count));
    *count = header_fields(*count);
    return *count > MAX_FIELDS ? error_new("the module at %#" PRIx64 " is too large.", block)
                               : NULL;
}

/* `held` maps each value that is already a root to the first static block that has it. */
static struct error *add_static_block(struct graph *graph, address block, GHashTable *held)
{
    uint64_t count = 0;
    uint64_t header = 0;
    struct data_segment data = {0};
    target_data_segment(graph->target, block - WORD, &data);
    TRY(static_data_read_constant(graph->target, &data, block - WORD, &header));
    if ((header & COLOUR_MASK) != STATIC_COLOUR)
        return error_new("the module at %#" PRIx64 " has a broken header.", block);
    TRY(read_field_count(graph->target, block, &count));
    struct symbol symbol;
    bool is_named = target_label_at(graph->target, block, &symbol);
    g_autofree char *module =
        is_named ? name_of_symbol(symbol.name) : target_describe_address(graph->target, block);
    g_autoptr(GHashTable) locations = NULL;
    for (uint64_t field = 0; field < count; field++) {
        uint64_t value = 0;
        struct fault fault = {0};
        TRY(target_read_word(graph->target, block + field * WORD, &value));
        if (pointer_resolve(graph, value, &fault) == NO_OBJECT && !fault.problem)
            continue;
        void *first = g_hash_table_lookup(held, GSIZE_TO_POINTER(value));
        if (first && first != GSIZE_TO_POINTER(block))
            continue;
        g_hash_table_insert(held, GSIZE_TO_POINTER(value), GSIZE_TO_POINTER(block));
        if (!locations && is_named)
            locations = initializers_find(graph->ocaml, &symbol);
        const char *location =
            locations ? g_hash_table_lookup(locations, GSIZE_TO_POINTER(block + field * WORD))
                      : NULL;
        TRY(add_field(graph, module, field, location, block));
    }
    return NULL;
}

/* Reads a null-terminated table of addresses. */
static struct error *read_table(struct target *target, address table, size_t limit, GArray *entries)
{
    struct data_segment data = {0};
    target_data_segment(target, table, &data);
    for (size_t i = 0; i < limit; i++) {
        address entry = 0;
        TRY(static_data_read_pointer(target, &data, table + i * WORD, &entry));
        if (!entry)
            return NULL;
        g_array_append_val(entries, entry);
    }
    return error_new("the table at %#" PRIx64 " does not end.", table);
}

enum naming { BY_MODULE, BY_VARIABLE, BY_COMPILER, NAMINGS };

/* As in camlStore, camlStore.table_12 and camlStore.Pmakeblock_34. */
static enum naming naming_of(struct target *target, address block)
{
    struct symbol symbol;
    if (!target_label_at(target, block, &symbol))
        return BY_COMPILER;
    const char *stamp = strrchr(symbol.name, '_');
    if (!stamp || !g_ascii_isdigit(stamp[1]))
        return BY_MODULE;
    g_autofree char *name = name_of_symbol(symbol.name);
    const char *dot = strrchr(name, '.');
    return dot && g_ascii_islower(dot[1]) ? BY_VARIABLE : BY_COMPILER;
}

/* Flambda keeps a value in several blocks of its module. The block with the best name is used. */
static struct error *add_native_unit(struct graph *graph, address table)
{
    g_autoptr(GArray) blocks = g_array_new(false, false, sizeof(address));
    g_autoptr(GHashTable) held = g_hash_table_new(NULL, NULL);
    TRY(read_table(graph->target, table, MAX_BLOCKS, blocks));
    for (enum naming naming = 0; naming < NAMINGS; naming++) {
        for (size_t i = 0; i < blocks->len; i++) {
            address block = g_array_index(blocks, address, i);
            if (naming_of(graph->target, block) == naming)
                TRY(add_static_block(graph, block, held));
        }
    }
    return NULL;
}

static struct error *add_plugins(struct graph *graph)
{
    address link = 0;
    TRY(ocaml_find_static(graph->ocaml, DYN_GLOBALS, &link));
    TRY(target_read_word(graph->target, link, &link));
    for (struct cycle_guard guard = {0}; link;) {
        address blocks = 0;
        TRY(guard_step(&guard, link));
        TRY(target_read_word(graph->target, link + LINK_DATA, &blocks));
        TRY(add_native_unit(graph, blocks));
        TRY(target_read_word(graph->target, link + LINK_NEXT, &link));
    }
    return NULL;
}

static struct error *add_native(struct graph *graph)
{
    address table = 0;
    g_autoptr(GArray) units = g_array_new(false, false, sizeof(address));
    TRY(ocaml_symbol(graph->target, "caml_globals", &table));
    TRY(read_table(graph->target, table, MAX_UNITS, units));
    struct error *first_error = NULL;
    for (size_t i = 0; i < units->len; i++)
        error_keep_first(&first_error, add_native_unit(graph, g_array_index(units, address, i)));
    error_keep_first(&first_error, add_plugins(graph));
    return first_error;
}

/* In bytecode, modules and caml_global_data are blocks of the heap. Their fields are treated as
 * roots all the same, so that each field has a name. */
static struct error *add_module_block(struct graph *graph, const char *name, address block,
                                      uint64_t *count)
{
    object_id object = heap_find(graph->heap, block);
    if (object == NO_OBJECT)
        return error_new("the module at %#" PRIx64 " is no block.", block);
    TRY(read_field_count(graph->target, block, count));
    if (!g_hash_table_add(graph->module_blocks, GUINT_TO_POINTER(object)))
        *count = 0; /* an alias of an earlier module */
    return graph_add_root(graph, &(struct holder){"runtime", name, .is_exact = true}, block);
}

static struct error *add_bytecode_global(struct graph *graph, address slot, const char *unit)
{
    address block = 0;
    uint64_t header = 0;
    TRY(target_read_word(graph->target, slot, &block));
    if (heap_find(graph->heap, block) != NO_OBJECT)
        TRY(target_read_word(graph->target, block - WORD, &header));
    if (!unit || !header || header_tag(header) != 0)
        return graph_add_root_at(
            graph, &(struct holder){"global", "constants and unnamed modules", .is_exact = true},
            slot);
    uint64_t count = 0;
    TRY(add_module_block(graph, "the modules themselves", block, &count));
    g_autofree char *module = name_in_source(unit);
    for (uint64_t field = 0; field < count; field++)
        TRY(add_field(graph, module, field, NULL, block));
    return NULL;
}

static struct error *add_bytecode(struct graph *graph)
{
    address globals = 0;
    uint64_t count = 0;
    TRY(ocaml_global(graph->target, "caml_global_data", &globals));
    TRY(add_module_block(graph, "caml_global_data", globals, &count));
    g_autoptr(GHashTable) units = bytecode_global_names(graph->target, graph->ocaml->version);
    for (uint64_t i = 0; i < count; i++)
        TRY(add_bytecode_global(graph, globals + i * WORD,
                                g_hash_table_lookup(units, GSIZE_TO_POINTER(i))));
    return NULL;
}

struct error *module_roots_add(struct graph *graph)
{
    return graph->ocaml->is_native ? add_native(graph) : add_bytecode(graph);
}
