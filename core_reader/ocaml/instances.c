#include "core_reader/ocaml/instances.h"

#include "core_reader/base/intern.h"
#include "core_reader/ocaml/namer.h"

/* A nested type, such as `'a t = Nil | Cons of 'a * ('a * 'a) t`, has ever longer instances. */
enum { MAX_NAME_LENGTH = 1000, MAX_NESTING = 100, MAX_TYPES = 1 << 20 };

enum { ROW_NAME, ROW_TAG, ROW_FIELDS }; /* a constructor in JSON */

static const char *const KIND_NAMES[] = {
    [TYPE_INT] = "int",       [TYPE_CHAR] = "char",           [TYPE_FLOAT] = "float",
    [TYPE_STRING] = "string", [TYPE_BOXED_INT] = "boxed int", [TYPE_FUNCTION] = "function",
    [TYPE_ARRAY] = "array",   [TYPE_LAZY] = "lazy_t",         [TYPE_TUPLE] = "tuple",
    [TYPE_RECORD] = "record", [TYPE_VARIANT] = "variant",     [TYPE_POLYVARIANT] = "polyvariant",
    [TYPE_MODULE] = "module",
};

struct instance {
    struct source_type type; /* first, so that the two convert */
    struct instances *table;
    const json_t *declaration;
    uint32_t number;
    struct source_constructor *constructors; /* NULL until they are needed */
    size_t constructor_count;
};

struct instances {
    json_t *declarations;
    GHashTable *by_key; /* by the numbers of the declaration and the arguments, as text */
    GPtrArray *memory;  /* freed with the table */
};

static const struct instance UNKNOWN = {{TYPE_UNKNOWN, "_", ""}};

struct instances *instances_create(json_t *declarations)
{
    struct instances table = {json_incref(declarations),
                              g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                              g_ptr_array_new_with_free_func(g_free)};
    return g_memdup2(&table, sizeof table);
}

void instances_destroy(struct instances *table)
{
    json_decref(table->declarations);
    g_hash_table_unref(table->by_key);
    g_ptr_array_unref(table->memory);
    g_free(table);
}

static void *allocate(struct instances *table, size_t count, size_t size)
{
    void *memory = g_malloc0_n(count + 1, size);
    g_ptr_array_add(table->memory, memory);
    return memory;
}

uint32_t source_type_number(const struct source_type *type)
{
    return ((const struct instance *)type)->number;
}

static const char *text_of(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key)) ?: "";
}

static enum type_kind kind_of(const json_t *declaration)
{
    for (enum type_kind kind = TYPE_INT; kind < G_N_ELEMENTS(KIND_NAMES); kind++) {
        if (g_str_equal(KIND_NAMES[kind], text_of(declaration, "kind")))
            return kind;
    }
    return TYPE_UNKNOWN;
}

static bool is_immediate(enum type_kind kind, const json_t *declaration)
{
    const json_t *rows = json_object_get(declaration, "constructors");
    for (size_t i = 0; i < json_array_size(rows); i++) {
        if (json_array_size(json_array_get(json_array_get(rows, i), ROW_FIELDS)) > 0)
            return false;
    }
    return kind == TYPE_INT || kind == TYPE_CHAR || kind == TYPE_VARIANT;
}

static void append_arguments(GString *name, const struct source_type *type, const char *separator)
{
    for (size_t i = 0; i < type->argument_count; i++) {
        const struct source_type *argument = type->arguments[i];
        bool needs_parentheses = argument->kind == TYPE_TUPLE && *separator != ',';
        g_string_append_printf(name, needs_parentheses ? "%s(%s)" : "%s%s", i ? separator : "",
                               argument->name);
    }
}

static const char *name_of(const struct source_type *type, const char *constructor)
{
    g_autoptr(GString) name = g_string_new(type->kind == TYPE_MODULE ? "module " : NULL);
    g_autofree char *own = name_in_source(constructor);
    if (type->kind == TYPE_TUPLE) {
        append_arguments(name, type, " * ");
    } else if (type->argument_count > 0 && *own != '[') {
        bool is_list = type->argument_count > 1;
        g_string_append(name, is_list ? "(" : "");
        append_arguments(name, type, is_list ? ", " : "");
        g_string_append(name, is_list ? ") " : " ");
    }
    g_string_append(name, own + (g_str_has_prefix(own, "Stdlib.") ? strlen("Stdlib.") : 0));
    return name->len > MAX_NAME_LENGTH ? NULL : intern_text(name->str);
}

