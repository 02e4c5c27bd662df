/* Reads the DWARF types of a debug build. A class is a named pointer to a struct of that name. */
#include "core_reader/base/word.h"
#include "core_reader/hosts/crystal/crystal.h"

#include <dwarf.h>

bool layout_inner_type(Dwarf_Die *entry, Dwarf_Die *type)
{
    return dwarf_formref_die(dwarf_attr(entry, DW_AT_type, &(Dwarf_Attribute){0}), type);
}

bool layout_next_field(Dwarf_Die *layout, struct field *field)
{
    Dwarf_Die *entry = &field->entry;
    if ((entry->addr ? dwarf_siblingof(entry, entry) : dwarf_child(layout, entry)) != 0)
        return false;
    field->name = dwarf_diename(entry);
    field->offset = 0;
    dwarf_formudata(dwarf_attr(entry, DW_AT_data_member_location, &(Dwarf_Attribute){0}),
                    &field->offset);
    return field->name && layout_inner_type(entry, &field->type);
}

bool layout_find_field(Dwarf_Die *layout, const char *name, struct field *field)
{
    for (*field = (struct field){0}; layout_next_field(layout, field);) {
        if (g_str_equal(field->name, name))
            return true;
    }
    return false;
}

/* Crystal gives every enum four bytes, whatever its base type. */
uint64_t layout_size(Dwarf_Die *type)
{
    Dwarf_Die base = *type;
    if (dwarf_tag(type) == DW_TAG_pointer_type)
        return WORD;
    if (dwarf_tag(type) == DW_TAG_enumeration_type && !layout_inner_type(type, &base))
        return 0;
    int size = dwarf_bytesize(&base);
    return size > 0 ? (uint64_t)size : 0;
}

/* A union of classes has a name. One with values is a nameless member of a struct with a tag. */
bool layout_is_reference(Dwarf_Die *type)
{
    const char *name = dwarf_diename(type);
    if (dwarf_tag(type) == DW_TAG_union_type)
        return name && *name == '(';
    return dwarf_tag(type) == DW_TAG_pointer_type && name && !g_str_has_prefix(name, "Pointer(");
}
