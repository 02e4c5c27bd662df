#include "core_reader/ocaml/typed_modules.h"

#include "core_reader/base/intern.h"
#include "core_reader/ocaml/build_files.h"
#include "core_reader/ocaml/namer.h"

enum { MAX_LISTED_UNITS = 3, MAX_NESTED_LAZY = 8, CHECKED_ELEMENTS = 16 };

#define HOW_TO_BUILD "`dune build @default @check` or `ocamlopt -bin-annot` writes"

static void add_values(struct typed_modules *modules, const char *unit, address slot,
                       const json_t *fields)
{
    for (size_t i = 0; i < json_array_size(fields); i++) {
        struct source_field field = instances_field(modules->table, json_array_get(fields, i));
        if (!field.name) /* the compiler stores nothing there */
            continue;
        g_autofree char *name = g_strconcat(unit, ".", field.name, NULL);
        struct typed_value value = {intern_text(name), slot + i * WORD, field.type};
        g_array_append_val(modules->values, value);
    }
}

/* Hidden values are named only if the block has just the room for them: Flambda leaves them out. A
 * unit that calls methods has one more field at its end, for their cache. */
static void add_unit(struct typed_modules *modules, struct target *target, const json_t *unit)
{
    const char *name = json_string_value(json_object_get(unit, "name")) ?: "";
    g_autofree char *symbol_name = g_strconcat("caml", name, NULL);
    g_autofree char *source_name = name_in_source(name);
    const json_t *exported = json_object_get(unit, "exported");
    const json_t *hidden = json_object_get(unit, "hidden");
    struct symbol symbol;
    if (!target_symbol(target, symbol_name, &symbol))
        return;
    uint64_t size = header_fields(target_peek_word(target, symbol.start - WORD));
    uint64_t all = json_array_size(exported) + json_array_size(hidden);
    if (size >= json_array_size(exported))
        add_values(modules, source_name, symbol.start, exported);
    if (size == all || size == all + 1)
        add_values(modules, source_name, symbol.start + json_array_size(exported) * WORD, hidden);
}

static char *list_units(const json_t *units)
{
    GString *list = g_string_new(NULL);
    for (size_t i = 0; i < MIN(json_array_size(units), MAX_LISTED_UNITS); i++) {
        g_autofree char *name = name_in_source(json_string_value(json_array_get(units, i)) ?: "");
        g_string_append_printf(list, "%s%s", i ? ", " : "", name);
    }
    if (json_array_size(units) > MAX_LISTED_UNITS)
        g_string_append_printf(list, " and %zu more", json_array_size(units) - MAX_LISTED_UNITS);
    return g_string_free(list, false);
}

static const char *intern_and_free(char *text)
{
    g_autofree char *owned = text;
    return intern_text(owned);
}

static void explain_gaps(struct typed_modules *modules, const char *directory)
{
    g_autofree char *stale = list_units(json_object_get(modules->answer, "stale"));
    g_autofree char *missing = list_units(json_object_get(modules->answer, "missing"));
    if (*stale)
        modules->warning = intern_and_free(g_strdup_printf(
            "the build files of %s in %s are not those of this executable, so some values and "
            "types have no names. Give the build that made it with --build DIR.",
            stale, directory));
    if (*missing)
        modules->note = intern_and_free(g_strdup_printf(
            "For the names of hidden values and abstract types of %s, gcwhy needs the .cmt files "
            "that " HOW_TO_BUILD ".",
            missing));
}