static const struct source_type *add_instance(struct instances *table, const json_t *declaration,
                                              struct source_type type)
{
    type.kind = kind_of(declaration);
    type.name = name_of(&type, text_of(declaration, "name"));
    bool lacks_argument =
        (type.kind == TYPE_ARRAY || type.kind == TYPE_LAZY) && !type.argument_count;
    if (!type.name || lacks_argument || g_hash_table_size(table->by_key) > MAX_TYPES)
        return &UNKNOWN.type;
    g_autoptr(GString) path = g_string_new(text_of(declaration, "path"));
    g_string_replace(path, "__", ".", 0);
    type.path = type.kind == TYPE_POLYVARIANT ? "" : intern_text(path->str);
    type.is_immediate = is_immediate(type.kind, declaration);
    type.is_flat = json_object_get(declaration, "flat");
    type.is_unboxed = json_object_get(declaration, "unboxed");
    size_t size = type.argument_count * sizeof(void *);
    type.arguments = memcpy(allocate(table, 1, size + 1), type.arguments, size);
    struct instance *instance = allocate(table, 0, sizeof *instance);
    *instance = (struct instance){type, table, declaration, g_hash_table_size(table->by_key) + 1};
    return &instance->type;
}

/* `outer` has the arguments for the parameters in `term`. */
/* NOLINTNEXTLINE(misc-no-recursion): the depth is limited */
static const struct source_type *instantiate(struct instances *table, const json_t *term,
                                             const struct source_type *outer, int depth)
{
    if (json_is_integer(term) && (size_t)json_integer_value(term) < outer->argument_count)
        return outer->arguments[json_integer_value(term)];
    size_t index = (size_t)json_integer_value(json_array_get(term, 0));
    const json_t *declaration = json_array_get(table->declarations, index);
    if (json_array_size(term) == 0 || !declaration || depth > MAX_NESTING)
        return &UNKNOWN.type;

    size_t count = json_array_size(term) - 1;
    g_autofree const struct source_type **arguments = g_new0(const struct source_type *, count + 1);
    g_autoptr(GString) key = g_string_new(NULL);
    g_string_printf(key, "%zu", index);
    for (size_t i = 0; i < count; i++) {
        arguments[i] = instantiate(table, json_array_get(term, i + 1), outer, depth + 1);
        g_string_append_printf(key, " %u", source_type_number(arguments[i]));
    }
    const struct source_type *type = g_hash_table_lookup(table->by_key, key->str);
    if (type)
        return type;
    struct source_type applied = {.argument_count = count, .arguments = arguments};
    const json_t *alias = json_object_get(declaration, "alias");
    type = alias ? instantiate(table, alias, &applied, depth + 1)
                 : add_instance(table, declaration, applied);
    g_hash_table_insert(table->by_key, g_strdup(key->str), (void *)type);
    return type;
}

static struct source_field field_of(struct instances *table, const json_t *field,
                                    const struct source_type *outer)
{
    return (struct source_field){json_string_value(json_array_get(field, 0)),
                                 instantiate(table, json_array_get(field, 1), outer, 0)};
}

struct source_field instances_field(struct instances *table, const json_t *field)
{
    return field_of(table, field, &UNKNOWN.type);
}

static struct source_constructor constructor_of(const struct instance *instance, const json_t *row)
{
    const json_t *listed = json_array_get(row, ROW_FIELDS);
    size_t count = json_array_size(listed);
    struct source_field *fields = allocate(instance->table, count, sizeof *fields);
    for (size_t i = 0; i < count; i++)
        fields[i] = field_of(instance->table, json_array_get(listed, i), &instance->type);
    return (struct source_constructor){json_string_value(json_array_get(row, ROW_NAME)),
                                       json_integer_value(json_array_get(row, ROW_TAG)),
                                       fields[0].name != NULL, count, fields};
}

