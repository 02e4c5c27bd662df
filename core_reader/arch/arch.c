#include "core_reader/arch/arch.h"

#include <elf.h>
#include <string.h>

static const struct arch *const ARCHITECTURES[] = {&x86_64_arch, &aarch64_arch, NULL};

const struct arch *arch_of_elf(unsigned char elf_class, uint16_t elf_machine)
{
    const struct arch *const *each = ARCHITECTURES;
    while (*each && (*each)->elf_machine != elf_machine)
        each++;
    return elf_class == ELFCLASS64 ? *each : NULL;
}

bool arch_decode_next(struct code_walk *walk, const uint8_t *code, size_t size, uint64_t at,
                      struct instruction *instruction)
{
    if (!walk->arch->decode(code, size, at, instruction))
        return false;
    if (walk->arch->follow)
        walk->arch->follow(walk, code, instruction);
    return true;
}

bool arch_is_signal_return(const struct arch *arch, const struct memory_reader *memory, uint64_t pc)
{
    uint8_t code[LONGEST_INSTRUCTION];
    return memory->read(memory->context, pc, code, arch->signal_return.size) &&
           memcmp(code, arch->signal_return.bytes, arch->signal_return.size) == 0;
}

uint64_t arch_find_variable(const struct arch *arch, const uint8_t prologue[PROLOGUE_SIZE],
                            uint64_t function, enum variable_choice choice)
{
    uint64_t found = 0;
    struct instruction next;
    struct code_walk walk = {arch};
    for (size_t at = 0;
         arch_decode_next(&walk, prologue + at, PROLOGUE_SIZE - at, function + at, &next) &&
         !is_direct(&next, OP_CALL) && next.operation != OP_RETURN;
         at = next.end - function) {
        bool is_wanted = choice == FIRST_LOADED_VARIABLE ? !found && next.operation == OP_LOAD
                                                         : !found || next.target < found;
        if (next.target && !jump_target(&next) && is_wanted)
            found = next.target;
    }
    return found;
}
