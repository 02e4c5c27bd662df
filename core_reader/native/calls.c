#include "core_reader/native/calls.h"

#include "core_reader/target/instructions.h"

/* The name of the function at an address, or of the function that a PLT stub there leads to. */
static const char *symbol_behind(struct target *target, address code)
{
    struct symbol symbol;
    if (target_label_at(target, code, &symbol))
        return symbol.name;
    g_autoptr(GArray) stub =
        instructions_in(target, (struct range){code, code + target_arch(target)->stub_size});
    for (size_t i = 0; i < stub->len; i++) {
        const struct instruction *instruction = &g_array_index(stub, struct instruction, i);
        if (is_indirect_jump(instruction) && instruction->target)
            return target_import_at(target, instruction->target);
        if (instruction->operation >= OP_CALL)
            break;
    }
    return NULL;
}

/* Names the callee of the call that ends at `end`. Sets *code to its address, or 0 if indirect. */
static const char *decode_call(struct target *target, address end, address *code)
{
    struct instruction call;
    *code = 0;
    if (!call_before(target, end, &call))
        return NULL;
    if (call.is_indirect)
        return target_import_at(target, call.target);
    *code = call.target;
    return symbol_behind(target, *code);
}

struct callee callee_before(struct target *target, address return_address)
{
    return (struct callee){decode_call(target, return_address, &(address){0}), return_address};
}

GArray *callees_by_jump(struct target *target, address return_address)
{
    GArray *callees = g_array_new(false, false, sizeof(struct callee));
    address start = 0;
    const char *name = decode_call(target, return_address, &start);
    struct symbol function = {0};
    if (name && !target_label_at(target, start, &function))
        target_symbol(target, name, &function);
    struct range range = {function.start, function.start + function.size};
    g_autoptr(GArray) code = instructions_in(target, range);
    for (size_t i = 0; i < code->len; i++) {
        const struct instruction *jump = &g_array_index(code, struct instruction, i);
        struct callee callee = {.site = jump->end};
        bool leaves = is_direct(jump, OP_JUMP) && !range_holds(range, jump->target);
        if (leaves)
            callee.symbol = symbol_behind(target, jump->target);
        if (leaves || is_indirect_jump(jump))
            g_array_append_val(callees, callee);
    }
    return callees;
}