const struct source_constructor *source_type_constructors(const struct source_type *type,
                                                          size_t *count)
{
    struct instance *instance = (struct instance *)type;
    if (!instance->constructors && instance->table) {
        const json_t *rows = json_object_get(instance->declaration, "constructors");
        instance->constructor_count = json_array_size(rows);
        instance->constructors =
            allocate(instance->table, json_array_size(rows), sizeof *instance->constructors);
        for (size_t i = 0; i < json_array_size(rows); i++)
            instance->constructors[i] = constructor_of(instance, json_array_get(rows, i));
    }
    *count = instance->constructor_count;
    return instance->constructors;
}

static bool has_form(const struct source_type *type, const struct source_constructor *constructor,
                     uint64_t value, uint64_t header, uint64_t first_field)
{
    if (value & 1 || constructor->field_count == 0)
        return value & 1 && constructor->field_count == 0 &&
               (int64_t)value >> 1 == constructor->tag;
    if (type->kind == TYPE_POLYVARIANT)
        return header_tag(header) == 0 && header_fields(header) == 2 && first_field & 1 &&
               (int64_t)first_field >> 1 == constructor->tag;
    return header_fields(header) == constructor->field_count &&
           header_tag(header) == (type->is_flat ? DOUBLE_ARRAY_TAG : constructor->tag);
}

static bool matches_base_type(const struct source_type *type, uint64_t value, uint64_t header)
{
    int tag = value & 1 ? -1 : (int)header_tag(header);
    switch (type->kind) {
    case TYPE_INT:
        return value & 1;
    case TYPE_CHAR:
        return value & 1 && value >> 1 <= UINT8_MAX;
    case TYPE_FLOAT:
        return tag == DOUBLE_TAG && header_fields(header) == 1;
    case TYPE_STRING:
        return tag == STRING_TAG && header_fields(header) > 0;
    case TYPE_BOXED_INT:
        return tag == CUSTOM_TAG && header_fields(header) == 2;
    case TYPE_FUNCTION:
        return tag == CLOSURE_TAG || tag == INFIX_TAG;
    case TYPE_ARRAY: {
        enum type_kind element = source_type_unboxed(type->arguments[0])->kind;
        return tag == 0 ||
               (tag == DOUBLE_ARRAY_TAG && (element == TYPE_FLOAT || element == TYPE_UNKNOWN));
    }
    default:
        return type->kind == TYPE_LAZY;
    }
}

bool source_type_match(const struct source_type *type, uint64_t value, uint64_t header,
                       uint64_t first_field, const struct source_constructor **constructor)
{
    *constructor = NULL;
    if (type->kind < TYPE_TUPLE)
        return matches_base_type(type, value, header);
    size_t count = 0;
    const struct source_constructor *constructors = source_type_constructors(type, &count);
    for (size_t i = 0; i < count && !*constructor; i++) {
        if (type->is_unboxed || has_form(type, &constructors[i], value, header, first_field))
            *constructor = &constructors[i];
    }
    return *constructor;
}

const struct source_type *source_type_unboxed(const struct source_type *type)
{
    for (int depth = 0; type->is_unboxed; depth++) {
        size_t count = 0;
        const struct source_constructor *only = source_type_constructors(type, &count);
        bool is_sound = count == 1 && only->field_count == 1 && depth < MAX_NESTING;
        type = is_sound ? only->fields[0].type : &UNKNOWN.type;
    }
    return type;
}

const struct source_type *source_type_of_field(const struct source_type *type,
                                               const struct source_constructor *constructor,
                                               unsigned tag, uint64_t field)
{
    if (type->kind == TYPE_LAZY)
        return tag == FORWARD_TAG ? type->arguments[0] : NULL;
    if (tag >= ABSTRACT_TAG)
        return NULL;
    if (type->kind == TYPE_ARRAY)
        return type->arguments[0];
    if (type->kind == TYPE_POLYVARIANT)
        return field == 1 ? constructor->fields[0].type : NULL;
    return constructor ? constructor->fields[field].type : NULL;
}
