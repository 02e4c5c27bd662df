/* Adds the references of one object of any type to the graph, and measures its malloc'd memory. */
#include "core_reader/ruby/frames.h"
#include "core_reader/ruby/graph.h"
#include "core_reader/ruby/ivars.h"
#include "core_reader/ruby/names.h"

enum { FILE_VALUES = 25 };

struct fields {
    struct graph *graph;
    address members; /* of a Struct */
    bool are_of_named_module;
};

static bool needs_label(const struct graph *graph, uint64_t value)
{
    return graph->heap->keeps_labels && is_reference(graph->vm, value);
}

static void visit_ivar(void *context, uint64_t serial, uint64_t value)
{
    const struct fields *fields = context;
    struct graph *graph = fields->graph;
    if (!is_reference(graph->vm, value))
        return;
    bool needs_name = graph->heap->keeps_labels || fields->are_of_named_module;
    const char *name = needs_name ? serial_name(graph->vm, serial) : NULL;
    if (!fields->are_of_named_module)
        link_value(
            graph, value,
            graph_label(graph, name && *name == '@' ? quoted_unless_in_code(graph, name) : name));
    else if (!name || *name != '@') /* classes.c adds the @ names as roots */
        link_word(graph, value, name);
}

/* All top-level code shares the main object, so each of its ivars gets a holder of its own. */
static void visit_ivar_of_main(void *context, uint64_t serial, uint64_t value)
{
    struct graph *graph = ((struct fields *)context)->graph;
    const char *name = serial_name(graph->vm, serial);
    g_autofree char *text = g_strdup_printf("%s of main", name ?: "(unnamed)");
    struct holder holder = {"instance variable", text, .is_exact = true};
    if (is_reference(graph->vm, value))
        link_variable(graph, heap_add_holder(graph->heap, holder), value, graph_label(graph, name));
}

static void visit_member(void *context, uint64_t index, uint64_t value)
{
    const struct fields *fields = context;
    struct graph *graph = fields->graph;
    uint64_t symbol =
        needs_label(graph, value) ? array_element(graph->vm, fields->members, index) : 0;
    const char *name = symbol ? symbol_name(graph->vm, symbol) : NULL;
    /* The code that called Struct.new may be freed by now, but its literals were static symbols. */
    if (!is_static_symbol(symbol))
        name = quoted_unless_in_code(graph, name);
    link_value(graph, value, name ? graph_label(graph, name) : MIN(index, LABEL_NUMBER));
}

static address members_of(struct graph *graph, address class)
{
    void *members = NULL;
    if (graph->heap->keeps_labels &&
        !g_hash_table_lookup_extended(graph->members, GSIZE_TO_POINTER(class), NULL, &members)) {
        members = GSIZE_TO_POINTER(struct_members(graph->vm, class));
        g_hash_table_insert(graph->members, GSIZE_TO_POINTER(class), members);
    }
    return GPOINTER_TO_SIZE(members);
}

static uint32_t quoted_label(struct graph *graph, const char *opening, const char *bytes,
                             size_t size, uint64_t length)
{
    g_autoptr(GString) text = g_string_new(opening);
    append_quoted(text, bytes, MIN(size, MAX_KEY_SIZE), length);
    return heap_label(graph->heap, g_string_append_c(text, ']')->str);
}

static uint32_t symbol_label(struct graph *graph, uint64_t symbol)
{
    void *label = g_hash_table_lookup(graph->key_labels, GSIZE_TO_POINTER(symbol));
    if (!label) {
        const char *name = symbol_name(graph->vm, symbol) ?: "?";
        g_autofree char *text = g_strdup_printf("[:%s]", name);
        label = GUINT_TO_POINTER(is_named_in_code(graph, name)
                                     ? heap_label(graph->heap, text)
                                     : quoted_label(graph, "[:", name, strlen(name), strlen(name)));
        g_hash_table_insert(graph->key_labels, GSIZE_TO_POINTER(symbol), label);
    }
    return GPOINTER_TO_UINT(label);
}

static uint32_t integer_label(struct graph *graph, int64_t key)
{
    if ((uint64_t)key <= LABEL_NUMBER)
        return LABEL_IS_KEY | (uint32_t)key;
    g_autofree char *text = g_strdup_printf("[%" PRId64 "]", key);
    return heap_label(graph->heap, text);
}

