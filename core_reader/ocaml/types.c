#include "core_reader/ocaml/types.h"

#include "core_reader/ocaml/namer.h"

enum {
    TAG_COUNT = 256,
    /* Larger blocks are mostly arrays, and share one type whatever their length. */
    MAX_EXACT_FIELDS = 32,
    MAX_IDENTIFIER = 256,
    ARITY_SHIFT = 56,
};

struct native_function {
    address start;
    int line; /* 0 if unknown; -1 until it is looked up */
};

struct types {
    const struct ocaml *ocaml;
    struct heap *heap;
    /* Caches of a type's index plus one; 0 means unknown. */
    GHashTable *of_pointer; /* by a closure's code, or a custom block's operations */
    GHashTable *functions; /* a GArray of struct native_function by symbol's name; made on demand */
    uint32_t of_shape[TAG_COUNT][MAX_EXACT_FIELDS + 2];
};

struct types *types_create(const struct ocaml *ocaml, struct heap *heap)
{
    struct types *types = g_new0(struct types, 1);
    types->ocaml = ocaml;
    types->heap = heap;
    types->of_pointer = g_hash_table_new(NULL, NULL);
    return types;
}

void types_destroy(struct types *types)
{
    g_hash_table_unref(types->of_pointer);
    g_clear_pointer(&types->functions, g_hash_table_unref);
    g_free(types);
}

/* Frees the name, and returns its index plus one. */
static uint32_t add_name(struct types *types, char *text)
{
    const char *name = intern_text(text);
    g_free(text);
    return heap_type_number(types->heap, name) + 1;
}

static char *name_shape(const struct ocaml *ocaml, unsigned tag, uint64_t fields)
{
    static const char *const special[TAG_COUNT] = {[FORCING_TAG] = "lazy",
                                                   [CONTINUATION_TAG] = "continuation",
                                                   [LAZY_TAG] = "lazy",
                                                   [OBJECT_TAG] = "object",
                                                   [FORWARD_TAG] = "forced lazy",
                                                   [ABSTRACT_TAG] = "abstract",
                                                   [STRING_TAG] = "string",
                                                   [DOUBLE_TAG] = "float",
                                                   [DOUBLE_ARRAY_TAG] = "float array"};
    if (special[tag] && (tag >= LAZY_TAG || ocaml->version->has_domains))
        return g_strdup(special[tag]);
    if (fields <= MAX_EXACT_FIELDS)
        return g_strdup_printf("block tag %u size %" PRIu64, tag, fields);
    return g_strdup_printf("block tag %u size %d+", tag, MAX_EXACT_FIELDS + 1);
}

static void add_function(void *functions, const struct symbol *symbol)
{
    if (!is_ocaml_symbol(symbol->name))
        return;
    g_autofree char *name = name_of_symbol(symbol->name);
    GArray *group = g_hash_table_lookup(functions, name);
    if (!group) {
        group = g_array_new(false, false, sizeof(struct native_function));
        g_hash_table_insert(functions, g_steal_pointer(&name), group);
    }
    /* Both of a file's symbol tables may list the function. */
    for (size_t i = 0; i < group->len; i++) {
        if (g_array_index(group, struct native_function, i).start == symbol->start)
            return;
    }
    g_array_append_val(group, ((struct native_function){symbol->start, -1}));
}

/* Goes by the names of symbols, which leave out submodules and enclosing functions. Older databases
 * have those names, and diff relies on no closure having one that stood for several functions. */
static struct namesakes native_namesakes(struct types *types, const struct symbol *symbol, int line)
{
    struct target *target = types->ocaml->target;
    if (!types->functions) {
        types->functions =
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref);
        target_each_function(target, add_function, types->functions);
    }
    g_autofree char *name = name_of_symbol(symbol->name);
    GArray *group = g_hash_table_lookup(types->functions, name);
    struct namesakes namesakes = {.count = group ? group->len : 0};
    for (size_t i = 0; line && i < namesakes.count; i++) {
        struct native_function *function = &g_array_index(group, struct native_function, i);
        if (function->line < 0) {
            function->line = 0;
            target_source_line(target, function->start, &(const char *){NULL}, &function->line);
        }
        namesakes.on_its_line += function->line == line;
        namesakes.position += function->line == line && function->start <= symbol->start;
    }
    return namesakes;
}

