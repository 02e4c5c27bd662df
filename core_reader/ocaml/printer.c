/* Prints a value as OCaml's toplevel would, as far as that is possible without its type. */
#include "core_reader/ocaml/printer.h"

#include "core_reader/ocaml/bigarray.h"
#include "core_reader/ocaml/graph.h"
#include "core_reader/ocaml/snapshot.h"
#include "core_reader/ocaml/typed_modules.h"

enum { MAX_TUPLE_SIZE = 32 };

static const char *type_of(const struct printer *printer, const struct block *block)
{
    uint32_t type = type_of_block(printer->types, block->words[0], block->words + 1);
    return printer->type_names->pdata[type];
}

struct error *ocaml_read_string(struct program *program, address block, size_t limit, GString *text,
                                int64_t *length)
{
    struct target *target = program->target;
    uint64_t header = 0;
    uint64_t last = 0;
    TRY(target_read_word(target, block - WORD, &header));
    if (header_tag(header) != STRING_TAG || header_fields(header) == 0)
        return NULL;
    TRY(target_read_word(target, block + (header_fields(header) - 1) * WORD, &last));
    *length = (int64_t)(header_fields(header) * WORD - 1 - MIN(string_padding(last), WORD - 1));
    g_string_set_size(text, MIN((size_t)*length, limit));
    return target_read(target, block, text->str, text->len);
}

static void print_string(struct printer *printer, const struct block *block)
{
    g_autoptr(GString) text = g_string_new(NULL);
    int64_t length = 0;
    if (succeeded(ocaml_read_string(&printer->ocaml->program, block->at,
                                    printer->value->length * BYTES_PER_ELEMENT, text, &length)))
        append_quoted(printer->out, text->str, text->len, (uint64_t)length);
    else
        g_string_append(printer->out, "<unreadable string>");
    printer->budget -= MIN(printer->budget, text->len / BYTES_PER_ELEMENT);
}

/* NOLINTBEGIN(misc-no-recursion): the depth is limited */

static void print_fields(struct printer *printer, const struct block *block, uint64_t first,
                         const char *separator, size_t depth)
{
    for (uint64_t i = first; i < block->count; i++) {
        uint64_t field = 0;
        g_string_append(printer->out, i > first ? separator : "");
        if (i - first == printer->value->length || printer->budget == 0 ||
            !succeeded(target_read_word(printer->target, block->at + i * WORD, &field))) {
            g_string_append_printf(printer->out, "... (%" PRIu64 " more)", block->count - i);
            return;
        }
        if (block->tag == DOUBLE_ARRAY_TAG)
            append_float(printer->out, as_double(field), ".");
        else
            print_untyped(printer, field, depth + 1);
    }
}

static bool read_cell(struct target *target, uint64_t value, struct block *cell)
{
    return read_block(target, value, cell) && cell->tag == 0 && cell->count == 2;
}

static uint64_t tail_of(const struct block *cell)
{
    return cell->words[2];
}

/* A list is a chain of pairs that ends in [], or that is longer than what would be printed. */
static bool is_list(const struct printer *printer, struct block cell)
{
    for (size_t i = 0; i <= printer->value->length; i++) {
        if (tail_of(&cell) == EMPTY_LIST)
            return true;
        if (!read_cell(printer->target, tail_of(&cell), &cell))
            return false;
    }
    return true;
}

static void print_list(struct printer *printer, struct block cell, size_t depth)
{
    g_autoptr(GPtrArray) entered = g_ptr_array_new();
    g_string_append_c(printer->out, '[');
    for (;;) {
        print_untyped(printer, cell.words[1], depth + 1);
        address tail = tail_of(&cell);
        if (tail == EMPTY_LIST)
            break;
        bool is_cycle = g_hash_table_contains(printer->path, GSIZE_TO_POINTER(tail));
        if (is_cycle || entered->len + 1 == printer->value->length || printer->budget == 0 ||
            !read_cell(printer->target, tail, &cell)) {
            g_string_append_printf(printer->out,
                                   is_cycle ? "; <cycle to %#" PRIx64 ">" : "; ... <%#" PRIx64 ">",
                                   tail);
            break;
        }
        g_string_append(printer->out, "; ");
        g_hash_table_add(printer->path, GSIZE_TO_POINTER(tail));
        g_ptr_array_add(entered, GSIZE_TO_POINTER(tail));
    }
    g_string_append_c(printer->out, ']');
    for (size_t i = 0; i < entered->len; i++)
        g_hash_table_remove(printer->path, entered->pdata[i]);
}

