#include "core_reader/ocaml/instructions.h"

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