static char *name_closure(struct types *types, address code)
{
    const struct ocaml *ocaml = types->ocaml;
    g_autoptr(GArray) frames = frames_create();
    uint64_t word = ocaml->is_native
                        ? ocaml_frame(OCAML_FRAME_RETURN_ADDRESS, ocaml_frame_location(code + 1))
                        : ocaml_frame(OCAML_FRAME_BYTECODE_ENTRY, code - ocaml->bytecode.start);
    if (ocaml->is_native || range_holds(ocaml->bytecode, code))
        error_ignore(namer_add_frame(ocaml->namer, word, frames)); /* gives a fallback name */
    const struct frame *frame = frames->len ? &g_array_index(frames, struct frame, 0) : NULL;
    if (!frame)
        return g_strdup("closure");
    if (g_str_equal(frame->function, PARTIAL_APPLICATION))
        return g_strdup("closure " PARTIAL_APPLICATION);
    struct symbol symbol = {0};
    struct namesakes namesakes = {0};
    if (!ocaml->is_native)
        namesakes = namer_bytecode_namesakes(ocaml->namer, code - ocaml->bytecode.start);
    else if (target_symbol_at(ocaml->target, code, &symbol))
        namesakes = native_namesakes(types, &symbol, frame->line);
    /* For a function without debug information, the frame is that of a neighbour. */
    if (!ocaml->is_native && namesakes.count == 0)
        return g_strdup_printf("closure bytecode+%#" PRIx64, code - ocaml->bytecode.start);

    GString *name = g_string_new("closure ");
    g_string_append(name, frame->function);
    if (frame->file && (namesakes.count > 1 || g_str_has_suffix(frame->function, "(fun)"))) {
        g_autofree char *file = g_path_get_basename(frame->file);
        g_string_append_printf(name, " %s:%d", file, frame->line);
        if (namesakes.on_its_line > 1)
            g_string_append_printf(name, " #%u", namesakes.position);
    } else if (namesakes.count > 1 && symbol.name && strrchr(symbol.name, '_')) {
        /* Without debug information, only the number at the end of the symbol differs. */
        g_string_append_printf(name, " #%s", strrchr(symbol.name, '_') + 1);
    }
    return g_string_free(name, false);
}

static char *name_custom(const struct ocaml *ocaml, address operations)
{
    static const char *const known[][2] = {{"_i", "int32"},           {"_j", "int64"},
                                           {"_n", "nativeint"},       {"_bigarr02", "bigarray"},
                                           {"_bigarray", "bigarray"}, /* a mapped file */
                                           {"_chan", "channel"}};
    g_autofree char *identifier = NULL;
    if (!succeeded(target_read_string(ocaml->target, target_peek_word(ocaml->target, operations),
                                      MAX_IDENTIFIER, &identifier)))
        return g_strdup("custom");
    for (size_t i = 0; i < G_N_ELEMENTS(known); i++) {
        if (g_str_equal(identifier, known[i][0]))
            return g_strconcat("custom ", known[i][1], NULL);
    }
    return g_strconcat("custom ", identifier, NULL);
}

/* A native function of several arguments starts with the code that curries it. */
static address closure_code(uint64_t header, const unaligned_word *fields)
{
    int64_t arity = header_fields(header) > 2 ? (int64_t)fields[1] >> ARITY_SHIFT : 0;
    return arity == 0 || arity == 1 ? fields[0] : fields[2];
}

uint32_t type_of_block(struct types *types, uint64_t header, const unaligned_word *fields)
{
    unsigned tag = header_tag(header);
    if (tag != CLOSURE_TAG && tag != CUSTOM_TAG) {
        uint32_t *type = &types->of_shape[tag][MIN(header_fields(header), MAX_EXACT_FIELDS + 1)];
        if (!*type)
            *type = add_name(types, name_shape(types->ocaml, tag, header_fields(header)));
        return *type - 1;
    }
    address pointer = tag == CLOSURE_TAG ? closure_code(header, fields) : fields[0];
    uint32_t type =
        GPOINTER_TO_UINT(g_hash_table_lookup(types->of_pointer, GSIZE_TO_POINTER(pointer)));
    if (!type) {
        type = add_name(types, tag == CLOSURE_TAG ? name_closure(types, pointer)
                                                  : name_custom(types->ocaml, pointer));
        g_hash_table_insert(types->of_pointer, GSIZE_TO_POINTER(pointer), GUINT_TO_POINTER(type));
    }
    return type - 1;
}

enum type_naming type_naming_of(const char *type)
{
    static const char *const plain[] = {
        "string", "float",        "lazy",     "forced lazy",
        "object", "continuation", "abstract", "weak array or ephemeron",
        NULL};
    if (g_str_has_prefix(type, "block tag ") || g_str_equal(type, "float array"))
        return NAMED_BY_SHAPE;
    bool is_plain = g_str_has_prefix(type, "closure") || g_str_has_prefix(type, "custom") ||
                    g_strv_contains(plain, type);
    return is_plain ? NAMED_ALWAYS : NAMED_BY_SOURCE;
}