static void print_custom(struct printer *printer, const struct block *block)
{
    const char *type = type_of(printer, block);
    int64_t number = (int64_t)block->words[2];
    struct bigarray bigarray;
    if (g_str_equal(type, "custom int32")) {
        g_string_append_printf(printer->out, "%dl", (int32_t)number);
    } else if (g_str_equal(type, "custom int64") || g_str_equal(type, "custom nativeint")) {
        g_string_append_printf(printer->out, "%" PRId64 "%c", number,
                               strstr(type, "64") ? 'L' : 'n');
    } else if (g_str_equal(type, BIGARRAY_TYPE) && block->count <= FIRST_FIELDS &&
               bigarray_decode(block->words + 1, &bigarray)) {
        g_string_append(printer->out, "<bigarray");
        for (size_t i = 0; i < bigarray.dimension_count; i++)
            g_string_append_printf(printer->out, "%c%" PRIu64, i ? 'x' : ' ',
                                   bigarray.dimensions[i]);
        g_string_append_printf(printer->out, ", %" PRIu64 " bytes>", bigarray.size);
    } else {
        g_string_append_printf(printer->out, "<%s>", type);
    }
}

/* "<closure f: 1, 2>" */
static void print_opaque(struct printer *printer, const struct block *block, uint64_t first,
                         size_t depth)
{
    g_string_append_printf(printer->out, "<%s%s", type_of(printer, block),
                           first < block->count ? ": " : "");
    print_fields(printer, block, first, ", ", depth);
    g_string_append_c(printer->out, '>');
}

static void print_structure(struct printer *printer, const struct block *block, size_t depth)
{
    bool is_array = block->tag == DOUBLE_ARRAY_TAG ||
                    (block->tag == 0 && (block->count == 0 || block->count > MAX_TUPLE_SIZE));
    if (block->tag == 0 && block->count == 2 && is_list(printer, *block)) {
        print_list(printer, *block, depth);
        return;
    }
    if (block->tag && !is_array)
        g_string_append_printf(printer->out, "Tag%u ", block->tag);
    g_string_append(printer->out, is_array ? "[|" : "(");
    print_fields(printer, block, 0, is_array ? "; " : ", ", depth);
    g_string_append(printer->out, is_array ? "|]" : ")");
}

static void print_container(struct printer *printer, const struct block *block, size_t depth)
{
    bool is_opaque = block->tag == ABSTRACT_TAG ||
                     (block->tag == CONTINUATION_TAG && printer->ocaml->version->has_domains);
    if (is_opaque) {
        print_opaque(printer, block, block->count, depth);
    } else if (block->tag == CLOSURE_TAG) {
        print_opaque(printer, block, closure_environment(block->words[1 + CLOSURE_INFO]), depth);
    } else if (block->tag == LAZY_TAG) {
        print_opaque(printer, block, 0, depth);
    } else if (block->tag == OBJECT_TAG) {
        /* An object starts with its methods and its id, and an exception with its name. */
        struct block first;
        bool is_exception =
            read_block(printer->target, block->words[1], &first) && first.tag == STRING_TAG;
        g_string_append(printer->out, is_exception ? "exception " : "");
        if (is_exception)
            print_string(printer, &first);
        else
            print_opaque(printer, block, 2, depth);
    } else if (block->tag == FORWARD_TAG) {
        g_string_append(printer->out, "lazy ");
        print_untyped(printer, block->words[1], depth + 1);
    } else {
        print_structure(printer, block, depth);
    }
}

void print_untyped(struct printer *printer, uint64_t value, size_t depth)
{
    struct block block;
    void *key = GSIZE_TO_POINTER(value);
    printer->budget -= printer->budget > 0;
    if (value & 1) {
        g_string_append_printf(printer->out, "%" PRId64, (int64_t)value >> 1);
    } else if (!read_whole_block(printer->target, value, &block)) {
        g_string_append_printf(printer->out, "<unreadable %#" PRIx64 ">", value);
    } else if (block.tag == STRING_TAG) {
        print_string(printer, &block);
    } else if (block.tag == DOUBLE_TAG) {
        append_float(printer->out, as_double(block.words[1]), ".");
    } else if (block.tag == CUSTOM_TAG) {
        print_custom(printer, &block);
    } else if (g_hash_table_contains(printer->path, key)) {
        g_string_append_printf(printer->out, "<cycle to %#" PRIx64 ">", value);
    } else if (depth >= printer->value->depth && block.count) {
        g_string_append_printf(printer->out, "<%#" PRIx64 ">", value);
    } else {
        g_hash_table_add(printer->path, key);
        print_container(printer, &block, depth);
        g_hash_table_remove(printer->path, key);
    }
}