static uint32_t label_of_key(struct graph *graph, uint64_t key)
{
    struct object object = object_at(graph->vm, key);
    bool may_quote = graph->snapshot->parts & SNAPSHOT_PROGRAM_DATA;
    if (is_static_symbol(key) || type_of(&object) == T_SYMBOL)
        return symbol_label(graph, key);
    if (may_quote && is_fixnum(key))
        return integer_label(graph, fixnum_of(key));
    if (!may_quote || type_of(&object) != T_STRING)
        return graph_label(graph, UNNAMED_KEY);
    g_autoptr(GString) bytes = g_string_new(NULL);
    uint64_t length = string_read(graph->vm, &object, MAX_KEY_SIZE, bytes);
    return quoted_label(graph, "[", bytes->str, bytes->len, length);
}

static void visit_pair(void *context, uint64_t key, uint64_t value)
{
    struct graph *graph = context;
    link_value(graph, key, needs_label(graph, key) ? graph_label(graph, "(key)") : 0);
    link_value(graph, value, needs_label(graph, value) ? label_of_key(graph, key) : 0);
}

static bool is_named_module(const struct graph *graph, uint64_t value)
{
    object_id object = heap_find(graph->heap, value);
    return object != NO_OBJECT && graph->heap->flags[object] & IS_NAMED_MODULE;
}

static uint64_t add_ivars(struct graph *graph, const struct object *object)
{
    struct vm *vm = graph->vm;
    address other = ivars_object(vm, object);
    if (other) {
        link_word(graph, other, "(instance variables)");
        return 0;
    }
    address owner = type_of(object) == T_IMEMO ? field_of(vm, object, OBJECT_CLASS) : object->at;
    struct fields fields = {graph, .are_of_named_module = type_of(object) != T_OBJECT &&
                                                          is_named_module(graph, owner)};
    return ivars_each(vm, object,
                      object->at == graph->main_object ? visit_ivar_of_main : visit_ivar, &fields);
}

static uint64_t add_span(struct graph *graph, const struct object *object, struct span span)
{
    if (span.shared)
        link_value(graph, span.shared, graph_label(graph, "(shared)"));
    else if (type_of(object) == T_ARRAY)
        span_each(graph->vm, object, span, link_element, graph);
    else if (type_of(object) == T_STRUCT)
        span_each(graph->vm, object, span, visit_member,
                  &(struct fields){graph, members_of(graph, object->words[OBJECT_CLASS / WORD])});
    return span.owned_size;
}

static struct span contents_span(struct vm *vm, const struct object *object)
{
    switch (type_of(object)) {
    case T_STRING:
        return string_span(vm, object);
    case T_ARRAY:
        return array_span(vm, object);
    case T_STRUCT:
        return struct_span(vm, object);
    case T_BIGNUM:
        return bignum_span(vm, object);
    default:
        return (struct span){0};
    }
}

static uint64_t add_contents(struct graph *graph, const struct object *object)
{
    struct vm *vm = graph->vm;
    switch (type_of(object)) {
    case T_HASH:
        link_value(graph, hash_default(vm, object), graph_label(graph, "(default)"));
        return hash_each(vm, object, visit_pair, graph);
    case T_CLASS:
    case T_MODULE:
    case T_ICLASS:
        class_add_refs(graph, object);
        return 0;
    case T_DATA:
        data_add_refs(graph, object);
        return 0;
    case T_FILE:
        link_words(graph, field_of(vm, object, OBJECT_BODY), FILE_VALUES, "(field)");
        return 0;
    case T_SYMBOL:
    case T_REGEXP:
        link_word(graph, field_of(vm, object, REGEXP_SOURCE), "(source)");
        return 0;
    case T_MATCH:
    case T_RATIONAL:
    case T_COMPLEX:
        link_words(graph, object->at + OBJECT_BODY, type_of(object) == T_MATCH ? 3 : 2, "(field)");
        return 0;
    default:
        return add_span(graph, object, contents_span(vm, object));
    }
}

