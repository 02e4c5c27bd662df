/* Prints an object as GDB would, where its type is known; else as its words, or as a string. */
#include "core_reader/boehm/graph.h"
#include "core_reader/native/names.h"

#include <inttypes.h>

/* NOLINTBEGIN(misc-no-recursion): the depth is limited */

struct printer {
    const struct graph *graph;
    struct printed_value *value;
    GString *out;
    GHashTable *open; /* the objects that are being printed */
};

static bool is_text(const char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        if (g_ascii_iscntrl(bytes[i]) && !g_ascii_isspace(bytes[i]))
            return false;
    }
    return true;
}

/* Reads printable text up to a NUL, which must come before `end`. */
static bool read_text(struct target *target, address at, address end, size_t limit, GString *text,
                      int64_t *length)
{
    g_autofree char *whole = NULL;
    if (!succeeded(target_read_string(target, at, end - at, &whole)) || !*whole ||
        !is_text(whole, strlen(whole)) || !g_utf8_validate(whole, -1, NULL))
        return false;
    *length = (int64_t)strlen(whole);
    g_string_append_len(g_string_truncate(text, 0), whole, (gssize)MIN((size_t)*length, limit));
    return true;
}

void boehm_read_text(const struct gc *gc, address object, size_t limit, GString *text,
                     int64_t *length)
{
    uint64_t size = 0;
    struct range bytes;
    if (!is_atomic_object(gc, object, &size))
        return;
    if (!gc->host || !gc->host->string_text(gc->target, object, size, &bytes)) {
        read_text(gc->target, object, object + size, limit, text, length);
        return;
    }
    g_string_set_size(text, MIN(bytes.end - bytes.start, limit));
    if (succeeded(target_read(gc->target, bytes.start, text->str, text->len)))
        *length = (int64_t)(bytes.end - bytes.start);
}

static bool print_text(struct printer *printer, address at, address end)
{
    g_autoptr(GString) text = g_string_new(NULL);
    int64_t length = 0;
    if (!read_text(printer->graph->gc->target, at, end, printer->value->length * BYTES_PER_ELEMENT,
                   text, &length))
        return false;
    append_quoted(printer->out, text->str, text->len, (uint64_t)length);
    return true;
}

static void print_object(struct printer *printer, object_id object, size_t depth);

static void print_word(struct printer *printer, uint64_t word, size_t depth)
{
    const struct graph *graph = printer->graph;
    object_id object = object_held_by(graph, word, true);
    struct symbol symbol;
    if (object != NO_OBJECT && heap_address_of(graph->heap, object) == word && depth > 0 &&
        printer->value->budget > 0 &&
        !g_hash_table_contains(printer->open, GUINT_TO_POINTER(object)))
        print_object(printer, object, depth);
    else if (object != NO_OBJECT)
        g_string_append_printf(printer->out, "<%#" PRIx64 ">", word);
    else if (native_symbol_at(graph->gc->target, word, &symbol))
        g_string_append_printf(printer->out, "%#" PRIx64 " <%s>", word, native_name(symbol.name));
    else
        g_string_append_printf(printer->out, "%#" PRIx64, word);
}

static void print_number(struct printer *printer, const struct native_type *type, uint64_t bits)
{
    float single;
    memcpy(&single, &bits, sizeof single);
    int unused = (int)(8 * (WORD - type->size));
    if (type->kind == KIND_FLOAT && type->size == sizeof single)
        g_string_append_printf(printer->out, "%.9g", single);
    else if (type->kind == KIND_FLOAT)
        append_float(printer->out, as_double(bits), "");
    else if (type->is_signed)
        g_string_append_printf(printer->out, "%" PRId64, (int64_t)(bits << unused) >> unused);
    else
        g_string_append_printf(printer->out, "%" PRIu64, bits);
}

static void print_value(struct printer *printer, const struct native_type *type,
                        struct range memory, size_t depth);

