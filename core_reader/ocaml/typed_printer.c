/* Prints a value of a known source type as OCaml's toplevel would, and containers as their
 * contents. A part that does not fit its type is printed without one. */
#include "core_reader/ocaml/containers.h"
#include "core_reader/ocaml/literals.h"
#include "core_reader/ocaml/printer.h"
#include "core_reader/ocaml/snapshot.h"

#include <math.h>

enum { MAX_NESTING = 500 }; /* `type t = T of t [@@unboxed]` nests without end */

/* As an argument, a COMPOUND expression such as `Some 1` or `-1` needs parentheses. */
enum form { SIMPLE, COMPOUND };

static enum form print_value(struct printer *printer, struct typed_word value, size_t depth);

static enum form print_without_type(struct printer *printer, uint64_t word, size_t depth)
{
    size_t start = printer->out->len;
    print_untyped(printer, word, depth);
    char first = printer->out->str[start];
    return first == '-' || g_ascii_isalpha(first) ? COMPOUND : SIMPLE;
}

static enum form print_float(struct printer *printer, uint64_t bits)
{
    double number = as_double(bits);
    literal_float(printer->out, number);
    return signbit(number) && !isnan(number) ? COMPOUND : SIMPLE;
}

/* Prints the first `used` bytes of a string's block, within the limit of length. */
static void print_text(struct printer *printer, address block, uint64_t used, bool keeps_utf8)
{
    g_autoptr(GString) text = g_string_new(NULL);
    int64_t length = 0;
    size_t limit = MIN(used, printer->value->length * BYTES_PER_ELEMENT);
    if (!succeeded(ocaml_read_string(&printer->ocaml->program, block, limit, text, &length))) {
        g_string_append(printer->out, "<unreadable string>");
        return;
    }
    literal_string(printer->out, text, keeps_utf8);
    used = MIN(used, (uint64_t)length);
    if (used > text->len)
        g_string_append_printf(printer->out, "... (%" PRIu64 " bytes)", used);
    printer->budget -= MIN(printer->budget, text->len / BYTES_PER_ELEMENT);
}

static enum form print_string(struct printer *printer, struct typed_word value)
{
    bool is_bytes = g_str_equal(value.type->path, "bytes");
    g_string_append(printer->out, is_bytes ? "Bytes.of_string " : "");
    print_text(printer, value.word, UINT64_MAX, !is_bytes);
    return is_bytes ? COMPOUND : SIMPLE;
}

static void print_omitted(struct printer *printer, uint64_t count)
{
    g_string_append_printf(printer->out, "... (%" PRIu64 " more)", count);
}

static bool is_being_printed(const struct printer *printer, address block)
{
    return g_hash_table_contains(printer->path, GSIZE_TO_POINTER(block));
}

/* NOLINTBEGIN(misc-no-recursion): the nesting is limited */

static enum form print_application(struct printer *printer, const char *function,
                                   struct typed_word argument, size_t depth)
{
    g_string_append_printf(printer->out, "%s ", function);
    size_t start = printer->out->len;
    if (print_value(printer, argument, depth) == COMPOUND)
        g_string_append_c(g_string_insert_c(printer->out, (gssize)start, '('), ')');
    return COMPOUND;
}

/* "{a = 1; b = 2}" or "(1, 2)". The limit of length is for sequences, and does not apply here. */
static void print_fields(struct printer *printer, const struct checked_value *value, size_t depth)
{
    const struct source_constructor *constructor = value->constructor;
    bool is_record = constructor->is_record;
    g_string_append_c(printer->out, is_record ? '{' : '(');
    for (size_t i = 0; i < constructor->field_count; i++) {
        const struct source_field *declared = &constructor->fields[i];
        struct typed_word field;
        g_string_append(printer->out, i == 0 ? "" : is_record ? "; " : ", ");
        if (printer->budget == 0 ||
            !block_field(printer->target, &value->block, i, declared->type, &field)) {
            print_omitted(printer, constructor->field_count - i);
            break;
        }
        if (is_record)
            g_string_append_printf(printer->out, "%s = ", declared->name ?: "_");
        print_value(printer, field, depth + 1);
    }
    g_string_append_c(printer->out, is_record ? '}' : ')');
}

