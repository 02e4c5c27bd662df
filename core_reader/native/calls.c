#include "core_reader/native/calls.h"

#include "core_reader/instructions.h"

enum { STUB_SIZE = 11, CALL_THROUGH_TABLE = 0x15, LONGEST_CALL = 6, SHORT_JUMP = 0xeb };

/* The function's own name, or the one that a stub of the procedure linkage table leads to. */
static const char *symbol_behind(struct target *target, address code)
{
    struct symbol symbol;
    if (target_label_at(target, code, &symbol))
        return symbol.name;
    g_autoptr(GArray) stub = instructions_in(target, (struct range){code, code + STUB_SIZE});
    for (size_t i = 0; i < MIN(stub->len, 2); i++) {
        const struct instruction *instruction = &g_array_index(stub, struct instruction, i);
        if (instruction->opcode == X86_INDIRECT && instruction->target)
            return target_import_at(target, instruction->target);
    }
    return NULL;
}

/* *code is where a direct call leads, and else 0. */
static const char *decode_call(struct target *target, address end, address *code)
{
    uint8_t bytes[LONGEST_CALL];
    int32_t displacement;
    *code = 0;
    if (!succeeded(target_read(target, end - sizeof bytes, bytes, sizeof bytes)))
        return NULL;
    memcpy(&displacement, bytes + 2, sizeof displacement);
    if (bytes[0] == X86_INDIRECT && bytes[1] == CALL_THROUGH_TABLE)
        return target_import_at(target, end + (address)displacement);
    *code = bytes[1] == X86_CALL ? end + (address)displacement : 0;
    return *code ? symbol_behind(target, *code) : NULL;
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
        bool is_short = jump->opcode == SHORT_JUMP;
        address to = is_short ? jump->end + (int8_t)jump->bytes[1] : jump->target;
        bool is_direct = (is_short || jump->opcode == X86_JUMP) && !range_holds(range, to);
        if (is_direct)
            callee.symbol = symbol_behind(target, to);
        if (is_direct || instruction_is_indirect_jump(jump))
            g_array_append_val(callees, callee);
    }
    return callees;
}
