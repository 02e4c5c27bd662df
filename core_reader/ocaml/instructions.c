#include "core_reader/ocaml/instructions.h"

static struct error *unexpected_code(const char *function)
{
    return error_new("%s is not compiled as gcwhy expects.", function);
}

/* The instructions that use a variable, and not a constant or a function. */
static struct error *find_uses(struct target *target, const char *function, GArray *uses)
{
    address start = 0;
    struct data_segment data = {0};
    TRY(ocaml_symbol(target, function, &start));
    target_data_segment(target, start, &data);
    g_autoptr(GArray) code = instructions_of(target, function);
    for (size_t i = 0; i < code->len; i++) {
        if (range_holds(data.range, g_array_index(code, struct instruction, i).target))
            g_array_append_val(uses, g_array_index(code, struct instruction, i));
    }
    return NULL;
}

struct error *ocaml_static(struct target *target, const char *function, enum operation operation,
                           unsigned nth, address *at)
{
    g_autoptr(GArray) uses = g_array_new(false, false, sizeof(struct instruction));
    TRY(find_uses(target, function, uses));
    for (size_t i = 0; i < uses->len; i++) {
        const struct instruction *use = &g_array_index(uses, struct instruction, i);
        if (use->operation == operation && nth-- == 0) {
            *at = use->target;
            return NULL;
        }
    }
    return unexpected_code(function);
}

struct error *ocaml_locked_static(struct target *target, const char *function, address *at)
{
    g_autoptr(GArray) uses = g_array_new(false, false, sizeof(struct instruction));
    TRY(find_uses(target, function, uses));
    /* It begins as zeros, unlike the table through which some builds call. */
    struct data_segment data = {0};
    address lock = uses->len ? g_array_index(uses, struct instruction, 0).target : 0;
    target_data_segment(target, lock, &data);
    *at = UINT64_MAX;
    for (size_t i = 1; i < uses->len; i++) {
        address used = g_array_index(uses, struct instruction, i).target;
        if (used != lock && used >= data.range.start + data.initial_size)
            *at = MIN(*at, used);
    }
    return *at == UINT64_MAX ? unexpected_code(function) : NULL;
}

struct error *ocaml_variable_of(struct target *target, const char *function,
                                enum variable_choice which, address *at)
{
    uint8_t opening[PROLOGUE_SIZE];
    TRY(ocaml_symbol(target, function, at));
    TRY(target_read(target, *at, opening, sizeof opening));
    *at = arch_find_variable(target_arch(target), opening, *at, which);
    return *at ? NULL : unexpected_code(function);
}

bool ocaml_callee(struct target *target, address return_address, struct symbol *callee)
{
    struct instruction call;
    return call_before(target, return_address, &call) && !call.is_indirect &&
           target_symbol_at(target, call.target, callee);
}
