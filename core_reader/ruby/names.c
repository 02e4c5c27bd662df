#include "core_reader/ruby/names.h"

#include "core_reader/ruby/ivars.h"

enum { MAX_ANCESTORS = 10000 };

const char *serial_name(struct vm *vm, uint64_t serial)
{
    enum { IDS_PER_CHUNK = 512, WORDS_PER_ID = 2 };
    void *name = NULL;
    if (g_hash_table_lookup_extended(vm->names, GSIZE_TO_POINTER(serial), NULL, &name))
        return name;
    uint64_t chunk = array_element(vm, vm_static(vm, STATIC_SYMBOLS), serial / IDS_PER_CHUNK);
    name = (void *)string_text(vm, array_element(vm, chunk, serial % IDS_PER_CHUNK * WORDS_PER_ID));
    g_hash_table_insert(vm->names, GSIZE_TO_POINTER(serial), name);
    return name;
}

const char *symbol_name(struct vm *vm, uint64_t value)
{
    enum { TAG_BITS = 8 };
    if (is_static_symbol(value))
        return serial_name(vm, serial_of(value >> TAG_BITS));
    struct object symbol = object_at(vm, value);
    return type_of(&symbol) == T_SYMBOL ? string_text(vm, field_of(vm, &symbol, SYMBOL_STRING))
                                        : NULL;
}

uint64_t class_field(struct vm *vm, address class, unsigned offset)
{
    unsigned extension = vm->layout->class.extension;
    address base = extension ? vm_word(vm, class + extension) : class;
    return base && offset ? vm_word(vm, base + offset) : 0;
}

struct lookup {
    struct vm *vm;
    const char *name;
    uint64_t value;
};

static void compare_ivar(void *context, uint64_t serial, uint64_t value)
{
    struct lookup *lookup = context;
    if (g_strcmp0(serial_name(lookup->vm, serial), lookup->name) == 0)
        lookup->value = value;
}

/* Ruby keeps some facts about a class in ivars whose names Ruby code cannot use. */
static uint64_t hidden_ivar(struct vm *vm, address class, const char *name)
{
    struct object object = object_at(vm, class);
    struct lookup lookup = {vm, name};
    if (is_module(&object))
        ivars_each(vm, &object, compare_ivar, &lookup);
    return lookup.value;
}

uint64_t class_attached(struct vm *vm, address class)
{
    unsigned offset = vm->layout->class.attached;
    return offset ? class_field(vm, class, offset) : hidden_ivar(vm, class, "__attached__");
}

address class_real(struct vm *vm, address class)
{
    for (size_t i = 0; i < MAX_ANCESTORS; i++, class = class_super(vm, class)) {
        struct object object = object_at(vm, class);
        if (type_of(&object) != T_ICLASS && !is_singleton(vm, &object))
            return type_of(&object) == T_CLASS ? class : 0;
    }
    return 0;
}

const char *class_name(struct vm *vm, address class)
{
    void *name = NULL;
    if (g_hash_table_lookup_extended(vm->class_names, GSIZE_TO_POINTER(class), NULL, &name))
        return name;
    unsigned offset = vm->layout->class.path;
    uint64_t path = offset ? class_field(vm, class, offset)
                           : hidden_ivar(vm, class, "__classpath__")
                                 ?: hidden_ivar(vm, class, "__tmp_classpath__");
    name = (void *)string_text(vm, path);
    g_hash_table_insert(vm->class_names, GSIZE_TO_POINTER(class), name);
    return name;
}

const char *anonymous_type_name(const char *ancestor)
{
    g_autofree char *text = g_strdup_printf("(anonymous < %s)", ancestor ?: "BasicObject");
    return intern_bytes(text);
}

/* Names a class after its nearest named superclass, as an address would differ between runs. */
static const char *anonymous_name(struct vm *vm, address class)
{
    const char *name = NULL;
    for (size_t i = 0; i < MAX_ANCESTORS && class && !name; i++) {
        class = class_real(vm, class_super(vm, class));
        name = class ? class_name(vm, class) : NULL;
    }
    return anonymous_type_name(name);
}

const char *internal_type_name(enum ruby_type type, enum imemo_type imemo, const char *data_type)
{
    static const char *const imemos[] = {
        [IMEMO_ENV] = "environment",
        [IMEMO_CREF] = "lexical scope",
        [IMEMO_SVAR] = "special variables",
        [IMEMO_THROW_DATA] = "throw",
        [IMEMO_IFUNC] = "C block",
        [IMEMO_MEMO] = "memo",
        [IMEMO_METHOD_ENTRY] = "method entry",
        [IMEMO_ISEQ] = "code",
        [IMEMO_TMPBUF] = "buffer",
        [IMEMO_AST] = "syntax tree",
        [IMEMO_STRTERM] = "parser state",
        [IMEMO_CALL_INFO] = "call info",
        [IMEMO_CALL_CACHE] = "call cache",
        [IMEMO_CONSTANT_CACHE] = "constant cache",
        [IMEMO_VARIABLE_CACHE] = "class variable cache",
        [IMEMO_FIELDS] = "instance variables",
        [IMEMO_UNKNOWN] = "imemo",
    };
    static const char *const types[T_MASK + 1] = {
        [T_OBJECT] = "hidden Object", [T_CLASS] = "hidden Class", [T_MODULE] = "hidden Module",
        [T_STRING] = "hidden String", [T_ARRAY] = "hidden Array", [T_HASH] = "hidden Hash",
        [T_STRUCT] = "hidden Struct", [T_DATA] = "hidden data",   [T_ICLASS] = "included module",
        [T_ZOMBIE] = "finalizing",    [T_MOVED] = "moved",
    };
    const char *name = type == T_IMEMO ? imemos[imemo] : data_type ?: types[type] ?: "hidden";
    g_autofree char *text = g_strdup_printf("(%s)", name);
    return intern_bytes(text);
}

const char *type_name_of(struct vm *vm, const struct object *object)
{
    bool has_class = type_of(object) < T_IMEMO;
    address class = has_class ? class_real(vm, field_of(vm, object, OBJECT_CLASS)) : 0;
    if (class)
        return class_name(vm, class) ?: anonymous_name(vm, class);
    address data_type = type_of(object) == T_DATA ? data_unwrap(vm, object).type : 0;
    return internal_type_name(type_of(object), imemo_type_of(vm, object),
                              data_type ? data_type_name(vm, data_type) : NULL);
}

address struct_members(struct vm *vm, address class)
{
    address members = 0;
    for (size_t i = 0; i < MAX_ANCESTORS && !members && (class = class_real(vm, class)); i++) {
        members = hidden_ivar(vm, class, "__members__");
        class = class_super(vm, class);
    }
    return members;
}
