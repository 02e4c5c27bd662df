#include "core_reader/instructions.h"

enum { MAX_FUNCTION_SIZE = 4 << 20 };

address instruction_jump_target(const struct instruction *instruction)
{
    enum { SHORT_JUMP = 0xeb, SHORT_BRANCH = 0x70, ESCAPE = 0x0f, LONG_BRANCH = 0x80, ROW = 0xf0 };
    int opcode = instruction->opcode;
    const uint8_t *operand = memchr(instruction->bytes, opcode, X86_MAX_SIZE - 1);
    if (!operand++)
        return 0;
    if (opcode == SHORT_JUMP || (opcode & ROW) == SHORT_BRANCH)
        return instruction->end + (address)(int8_t)*operand;
    bool is_long = opcode == X86_JUMP || (opcode == ESCAPE && (*operand & ROW) == LONG_BRANCH);
    return is_long ? instruction->target : 0;
}

/* After its prefixes and its opcode, three bits say which instruction it is. */
bool instruction_is_indirect_jump(const struct instruction *instruction)
{
    enum { OPERATION_MASK = 0x38, JUMP = 0x20 };
    const uint8_t *opcode = memchr(instruction->bytes, X86_INDIRECT, X86_MAX_SIZE - 1);
    return instruction->opcode == X86_INDIRECT && opcode && (opcode[1] & OPERATION_MASK) == JUMP;
}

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

static bool uses(struct target *target, struct range function, address used)
{
    g_autoptr(GArray) code = instructions_in(target, function);
    for (size_t i = 0; i < code->len; i++) {
        if (g_array_index(code, struct instruction, i).target == used)
            return true;
    }
    return false;
}

/* Any four bytes may look like such an operand, so their function is then decoded. */
GArray *functions_that_use(struct target *target, struct range code, address used)
{
    GArray *functions = g_array_new(false, false, sizeof(struct range));
    const void *bytes = NULL;
    if (!succeeded(target_view(target, code.start, code.end - code.start, &bytes)))
        return functions;
    struct range function = {0};
    for (address end = code.start + sizeof(int32_t); end <= code.end; end++) {
        int32_t displacement;
        memcpy(&displacement, (const char *)bytes + (end - code.start) - sizeof displacement,
               sizeof displacement);
        if (end + (address)displacement == used && !range_holds(function, end - 1) &&
            target_function_around(target, end - 1, &function) && uses(target, function, used))
            g_array_append_val(functions, function);
    }
    return functions;
}

address text_find(struct target *target, struct range memory, const char *text)
{
    const void *bytes = NULL;
    size_t size = memory.end - memory.start;
    const char *found = succeeded(target_view(target, memory.start, size, &bytes))
                            ? memmem(bytes, size, text, strlen(text))
                            : NULL;
    return found ? memory.start + (address)(found - (const char *)bytes) : 0;
}
