#include "core_reader/target/variables.h"

#include "core_reader/target/dwarf_scopes.h"

static bool is_valid(struct target *target, const struct variable_search *search, address function,
                     address at)
{
    struct data_segment data;
    return target_data_segment(target, function, &data) && range_holds(data.range, at) &&
           (!search->is_valid || search->is_valid(target, at, search));
}

struct error *target_find_variable(struct target *target, const struct variable_search *search,
                                   address *at)
{
    struct symbol function = {0};
    struct symbol variable = {0};
    target_symbol(target, search->function, &function);
    target_symbol(target, search->name, &variable);
    *at = variable.start;
    if (is_valid(target, search, function.start, *at))
        return NULL;
    *at = target_variable_in_unit(target, function.start, search->name);
    if (is_valid(target, search, function.start, *at))
        return NULL;
    *at = search->infer ? search->infer(target, search) : 0;
    if (is_valid(target, search, function.start, *at))
        return NULL;
    return error_new("%s is not compiled as gcwhy expects.", search->function);
}
