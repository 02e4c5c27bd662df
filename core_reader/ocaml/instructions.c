#include "core_reader/ocaml/instructions.h"

enum { MAX_FUNCTION_SIZE = 4 << 20 };

GArray *instructions_in(struct target *target, struct range code)
{
    GArray *instructions = g_array_new(false, false, sizeof(struct instruction));
    size_t size = MIN(code.end - code.start, MAX_FUNCTION_SIZE);
    g_autofree uint8_t *bytes = g_malloc(size + 1);
    if (!succeeded(target_read(target, code.start, bytes, size)))
        return instructions;
    struct x86_instruction decoded;
    for (size_t at = 0; x86_decode(bytes + at, size - at, &decoded); at += decoded.length) {
        struct instruction instruction = {code.start + at + decoded.length,
                                          .opcode = decoded.opcode};
        if (decoded.is_relative)
            instruction.target = instruction.end + (address)(int64_t)decoded.displacement;
        memcpy(instruction.bytes, bytes + at, decoded.length);
        g_array_append_val(instructions, instruction);
    }
    return instructions;
}

GArray *instructions_of(struct target *target, const char *function)
{
    struct symbol symbol = {0};
    target_symbol(target, function, &symbol);
    return instructions_in(target, (struct range){symbol.start, symbol.start + symbol.size});
}

struct error *ocaml_static(struct target *target, const char *function, int opcode, unsigned nth,
                           address *at)
{
    TRY(ocaml_symbol(target, function, at));
    g_autoptr(GArray) instructions = instructions_of(target, function);
    for (size_t i = 0; i < instructions->len; i++) {
        const struct instruction *instruction = &g_array_index(instructions, struct instruction, i);
        if (instruction->opcode == opcode && instruction->target && nth-- == 0) {
            *at = instruction->target;
            return NULL;
        }
    }
    return error_new("%s is not compiled as gcwhy expects.", function);
}

bool ocaml_callee(struct target *target, address return_address, struct symbol *callee)
{
    struct __attribute__((packed)) {
        uint8_t opcode;
        int32_t displacement;
    } call;
    return succeeded(target_read(target, return_address - sizeof call, &call, sizeof call)) &&
           call.opcode == X86_CALL &&
           target_symbol_at(target, return_address + (address)(int64_t)call.displacement, callee);
}
