#include "core_reader/native/types.h"

#include "core_reader/base/intern.h"
#include "core_reader/base/word.h"

#include <dwarf.h>
#include <inttypes.h>

/* NOLINTBEGIN(misc-no-recursion): types nest to this depth at most */
enum { MAX_NESTING = 64 };

struct type_table {
    GHashTable *types; /* from a DWARF entry's address to its struct native_type */
    struct native_type opaque;
};

static void type_destroy(void *data)
{
    struct native_type *type = data;
    g_clear_pointer(&type->members, g_array_unref);
    g_free(type->array);
    g_free(type);
}

struct type_table *type_table_create(void)
{
    struct type_table table = {g_hash_table_new_full(NULL, NULL, NULL, type_destroy)};
    return g_memdup2(&table, sizeof table);
}

void type_table_destroy(struct type_table *table)
{
    g_hash_table_unref(table->types);
    g_free(table);
}

static bool read_number(Dwarf_Die *die, unsigned name, Dwarf_Word *number)
{
    return dwarf_formudata(dwarf_attr(die, name, &(Dwarf_Attribute){0}), number) == 0;
}

static struct native_type *convert(struct type_table *table, Dwarf_Die *entry, int depth);

static enum type_kind kind_of_base(struct native_type *type)
{
    Dwarf_Word encoding = 0;
    read_number(&type->die, DW_AT_encoding, &encoding);
    type->is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
    if (encoding == DW_ATE_signed_char || encoding == DW_ATE_unsigned_char)
        return KIND_CHAR;
    if (encoding == DW_ATE_float)
        return KIND_FLOAT;
    return KIND_INTEGER;
}

/* Skips static members and virtual bases, which have no fixed offset. */
static void add_members(struct type_table *table, struct native_type *type, int depth)
{
    type->members = g_array_new(false, false, sizeof(struct member));
    Dwarf_Die die;
    for (int end = dwarf_child(&type->die, &die); end == 0; end = dwarf_siblingof(&die, &die)) {
        struct member member = {dwarf_diename(&die), .type = &table->opaque};
        bool is_bit_field = dwarf_hasattr(&die, DW_AT_bit_size);
        if ((dwarf_tag(&die) != DW_TAG_member && dwarf_tag(&die) != DW_TAG_inheritance) ||
            (!read_number(&die, DW_AT_data_member_location, &member.offset) && !is_bit_field) ||
            member.offset > type->size)
            continue;
        if (!is_bit_field)
            member.type = convert(table, &die, depth + 1);
        type->has_pointers |= member.type->has_pointers;
        type->is_flexible = member.type->is_flexible;
        g_array_append_val(type->members, member);
    }
}

/* The caller sets the kind afterwards, so a type that contains itself is opaque inside itself. */
static enum type_kind fill(struct type_table *table, struct native_type *type, int depth)
{
    dwarf_aggregate_size(&type->die, &type->size);
    switch (dwarf_tag(&type->die)) {
    case DW_TAG_base_type:
        return kind_of_base(type);
    case DW_TAG_enumeration_type:
        type->is_signed = convert(table, &type->die, depth + 1)->is_signed;
        return KIND_INTEGER;
    case DW_TAG_pointer_type:
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type:
        type->size = WORD;
        type->has_pointers = true;
        return KIND_POINTER;
    case DW_TAG_structure_type:
    case DW_TAG_class_type:
        add_members(table, type, depth);
        return type->size ? KIND_STRUCT : KIND_OPAQUE;
    case DW_TAG_array_type:
        type->element = convert(table, &type->die, depth + 1);
        type->has_pointers = type->element->has_pointers;
        type->is_flexible = type->size == 0;
        return type->element->size ? KIND_ARRAY : KIND_OPAQUE;
    default:
        return KIND_OPAQUE;
    }
}

static struct native_type *convert(struct type_table *table, Dwarf_Die *entry, int depth)
{
    Dwarf_Die declared;
    Dwarf_Die die;
    if (depth > MAX_NESTING ||
        !dwarf_formref_die(dwarf_attr_integrate(entry, DW_AT_type, &(Dwarf_Attribute){0}),
                           &declared) ||
        dwarf_peel_type(&declared, &die) != 0)
        return &table->opaque;
    struct native_type *type = g_hash_table_lookup(table->types, die.addr);
    bool is_under_way = type && type->kind == KIND_OPAQUE && (type->members || type->element);
    if (!type) {
        type = g_new0(struct native_type, 1);
        type->die = die;
        g_hash_table_insert(table->types, die.addr, type);
        type->kind = fill(table, type, depth);
    }
    if (!type->alias && dwarf_tag(&declared) == DW_TAG_typedef)
        type->alias = dwarf_diename(&declared);
    return is_under_way && depth > 0 ? &table->opaque : type;
}

struct native_type *type_of_entry(struct type_table *table, Dwarf_Die *entry)
{
    return convert(table, entry, 0);
}

struct native_type *type_target(struct type_table *table, struct native_type *pointer)
{
    if (!pointer->target)
        pointer->target = convert(table, &pointer->die, 0);
    return pointer->target;
}

struct native_type *type_array_of(struct native_type *element)
{
    struct native_type array = {element->size ? KIND_ARRAY : KIND_OPAQUE,
                                .has_pointers = element->has_pointers, .is_flexible = true,
                                .element = element};
    if (!element->array)
        element->array = g_memdup2(&array, sizeof array);
    return element->array;
}

