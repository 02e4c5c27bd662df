/* Finds the runtime's variables. */
#include "core_reader/ocaml/ocaml.h"

#include "core_reader/x86.h"

enum { MAX_FUNCTION_SIZE = 4096 };

static struct error *missing(const char *name)
{
    return error_new("the program's runtime has no %s, so it is not a stock OCaml.", name);
}

struct error *ocaml_symbol(struct target *target, const char *name, address *at)
{
    struct symbol symbol;
    if (!target_symbol(target, name, &symbol))
        return missing(name);
    *at = symbol.start;
    return NULL;
}

struct error *ocaml_global(struct target *target, const char *name, uint64_t *word)
{
    address at = 0;
    TRY(ocaml_symbol(target, name, &at));
    return error_context(target_read_word(target, at, word), "cannot read %s", name);
}

struct error *ocaml_static(struct target *target, const char *function, unsigned nth, address *at)
{
    struct symbol symbol;
    if (!target_symbol(target, function, &symbol))
        return missing(function);
    uint8_t code[MAX_FUNCTION_SIZE];
    size_t size = MIN(symbol.size, sizeof code);
    TRY(target_read(target, symbol.start, code, size));

    struct x86_instruction instruction;
    for (size_t end = 0; x86_decode(code + end, size - end, &instruction);) {
        end += instruction.length;
        if (instruction.opcode == X86_LEA && instruction.is_relative && nth-- == 0) {
            *at = symbol.start + end + (address)(int64_t)instruction.displacement;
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
