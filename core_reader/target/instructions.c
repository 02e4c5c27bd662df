#include "core_reader/target/instructions.h"

enum { MAX_FUNCTION_SIZE = 4 << 20 };

static bool decode_within(struct target *target, struct range code, struct instruction *instruction)
{
    uint8_t bytes[LONGEST_INSTRUCTION];
    size_t size = code.end - code.start;
    return succeeded(target_read(target, code.start, bytes, size)) &&
           target_arch(target)->decode(bytes, size, code.start, instruction);
}

bool instruction_at(struct target *target, address at, struct instruction *instruction)
{
    return decode_within(target, (struct range){at, at + LONGEST_INSTRUCTION}, instruction);
}

bool call_before(struct target *target, address return_address, struct instruction *call)
{
    const struct arch *arch = target_arch(target);
    for (size_t i = 0; i < G_N_ELEMENTS(arch->call_sizes) && arch->call_sizes[i]; i++) {
        struct range code = {return_address - arch->call_sizes[i], return_address};
        if (decode_within(target, code, call) && call->operation == OP_CALL && call->target &&
            call->end == return_address)
            return true;
    }
    return false;
}

/* The address in an entry of the GOT, or 0: some entries hold offsets of thread-local variables. */
static uint64_t address_in_got(void *target, uint64_t entry)
{
    address value =
        target_is_in_section(target, entry, ".got") ? target_peek_word(target, entry) : 0;
    return target_module_path(target, value) ? value : 0;
}

GArray *instructions_in(struct target *target, struct range code)
{
    GArray *instructions = g_array_new(false, false, sizeof(struct instruction));
    size_t size = MIN(code.end - code.start, MAX_FUNCTION_SIZE);
    g_autofree uint8_t *bytes = g_malloc(size + 1);
    if (!succeeded(target_read(target, code.start, bytes, size)))
        return instructions;
    struct instruction next;
    struct code_walk walk = {target_arch(target), address_in_got, target};
    for (size_t at = 0; arch_decode_next(&walk, bytes + at, size - at, code.start + at, &next);
         at = next.end - code.start)
        g_array_append_val(instructions, next);
    return instructions;
}

GArray *instructions_of(struct target *target, const char *function)
{
    struct symbol symbol = {0};
    target_symbol(target, function, &symbol);
    return instructions_in(target, (struct range){symbol.start, symbol.start + symbol.size});
}

bool code_uses(GArray *code, address used)
{
    g_autoptr(GArray) owned = code;
    for (size_t i = 0; i < owned->len; i++) {
        if (g_array_index(owned, struct instruction, i).target == used)
            return true;
    }
    return false;
}

/* Other bytes may look like a reference by chance, so the function around each is decoded. */
GArray *functions_that_use(struct target *target, struct range code, address used)
{
    GArray *functions = g_array_new(false, false, sizeof(struct range));
    const void *bytes = NULL;
    if (!succeeded(target_view(target, code.start, code.end - code.start, &bytes)))
        return functions;
    struct range function = {0};
    for (address at = code.start; at < code.end; at++) {
        const uint8_t *rest = (const uint8_t *)bytes + (at - code.start);
        at += target_arch(target)->find_reference(rest, code.end - at, at, used);
        if (at < code.end && !range_holds(function, at) &&
            target_function_around(target, at, &function) &&
            code_uses(instructions_in(target, function), used))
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
