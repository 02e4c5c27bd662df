#include "core_reader/instructions.h"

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