static enum form print_variant(struct printer *printer, const struct source_type *type,
                               const struct checked_value *value, size_t depth)
{
    const struct source_constructor *constructor = value->constructor;
    bool is_polymorphic = type->kind == TYPE_POLYVARIANT;
    g_string_append(printer->out, is_polymorphic ? "`" : "");
    const char *name = g_str_equal(constructor->name, "::") ? "(::)" : constructor->name;
    if (constructor->field_count == 0) {
        g_string_append(printer->out, name);
        return SIMPLE;
    }
    struct typed_word argument;
    if (constructor->field_count == 1 && !constructor->is_record &&
        block_field(printer->target, &value->block, is_polymorphic ? 1 : 0,
                    constructor->fields[0].type, &argument))
        return print_application(printer, name, argument, depth + 1);
    g_string_append_printf(printer->out, "%s ", name);
    print_fields(printer, value, depth);
    return COMPOUND;
}

static enum form print_unboxed(struct printer *printer, struct typed_word value, size_t depth)
{
    size_t count = 0;
    const struct source_constructor *constructor = source_type_constructors(value.type, &count);
    if (count != 1 || constructor->field_count != 1)
        return print_without_type(printer, value.word, depth);
    value.type = constructor->fields[0].type;
    if (!constructor->is_record)
        return print_application(printer, constructor->name, value, depth);
    if (constructor->name)
        g_string_append_printf(printer->out, "%s ", constructor->name);
    g_string_append_printf(printer->out, "{%s = ", constructor->fields[0].name);
    print_value(printer, value, depth);
    g_string_append_c(printer->out, '}');
    return constructor->name ? COMPOUND : SIMPLE;
}

static enum form print_lazy(struct printer *printer, struct typed_word value,
                            const struct block *block, size_t depth)
{
    bool is_forcing = block->tag == FORCING_TAG && printer->ocaml->version->has_domains;
    if (block->tag == LAZY_TAG || is_forcing) {
        g_string_append(printer->out, is_forcing ? "<lazy (forcing)>" : "<lazy>");
        return SIMPLE;
    }
    struct typed_word forced = {block->tag == FORWARD_TAG ? block->words[1] : value.word,
                                value.type->arguments[0]};
    return print_application(printer, "lazy", forced, depth);
}

static void print_array(struct printer *printer, const struct source_type *type,
                        const struct block *block, size_t depth)
{
    g_string_append(printer->out, "[|");
    for (uint64_t i = 0; i < block->count; i++) {
        struct typed_word element;
        g_string_append(printer->out, i ? "; " : "");
        if (i == printer->value->length || printer->budget == 0 ||
            !block_field(printer->target, block, i, type->arguments[0], &element)) {
            print_omitted(printer, block->count - i);
            break;
        }
        print_value(printer, element, depth + 1);
    }
    g_string_append(printer->out, "|]");
}

static void print_list(struct printer *printer, const struct source_type *type,
                       struct checked_value cell, size_t depth)
{
    g_autoptr(GPtrArray) entered = g_ptr_array_new();
    const struct source_type *element = cell.constructor->fields[0].type;
    g_string_append_c(printer->out, '[');
    for (;;) {
        print_value(printer, (struct typed_word){cell.block.words[1], element}, depth + 1);
        struct typed_word tail = {cell.block.words[2], type};
        if (tail.word == EMPTY_LIST)
            break;
        g_string_append(printer->out, "; ");
        if (is_being_printed(printer, tail.word)) {
            g_string_append(printer->out, "<cycle>");
            break;
        }
        if (entered->len + 1 == printer->value->length || printer->budget == 0 ||
            !value_check(printer->target, tail, &cell)) {
            g_string_append_printf(printer->out, "... <%#" PRIx64 ">", tail.word);
            break;
        }
        g_hash_table_add(printer->path, GSIZE_TO_POINTER(tail.word));
        g_ptr_array_add(entered, GSIZE_TO_POINTER(tail.word));
    }
    g_string_append_c(printer->out, ']');
    for (size_t i = 0; i < entered->len; i++)
        g_hash_table_remove(printer->path, entered->pdata[i]);
}

