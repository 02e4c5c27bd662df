/* Prints Ruby values as Kernel#inspect would, without running any of the program's code. */
#include "core_reader/ruby/frames.h"
#include "core_reader/ruby/ivars.h"
#include "core_reader/ruby/names.h"
#include "core_reader/ruby/pages.h"
#include "core_reader/ruby/reader.h"

#include <math.h>

enum { TRUE_VALUE = 0x14 };

struct printer {
    struct vm *vm;
    struct printed_value *value;
    GString *out;
    size_t budget;    /* values left to print; sharing can make a small graph huge */
    GHashTable *path; /* the enclosing objects, to detect cycles */
};

/* The state of printing one object's elements. */
struct sequence {
    struct printer *printer;
    size_t depth;
    address members;   /* of a Struct */
    const char *first; /* printed before the first element */
    uint64_t count, shown;
};

static void print(struct printer *printer, uint64_t value, size_t depth);

static void print_float(GString *out, double number)
{
    if (isfinite(number))
        append_float(out, number, ".0");
    else
        g_string_append(out, isnan(number) ? "NaN" : number > 0 ? "Infinity" : "-Infinity");
}

/* Most floats are immediates (flonums): rotated by three bits, with two exponent bits left out. */
static double flonum_of(uint64_t value)
{
    if (value == UINT64_C(0x8000000000000002))
        return 0;
    uint64_t bits = (2 - (value >> 63)) | (value & ~UINT64_C(3));
    return as_double(bits >> 3 | bits << 61);
}

static void print_symbol_name(GString *out, const char *name)
{
    if (g_regex_match_simple("^[[:alpha:]_]\\w*[?!]?\\z", name, 0, 0))
        g_string_append(out, name);
    else
        append_quoted(out, name, strlen(name), 0);
}

static bool print_immediate(struct printer *printer, uint64_t value)
{
    enum { FLONUM_MASK = 3, FLONUM_TAG = 2 };
    struct vm *vm = printer->vm;
    GString *out = printer->out;
    const char *symbol = symbol_name(vm, value);
    if (symbol)
        print_symbol_name(g_string_append_c(out, ':'), symbol);
    else if (is_reference(vm, value))
        return false;
    else if (is_fixnum(value))
        g_string_append_printf(out, "%" PRId64, fixnum_of(value));
    else if ((value & FLONUM_MASK) == FLONUM_TAG)
        print_float(out, flonum_of(value));
    else if (value == vm->layout->value.nil)
        g_string_append(out, "nil");
    else
        g_string_append(out, value == TRUE_VALUE ? "true" : value ? "#<undefined>" : "false");
    return true;
}

static void print_string(struct printer *printer, const struct object *string)
{
    g_autoptr(GString) text = g_string_new(NULL);
    uint64_t length =
        string_read(printer->vm, string, printer->value->length * BYTES_PER_ELEMENT, text);
    append_quoted(printer->out, text->str, text->len, length);
    printer->budget -= MIN(printer->budget, text->len / BYTES_PER_ELEMENT);
}

/* For an integer of more than two words, prints only the size. */
static void print_bignum(struct printer *printer, const struct object *bignum)
{
    enum { IS_POSITIVE = 0x2000 };
    struct span digits = bignum_span(printer->vm, bignum);
    unsigned __int128 number = 0;
    if (digits.count > sizeof number) {
        g_string_append_printf(printer->out, "#<Integer of %" PRIu64 " bytes>", digits.count);
        return;
    }
    vm_read(printer->vm, digits.at, &number, digits.count);
    g_string_append(printer->out, bignum->flags & IS_POSITIVE ? "" : "-");
    size_t start = printer->out->len;
    do
        g_string_insert_c(printer->out, (gssize)start, (char)('0' + number % 10));
    while (number /= 10);
}

/* Returns whether to print the next element and, if so, prints the separator. */
static bool begin_element(struct sequence *sequence)
{
    const struct printer *printer = sequence->printer;
    if (sequence->count++ > sequence->shown || sequence->shown == printer->value->length ||
        printer->budget == 0)
        return false;
    g_string_append(printer->out, sequence->shown++ ? ", " : sequence->first);
    return true;
}

static void end_sequence(const struct sequence *sequence, const char *closing)
{
    GString *out = sequence->printer->out;
    if (sequence->count > sequence->shown)
        g_string_append_printf(out, "%s... (%" PRIu64 " more)",
                               sequence->shown ? ", " : sequence->first,
                               sequence->count - sequence->shown);
    g_string_append(out, closing);
}

/* NOLINTBEGIN(misc-no-recursion): the depth is limited */

static void print_element(void *context, uint64_t index, uint64_t value)
{
    struct sequence *sequence = context;
    struct printer *printer = sequence->printer;
    if (!begin_element(sequence))
        return;
    const char *name =
        symbol_name(printer->vm, array_element(printer->vm, sequence->members, index));
    if (name)
        g_string_append_printf(printer->out, "%s=", name);
    print(printer, value, sequence->depth + 1);
}

static void print_pair(void *context, uint64_t key, uint64_t value)
{
    struct sequence *sequence = context;
    struct printer *printer = sequence->printer;
    if (!begin_element(sequence))
        return;
    const char *symbol = symbol_name(printer->vm, key);
    if (symbol)
        print_symbol_name(printer->out, symbol);
    else
        print(printer, key, sequence->depth + 1);
    g_string_append(printer->out, symbol ? ": " : " => ");
    print(printer, value, sequence->depth + 1);
}