static bool is_c(Dwarf_Die *die)
{
    Dwarf_Die unit;
    int language = dwarf_diecu(die, &unit, NULL, NULL) ? dwarf_srclang(&unit) : 0;
    return language == DW_LANG_C || language == DW_LANG_C89 || language == DW_LANG_C99 ||
           language == DW_LANG_C11;
}

static void append_scopes(GString *name, Dwarf_Die *die)
{
    Dwarf_Die *scopes = NULL;
    for (int i = dwarf_getscopes_die(die, &scopes) - 2; i > 0; i--)
        g_string_append_printf(name, "%s::", dwarf_diename(&scopes[i]) ?: "(anonymous namespace)");
    free(scopes);
}

static const char *declared_name(struct native_type *type)
{
    const char *own = type->die.addr ? dwarf_diename(&type->die) : NULL;
    if (!own)
        return intern_text(type->alias);
    g_autoptr(GString) name = g_string_new(NULL);
    int tag = dwarf_tag(&type->die);
    if (!is_c(&type->die))
        append_scopes(name, &type->die);
    else if (tag == DW_TAG_structure_type || tag == DW_TAG_union_type)
        g_string_append(name, tag == DW_TAG_union_type ? "union " : "struct ");
    return intern_text(g_string_append(name, own)->str);
}

const char *type_name(struct type_table *table, struct native_type *type)
{
    if (type->name)
        return type->name;
    size_t stars = 0;
    struct native_type *base = type;
    for (; base->kind == KIND_POINTER && stars < MAX_NESTING; stars++)
        base = type_target(table, base);
    const char *name = declared_name(base);
    g_autofree char *suffix = g_strnfill(stars, '*');
    g_autofree char *pointer = g_strconcat(name ?: "void", " ", suffix, NULL);
    type->name = stars ? intern_bytes(pointer) : name;
    return type->name;
}

static uint64_t end_of(const struct native_type *type, uint64_t offset, uint64_t end)
{
    return type->is_flexible || type->size > end - offset ? end : offset + type->size;
}

void type_visit_pointers(struct native_type *type, uint64_t offset, uint64_t end,
                         pointer_visitor *visit, void *context)
{
    if (!type->has_pointers || offset + WORD > end)
        return;
    end = end_of(type, offset, end);
    if (type->kind == KIND_POINTER && offset % WORD == 0)
        visit(context, offset, type);
    for (size_t i = 0; type->kind == KIND_STRUCT && i < type->members->len; i++) {
        const struct member *member = &g_array_index(type->members, struct member, i);
        type_visit_pointers(member->type, offset + member->offset, end, visit, context);
    }
    for (; type->kind == KIND_ARRAY && type->element->size <= end - offset;
         offset += type->element->size)
        type_visit_pointers(type->element, offset, end, visit, context);
}

bool type_path_to(const struct native_type *type, uint64_t offset, GString *path)
{
    if (!type->has_pointers || (offset >= type->size && !type->is_flexible))
        return false;
    if (type->kind == KIND_ARRAY) {
        g_string_append_printf(path, "[%" PRIu64 "]", offset / type->element->size);
        return type_path_to(type->element, offset % type->element->size, path);
    }
    size_t length = path->len;
    for (size_t i = 0; type->kind == KIND_STRUCT && i < type->members->len; i++) {
        const struct member *member = &g_array_index(type->members, struct member, i);
        if (member->name)
            g_string_append(length ? g_string_append_c(path, '.') : path, member->name);
        if (offset >= member->offset && type_path_to(member->type, offset - member->offset, path))
            return true;
        g_string_truncate(path, length);
    }
    return type->kind == KIND_POINTER && offset == 0;
}

/* Whether a member is a container's own: it has a reserved name, as in the C++ library, or is one
 * of several pointers of the same type, such as a head and a tail. */
static bool is_part_of_container(const struct native_type *type, const struct member *member)
{
    for (size_t i = 0; i < type->members->len && member->type->kind == KIND_POINTER; i++) {
        const struct member *other = &g_array_index(type->members, struct member, i);
        if (other != member && other->type == member->type)
            return true;
    }
    return member->name && *member->name == '_';
}

const struct native_type *type_member_at(const struct native_type *type, uint64_t offset,
                                         GString *path, size_t *container_length)
{
    if (type->kind == KIND_ARRAY && type->element->size) {
        *container_length = MIN(*container_length, path->len);
        return type_member_at(type->element, offset % type->element->size,
                              g_string_append(path, "[]"), container_length);
    }
    /* Backwards, since an empty base class has the same offset as the first member. */
    for (size_t i = type->kind == KIND_STRUCT ? type->members->len : 0; i-- > 0;) {
        const struct member *member = &g_array_index(type->members, struct member, i);
        if (offset < member->offset || offset - member->offset >= member->type->size)
            continue;
        if (is_part_of_container(type, member))
            *container_length = MIN(*container_length, path->len);
        if (member->name)
            g_string_append_printf(path, ".%s", member->name);
        return type_member_at(member->type, offset - member->offset, path, container_length);
    }
    return type;
}
/* NOLINTEND(misc-no-recursion) */