/* "Hashtbl [(1, "one"); (2, "two")]" or "Set [1; 2]" */
static void print_contents(struct printer *printer, const struct contents *contents, size_t depth)
{
    const struct typed_word *next = (void *)contents->values->data;
    g_string_append_printf(printer->out, "%s [", contents->module);
    for (uint64_t i = 0; i < contents->count; i++) {
        g_string_append(printer->out, i ? "; " : "");
        if (i == contents->limit || printer->budget == 0) {
            if (contents->is_count_short)
                g_string_append(printer->out, "...");
            else
                print_omitted(printer, contents->count - i);
            break;
        }
        if (contents->has_keys) {
            g_string_append_c(printer->out, '(');
            print_value(printer, *next++, depth + 1);
            g_string_append(printer->out, ", ");
        }
        print_value(printer, *next++, depth + 1);
        g_string_append(printer->out, contents->has_keys ? ")" : "");
    }
    g_string_append_c(printer->out, ']');
}

/* Prints nothing unless the value is a consistent container of the standard library. */
static bool print_container(struct printer *printer, struct typed_word value, size_t depth)
{
    address bytes = 0;
    uint64_t length = 0;
    if (buffer_read(printer->target, value, &bytes, &length)) {
        g_string_append(printer->out, "Buffer ");
        print_text(printer, bytes, length, true);
        return true;
    }
    g_autoptr(GArray) values = g_array_new(false, false, sizeof(struct typed_word));
    struct contents contents = {.values = values,
                                .limit = MIN(printer->value->length, printer->budget)};
    if (!container_read(printer->target, value, &contents))
        return false;
    print_contents(printer, &contents, depth);
    return true;
}

static enum form print_structure(struct printer *printer, struct typed_word value,
                                 const struct checked_value *checked, size_t depth)
{
    const struct source_type *type = value.type;
    if (print_container(printer, value, depth))
        return COMPOUND;
    if (type->kind == TYPE_ARRAY)
        print_array(printer, type, &checked->block, depth);
    else if (g_str_equal(type->path, "list") && checked->block.count == 2)
        print_list(printer, type, *checked, depth);
    else if (type->kind == TYPE_VARIANT || type->kind == TYPE_POLYVARIANT)
        return print_variant(printer, type, checked, depth);
    else
        print_fields(printer, checked, depth);
    return SIMPLE;
}

/* Prints a structure unless it closes a cycle, or lies too deep. */
static enum form enter_structure(struct printer *printer, struct typed_word value,
                                 const struct checked_value *checked, size_t depth)
{
    if (checked->block.count == 0)
        return print_structure(printer, value, checked, depth);
    enum form form = SIMPLE;
    if (is_being_printed(printer, value.word)) {
        g_string_append(printer->out, "<cycle>");
    } else if (depth >= printer->value->depth) {
        g_string_append_printf(printer->out, "<%#" PRIx64 ">", value.word);
    } else {
        g_hash_table_add(printer->path, GSIZE_TO_POINTER(value.word));
        form = print_structure(printer, value, checked, depth);
        g_hash_table_remove(printer->path, GSIZE_TO_POINTER(value.word));
    }
    return form;
}

static enum form print_by_kind(struct printer *printer, struct typed_word value, size_t depth)
{
    struct checked_value checked;
    bool may_nest = printer->nesting < MAX_NESTING;
    if (value.type->is_unboxed && may_nest)
        return print_unboxed(printer, value, depth);
    if (value.is_flat)
        return print_float(printer, value.word);
    if (!may_nest || !value_check(printer->target, value, &checked) ||
        value.type->kind == TYPE_INT || value.type->kind == TYPE_BOXED_INT)
        return print_without_type(printer, value.word, depth);
    printer->budget -= printer->budget > 0;
    switch (value.type->kind) {
    case TYPE_CHAR:
        literal_char(printer->out, (unsigned char)(value.word >> 1));
        return SIMPLE;
    case TYPE_FLOAT:
        return print_float(printer, checked.block.words[1]);
    case TYPE_STRING:
        return print_string(printer, value);
    case TYPE_FUNCTION:
        g_string_append(printer->out, "<fun>");
        return SIMPLE;
    case TYPE_LAZY:
        return print_lazy(printer, value, &checked.block, depth);
    default:
        return enter_structure(printer, value, &checked, depth);
    }
}

static enum form print_value(struct printer *printer, struct typed_word value, size_t depth)
{
    printer->nesting++;
    printer->budget -= value.is_flat && printer->budget > 0;
    enum form form = print_by_kind(printer, value, depth);
    printer->nesting--;
    return form;
}

/* NOLINTEND(misc-no-recursion) */

void print_typed(struct printer *printer, struct typed_word value)
{
    print_value(printer, value, 0);
}
