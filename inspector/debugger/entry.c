#include "inspector/debugger/entry.h"

#include "core_reader/base/word.h"
#include "core_reader/model/debugger_ops.h"

size_t entry_pushed_bytes(struct target *target)
{
    return target_arch(target)->has_link_register ? 0 : WORD;
}

struct error *entry_return_address(struct target *target, address *return_address)
{
    const struct arch *arch = target_arch(target);
    const struct registers *registers = stopped_registers(target);
    if (!arch->has_link_register)
        return target_read_word(target, registers->sp, return_address);
    *return_address = registers->by_number[arch->return_address] & arch->code_address_mask;
    return NULL;
}