static void read_build(struct typed_modules *modules, const struct ocaml *ocaml)
{
    __attribute__((cleanup(build_files_clear))) struct build_files files;
    if (!build_files_find(ocaml, &files)) {
        if (ocaml->program.build_directories && ocaml->program.build_directories->len > 0)
            modules->warning = "--build names no directory with build files of this program, such "
                               "as " HOW_TO_BUILD ".";
        else if (files.are_foreign)
            modules->note = intern_and_free(g_strdup_printf(
                "Values and types have no names, as the build files belong to another user. If "
                "you trust them, give --build %s.",
                files.directory));
        return;
    }
    struct error *error = build_files_read(ocaml, &files, &modules->answer);
    if (error) {
        modules->note = error_to_text(error_context(
            error, "Values and types have no names, as the build files in %s were not read",
            files.directory));
        return;
    }
    modules->table = instances_create(json_object_get(modules->answer, "declarations"));
    const json_t *units = json_object_get(modules->answer, "units");
    for (size_t i = 0; i < json_array_size(units); i++)
        add_unit(modules, ocaml->target, json_array_get(units, i));
    explain_gaps(modules, files.directory);
}

const struct typed_modules *typed_modules_of(struct ocaml *ocaml)
{
    if (ocaml->typed_modules)
        return ocaml->typed_modules;
    struct typed_modules *modules = ocaml->typed_modules = g_new0(struct typed_modules, 1);
    modules->values = g_array_new(false, false, sizeof(struct typed_value));
    modules->by_slot = g_hash_table_new(NULL, NULL);
    if (ocaml->is_native)
        read_build(modules, ocaml);
    for (size_t i = 0; i < modules->values->len; i++) {
        struct typed_value *value = &g_array_index(modules->values, struct typed_value, i);
        g_hash_table_insert(modules->by_slot, GSIZE_TO_POINTER(value->slot), value);
    }
    ocaml->program.names_note = modules->note;
    ocaml->program.names_warning = modules->warning;
    return modules;
}

void typed_modules_destroy(struct typed_modules *modules)
{
    g_array_unref(modules->values);
    g_hash_table_unref(modules->by_slot);
    g_clear_pointer(&modules->table, instances_destroy);
    json_decref(modules->answer);
    g_free(modules);
}

/* Tells apart most blocks that have the right tag and size but another type. */
static bool integers_are_in_place(const struct source_constructor *constructor,
                                  const unaligned_word *fields, uint64_t count)
{
    for (size_t i = 0; i < MIN(constructor->field_count, count); i++) {
        enum type_kind kind = constructor->fields[i].type->kind;
        bool is_block = kind == TYPE_STRING || kind == TYPE_FLOAT || kind == TYPE_TUPLE;
        if (fields[i] & 1 ? is_block : constructor->fields[i].type->is_immediate)
            return false;
    }
    return true;
}

/* Only arrays of integers are checked, since growable arrays fill their unused part with 0. */
static bool elements_are_in_place(const struct source_type *array, const unaligned_word *fields,
                                  uint64_t count)
{
    for (size_t i = 0; array->arguments[0]->is_immediate && i < MIN(count, CHECKED_ELEMENTS); i++) {
        if (!(fields[i] & 1))
            return false;
    }
    return true;
}

const struct source_type *typed_block_check(const struct source_type *type,
                                            const unaligned_word *fields, uint64_t readable_fields,
                                            const struct source_constructor **constructor)
{
    unsigned tag = header_tag(fields[-1]);
    bool is_lazy = tag == LAZY_TAG || tag == FORWARD_TAG || tag == FORCING_TAG;
    type = source_type_unboxed(type);
    for (int i = 0; type->kind == TYPE_LAZY && !is_lazy; i++) {
        if (i == MAX_NESTED_LAZY)
            return NULL;
        type = source_type_unboxed(type->arguments[0]);
    }
    if (!source_type_match(type, 0, fields[-1], readable_fields ? fields[0] : 0, constructor))
        return NULL;
    if (type->kind == TYPE_ARRAY)
        return elements_are_in_place(type, fields, readable_fields) ? type : NULL;
    bool has_plain_fields = *constructor && !type->is_flat && type->kind != TYPE_POLYVARIANT;
    return !has_plain_fields || integers_are_in_place(*constructor, fields, readable_fields) ? type
                                                                                             : NULL;
}