/* A dead object's references may dangle, but the object still owns its malloc'd memory. */
static uint64_t size_of_dead(struct vm *vm, const struct object *object)
{
    if (type_of(object) == T_HASH)
        return hash_each(vm, object, NULL, NULL);
    return type_of(object) == T_OBJECT ? ivars_each(vm, object, NULL, NULL)
                                       : contents_span(vm, object).owned_size;
}

struct error *object_add_buffers(struct graph *graph, const struct object *object)
{
    struct vm *vm = graph->vm;
    address buffers[MAX_BUFFERS + IVAR_BUFFERS] = {0};
    if (type_of(object) == T_HASH) {
        hash_buffers(vm, object, buffers);
    } else {
        struct span span = contents_span(vm, object);
        buffers[0] = span.owned_size ? span.at : 0;
    }
    if (type_of(object) == T_OBJECT || !(graph->heap->flags[graph->current] & OBJECT_IS_DEAD))
        ivars_buffers(vm, object, buffers + MAX_BUFFERS);
    error_ignore(vm_take_failure(vm)); /* measuring the object has reported it */
    for (size_t i = 0; i < G_N_ELEMENTS(buffers); i++) {
        if (buffers[i])
            TRY(heap_add_owned_buffer(graph->heap,
                                      (struct owned_buffer){buffers[i], graph->current}));
    }
    return NULL;
}

/* A T_DATA without a function to free its struct only refers to a struct of something else. */
static struct wrapper data_wrapper(struct graph *graph, const struct object *data)
{
    struct wrapped wrapped = data_unwrap(graph->vm, data);
    error_ignore(vm_take_failure(graph->vm));
    return (struct wrapper){graph->current, DATA_POINTER / WORD, !wrapped.is_freed,
                            wrapped.is_embedded ? (data->size - DATA_POINTER) / WORD : 1};
}

/* The word that points to the memory that a T_IMEMO owns, or 0. */
static size_t owning_word(struct vm *vm, const struct object *imemo)
{
    enum { ENV_WORDS = 24, AST_NODES = 8 };
    switch (imemo_type_of(vm, imemo)) {
    case IMEMO_ISEQ:
        return ISEQ_BODY;
    case IMEMO_METHOD_ENTRY:
        return METHOD_DEFINITION;
    case IMEMO_ENV:
        return ENV_WORDS;
    case IMEMO_TMPBUF:
        return vm->layout->value.tmpbuf_start;
    case IMEMO_AST:
        return AST_NODES;
    default:
        return 0;
    }
}

static struct wrapper wrapper_of(struct graph *graph, const struct object *object)
{
    struct wrapper body = {graph->current, OBJECT_BODY / WORD,
                           .words = (object->size - OBJECT_BODY) / WORD};
    switch (type_of(object)) {
    case T_DATA:
        return data_wrapper(graph, object);
    case T_IMEMO:
        body.first_word = owning_word(graph->vm, object) / WORD;
        body.words = body.first_word > 0;
        return body;
    case T_ICLASS: /* it shares its module's tables */
        body.may_borrow = true;
        return body;
    case T_REGEXP:
    case T_FILE:
        body.words = 1;
        return body;
    case T_CLASS:
    case T_MODULE:
    case T_MATCH:
        return body;
    default:
        return (struct wrapper){0};
    }
}

struct error *object_add_wrapper(struct graph *graph, const struct object *object)
{
    struct wrapper wrapper = wrapper_of(graph, object);
    return wrapper.words ? heap_add_wrapper(graph->heap, wrapper) : NULL;
}

uint64_t object_add_refs(struct graph *graph, const struct object *object)
{
    struct vm *vm = graph->vm;
    if (graph->heap->flags[graph->current] & OBJECT_IS_DEAD)
        return size_of_dead(vm, object);
    if (imemo_type_of(vm, object) == IMEMO_FIELDS)
        return add_ivars(graph, object);
    if (type_of(object) == T_IMEMO) {
        imemo_add_refs(graph, object);
        return 0;
    }
    address class = field_of(vm, object, OBJECT_CLASS);
    if (!is_named_module(graph, class))
        link_value(graph, class, graph_label(graph, "(class)"));
    uint64_t size = add_contents(graph, object);
    return size + (may_have_ivars(vm, object) ? add_ivars(graph, object) : 0);
}
