#include "core_reader/ocaml/types.h"

#include "core_reader/ocaml/namer.h"

enum {
    TAG_COUNT = 256,
    /* Larger blocks are mostly arrays, and share one type whatever their length. */
    MAX_EXACT_FIELDS = 32,
    MAX_IDENTIFIER = 256,
    ARITY_SHIFT = 56,
};

static const struct symbol SEVERAL = {
    0}; /* stands for the symbols of functions that share a name */

struct types {
    const struct ocaml *ocaml;
    struct heap *heap;
    /* Caches of a type's index plus one; 0 means unknown. */
    GHashTable *of_pointer;      /* by a closure's code, or a custom block's operations */
    GHashTable *symbols_by_name; /* a native function's symbol, or SEVERAL; made on demand */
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
    g_clear_pointer(&types->symbols_by_name, g_hash_table_unref);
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

static void add_function(void *by_name, const struct symbol *symbol)
{
    if (!is_ocaml_symbol(symbol->name))
        return;
    char *name = name_of_symbol(symbol->name);
    const struct symbol *first = g_hash_table_lookup(by_name, name);
    g_hash_table_insert(by_name, name,
                        (void *)(!first || first->start == symbol->start ? symbol : &SEVERAL));
}

/* A symbol leaves out submodules and enclosing functions, so many functions share a name. */
static bool is_name_shared(struct types *types, const char *function)
{
    if (!types->symbols_by_name) {
        types->symbols_by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        target_each_function(types->ocaml->target, add_function, types->symbols_by_name);
    }
    return g_hash_table_lookup(types->symbols_by_name, function) == &SEVERAL;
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
    if (g_str_has_prefix(frame->function, "caml_curry"))
        return g_strdup("closure (partial application)");
    bool is_shared = ocaml->is_native && is_name_shared(types, frame->function);
    if ((is_shared || g_str_has_suffix(frame->function, "(fun)")) && frame->file) {
        g_autofree char *file = g_path_get_basename(frame->file);
        return g_strdup_printf("closure %s %s:%d", frame->function, file, frame->line);
    }
    /* Without debug information, only the number at the end of the symbol differs. */
    struct symbol symbol;
    if (is_shared && target_symbol_at(ocaml->target, code, &symbol) && strrchr(symbol.name, '_'))
        return g_strdup_printf("closure %s #%s", frame->function, strrchr(symbol.name, '_') + 1);
    return g_strconcat("closure ", frame->function, NULL);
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