static void print_ivar(void *context, uint64_t serial, uint64_t value)
{
    struct sequence *sequence = context;
    struct printer *printer = sequence->printer;
    const char *name = serial_name(printer->vm, serial);
    if (!name || *name != '@' || value == printer->vm->layout->value.undefined ||
        !begin_element(sequence))
        return;
    g_string_append_printf(printer->out, "%s=", name);
    print(printer, value, sequence->depth + 1);
}

static void print_span(struct sequence *sequence, const struct object *object, struct span span)
{
    uint64_t count = span.count;
    span.count = MIN(count, sequence->printer->value->length);
    span_each(sequence->printer->vm, object, span, print_element, sequence);
    sequence->count = count;
}

static void print_range(struct printer *printer, const struct object *range, size_t depth)
{
    struct vm *vm = printer->vm;
    uint64_t fields[3];
    vm_read(vm, struct_span(vm, range).at, fields, sizeof fields);
    for (size_t i = 0; i < 2; i++) {
        g_string_append(printer->out, i == 0 ? "" : fields[2] == TRUE_VALUE ? "..." : "..");
        if (fields[i] != vm->layout->value.nil)
            print(printer, fields[i], depth + 1);
    }
}

static void print_contents(struct printer *printer, const struct object *object, size_t depth)
{
    struct vm *vm = printer->vm;
    GString *out = printer->out;
    const char *type = type_name_of(vm, object);
    struct sequence sequence = {printer, depth, .first = ""};
    if (type_of(object) == T_ARRAY) {
        g_string_append_c(out, '[');
        print_span(&sequence, object, array_span(vm, object));
        end_sequence(&sequence, "]");
    } else if (type_of(object) == T_HASH) {
        g_string_append_c(out, '{');
        hash_each(vm, object, print_pair, &sequence);
        end_sequence(&sequence, "}");
    } else if (type_of(object) == T_STRUCT && g_str_equal(type, "Range")) {
        print_range(printer, object, depth);
    } else if (type_of(object) == T_STRUCT) {
        g_string_append_printf(out, "#<struct %s", type);
        sequence.first = " ";
        sequence.members = struct_members(vm, field_of(vm, object, OBJECT_CLASS));
        print_span(&sequence, object, struct_span(vm, object));
        end_sequence(&sequence, ">");
    } else {
        g_string_append_printf(out, "#<%s:%#" PRIx64, type, object->at);
        sequence.first = " ";
        ivars_each(vm, object, print_ivar, &sequence);
        end_sequence(&sequence, ">");
    }
}

static bool print_leaf(struct printer *printer, const struct object *object)
{
    struct vm *vm = printer->vm;
    GString *out = printer->out;
    address body = iseq_body(vm, object->at);
    if (type_of(object) == T_NONE)
        g_string_append_printf(out, "#<no object at %#" PRIx64 ">", object->at);
    else if (type_of(object) == T_STRING)
        print_string(printer, object);
    else if (type_of(object) == T_FLOAT)
        print_float(out, as_double(field_of(vm, object, OBJECT_BODY)));
    else if (type_of(object) == T_BIGNUM)
        print_bignum(printer, object);
    else if (type_of(object) == T_REGEXP)
        g_string_append_printf(out, "/%s/",
                               string_text(vm, field_of(vm, object, REGEXP_SOURCE)) ?: "");
    else if (is_module(object) && class_name(vm, object->at))
        g_string_append(out, class_name(vm, object->at));
    else if (body)
        g_string_append_printf(out, "#<(code) %s at %s:%d>", code_label(vm, body, 0),
                               code_path(vm, body) ?: "?", code_first_line(vm, body));
    else
        return false;
    return true;
}

static void print(struct printer *printer, uint64_t value, size_t depth)
{
    printer->budget -= printer->budget > 0;
    struct object object = object_at(printer->vm, value);
    if (print_immediate(printer, value) || print_leaf(printer, &object))
        return;
    if (depth >= printer->value->depth ||
        !g_hash_table_add(printer->path, GSIZE_TO_POINTER(value))) {
        g_string_append_printf(printer->out, "#<%s:%#" PRIx64 " ...>",
                               type_name_of(printer->vm, &object), value);
        return;
    }
    print_contents(printer, &object, depth);
    g_hash_table_remove(printer->path, GSIZE_TO_POINTER(value));
}

/* NOLINTEND(misc-no-recursion) */

struct error *ruby_print_value(struct program *program, struct printed_value *value)
{
    CLEANUP(vm) struct vm *vm = NULL;
    TRY(ruby_open_vm(program, &vm));
    value->type = "immediate";
    if (value->is_value && print_immediate(&(struct printer){vm, value, value->text}, value->at))
        return vm_take_failure(vm);
    g_autoptr(GArray) pages = g_array_new(false, false, sizeof(struct page));
    CLEANUP(error) struct error *error = pages_list(vm, pages);
    const struct page *page = range_find(pages, value->at);
    if (!page)
        return error ? g_steal_pointer(&error) : no_object_at(value->at);
    struct object object =
        object_at(vm, value->at - (value->at - page->slots.start) % page->slot_size);
    if (type_of(&object) == T_NONE)
        return no_object_at(value->at);

    struct marks marks;
    page_read_marks(vm, page, &marks);
    if (space_has(vm, SPACE_IS_COMPACTING))
        value->warning = "the heap was being compacted, so references may lead to other objects.";
    else if (!is_marked(&marks, object.at))
        value->warning = "this object is dead, so what it referred to may have been replaced.";
    value->at = object.at;
    value->size = page->slot_size;
    value->type = type_name_of(vm, &object);
    g_autoptr(GHashTable) path = g_hash_table_new(NULL, NULL);
    print(&(struct printer){vm, value, value->text, value->budget, path}, object.at, 0);
    if (vm->failure)
        value->warning = error_to_text(error_context(vm_take_failure(vm), "some of this is wrong"));
    return NULL;
}