/* NOLINTEND(misc-no-recursion) */

/* Any word can look like a header, so only a walk of the region shows where a block starts. */
static struct error *find_block(struct graph *graph, address *at)
{
    struct region *region = range_find(graph->regions, *at);
    if (!region) {
        uint64_t header = target_peek_word(graph->target, *at - WORD);
        const struct mapping *mapping = target_mapping_at(graph->target, *at);
        bool is_static = *at % WORD == 0 && (header & COLOUR_MASK) == STATIC_COLOUR &&
                         header_fields(header) <= UINT32_MAX && mapping && mapping->path;
        return is_static ? NULL : no_object_at(*at);
    }
    TRY(region_view(graph->target, region));
    TRY(blocks_add(graph, region));
    object_id object = heap_find_around(graph->heap, *at);
    if (object == NO_OBJECT)
        return no_object_at(*at);
    *at = heap_address_of(graph->heap, object);
    return NULL;
}

/* A function that is asked for by itself is printed with its name and variables, not as <fun>. */
static void print_outermost(struct printer *printer, const struct source_type *type)
{
    struct typed_word value = {printer->value->at, type};
    struct checked_value checked;
    if (type && type->kind != TYPE_FUNCTION && value_check(printer->target, value, &checked)) {
        printer->value->type = type->name;
        print_typed(printer, value);
    } else {
        print_untyped(printer, value.word, 0);
    }
}

/* `declared` is the type of a top-level value. It is NULL for an address that the user gave. */
static struct error *show(struct ocaml *ocaml, const struct source_type *declared,
                          struct printed_value *value)
{
    CLEANUP(mutators) struct mutators *mutators = NULL;
    TRY(mutators_read(ocaml, &mutators));
    g_autoptr(GHashTable) path = g_hash_table_new(NULL, NULL);
    struct printer printer = {
        ocaml,       ocaml->target, .value = value, .out = value->text, .budget = value->budget,
        .path = path};
    if (value->is_value && value->at & 1) {
        value->type = "int";
        print_outermost(&printer, declared);
        return NULL;
    }
    CLEANUP(snapshot) struct snapshot *unused = snapshot_create();
    CLEANUP(graph) struct graph *graph = NULL;
    TRY(graph_create(mutators, unused, &graph));
    CLEANUP(error) struct error *error = declared ? NULL : find_block(graph, &value->at);
    /* The value may be in the heap of a domain whose thread is missing. */
    if (error && !(value->is_value && mutators->lacks_domains))
        return g_steal_pointer(&error);
    printer.types = graph->types;
    printer.type_names = graph->heap->type_names;
    struct block block;
    if (!read_whole_block(graph->target, value->at, &block))
        return no_object_at(value->at);
    value->warning = mutators->phase == IN_MINOR
                         ? "a minor collection was moving blocks, so parts of this may be wrong."
                         : NULL;
    value->type = type_of(&printer, &block);
    value->size = (block.count + 1) * WORD;
    if (!declared && value->search_limit)
        declared = source_type_of_block(ocaml, value->at, value->search_limit);
    print_outermost(&printer, declared);
    return NULL;
}

struct error *ocaml_show(struct program *program, struct printed_value *value)
{
    struct ocaml *ocaml = (struct ocaml *)program;
    TRY(show(ocaml, NULL, value));
    /* GDB's `print` would repeat the warning of stale build files for every value. */
    if (!value->warning && value->search_limit == SIZE_MAX)
        value->warning = typed_modules_of(ocaml)->warning;
    return NULL;
}

struct error *ocaml_show_named(struct program *program, const char *name,
                               struct printed_value *value)
{
    struct named_value found;
    if (!source_value_named((struct ocaml *)program, name, &found))
        return NULL;
    value->at = found.word;
    value->is_value = true;
    if (found.may_be_unset)
        value->warning = "this value may not have been computed yet: it is stored as 0, and the "
                         "top level of its module has not finished.";
    return show((struct ocaml *)program, found.type, value);
}