static void print_members(struct printer *printer, const struct native_type *type,
                          struct range memory, size_t depth)
{
    g_string_append_c(printer->out, '{');
    for (size_t i = 0; i < type->members->len; i++) {
        const struct member *member = &g_array_index(type->members, struct member, i);
        g_string_append_printf(printer->out, "%s%s%s", i ? ", " : "", member->name ?: "",
                               member->name ? " = " : "");
        print_value(printer, member->type,
                    (struct range){memory.start + member->offset, memory.end}, depth);
    }
    g_string_append_c(printer->out, '}');
}

static void print_elements(struct printer *printer, const struct native_type *element,
                           struct range memory, size_t depth)
{
    if (element->kind == KIND_CHAR && print_text(printer, memory.start, memory.end))
        return;
    uint64_t count = (memory.end - memory.start) / element->size;
    uint64_t shown = 0;
    g_string_append_c(printer->out, '{');
    for (; shown < MIN(count, printer->value->length) && printer->value->budget > 0; shown++) {
        g_string_append(printer->out, shown ? ", " : "");
        print_value(printer, element,
                    (struct range){memory.start + shown * element->size, memory.end}, depth);
    }
    if (shown < count)
        g_string_append_printf(printer->out, "%s... (%" PRIu64 " more)", shown ? ", " : "",
                               count - shown);
    g_string_append_c(printer->out, '}');
}

/* `memory` runs to the end of the object. */
static void print_value(struct printer *printer, const struct native_type *type,
                        struct range memory, size_t depth)
{
    uint64_t bits = 0;
    printer->value->budget -= printer->value->budget > 0;
    bool is_known = type->kind != KIND_OPAQUE && memory.start <= memory.end &&
                    type->size <= memory.end - memory.start;
    if (is_known && !type->is_flexible)
        memory.end = memory.start + type->size;
    if (is_known && type->kind == KIND_STRUCT)
        print_members(printer, type, memory, depth);
    else if (is_known && type->kind == KIND_ARRAY)
        print_elements(printer, type->element, memory, depth);
    else if (!is_known || type->size == 0 || type->size > WORD ||
             !succeeded(target_read(printer->graph->gc->target, memory.start, &bits, type->size)))
        g_string_append_c(printer->out, '?');
    else if (type->kind == KIND_POINTER)
        print_word(printer, bits, depth);
    else
        print_number(printer, type, bits);
}

static void print_object(struct printer *printer, object_id object, size_t depth)
{
    static const struct native_type any_word = {KIND_POINTER, WORD};
    const struct graph *graph = printer->graph;
    address at = heap_address_of(graph->heap, object);
    struct range memory = {at, at + heap_size_of(graph->heap, object)};
    const struct object_type *declared = object_type_of(graph, object);
    if (graph->classes && graph->gc->host->print(graph->classes, object, depth, printer->value))
        return;
    g_hash_table_add(printer->open, GUINT_TO_POINTER(object));
    if (declared && declared->type->kind != KIND_OPAQUE)
        print_value(printer, declared->type, memory, depth - 1);
    else if (block_at(&graph->blocks, at)->descriptor || !print_text(printer, at, memory.end))
        print_elements(printer, &any_word, memory, depth - 1);
    g_hash_table_remove(printer->open, GUINT_TO_POINTER(object));
}
/* NOLINTEND(misc-no-recursion) */

struct error *boehm_print_value(const struct gc *gc, struct printed_value *value)
{
    CLEANUP(snapshot) struct snapshot *snapshot = snapshot_create();
    __attribute__((cleanup(graph_clear))) struct graph graph;
    TRY(graph_open(gc, snapshot, &graph));
    object_id object = heap_find_around(graph.heap, value->at);
    if (object == NO_OBJECT)
        return no_object_at(value->at);
    value->at = heap_address_of(graph.heap, object);
    value->type = heap_type_of(graph.heap, object);
    value->size = heap_size_of(graph.heap, object);
    g_autoptr(GHashTable) open = g_hash_table_new(NULL, NULL);
    print_object(&(struct printer){&graph, value, value->text, open}, object, value->depth);
    return NULL;
}
