/* Looks up functions and static variables in DWARF. The entries live as long as the target. */
#pragma once

#include "core_reader/target/target.h"

#include <elfutils/libdw.h>

/* Of Dwarf_Die: the function at an address, and then those inlined there, outermost first. Empty
 * without DWARF. Sets *row to its row in the table of lines, or NULL. */
GArray *target_functions_at(struct target *target, address pc, Dwarf_Line **row);

/* The compilation unit that has the code at an address. */
bool target_unit_at(struct target *target, address pc, Dwarf_Die *unit);

struct static_variable {
    address at;
    Dwarf_Die die;
};

/* Of struct static_variable: all static variables of the ELF file that contains an address. */
GArray *target_static_variables(struct target *target, address inside);

/* Maps the name of each top-level struct of the ELF file at an address to its Dwarf_Die. */
GHashTable *target_structs_by_name(struct target *target, address inside);

/* The address of a static variable of the compilation unit that has the code at `pc`; or 0. */
address target_variable_in_unit(struct target *target, address pc, const char *name);
