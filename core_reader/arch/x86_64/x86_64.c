#include "core_reader/arch/x86_64/x86_64.h"

#include <elf.h>
#include <string.h>

/* Positions in the kernel's struct user_regs_struct. */
enum { ORIG_RAX_POSITION = 15, FS_BASE_POSITION = 21, KERNEL_REGISTER_COUNT = 27 };
static const uint8_t POSITIONS[] = {
    [R15] = 0,  [R14] = 1,  [R13] = 2,  [R12] = 3,  [RBP] = 4,  [RBX] = 5,
    [R11] = 6,  [R10] = 7,  [R9] = 8,   [R8] = 9,   [RAX] = 10, [RCX] = 11,
    [RDX] = 12, [RSI] = 13, [RDI] = 14, [RIP] = 16, [RSP] = 19};

static void convert_registers(const uint64_t *kernel, struct registers *registers)
{
    *registers = (struct registers){.pc = kernel[POSITIONS[RIP]],
                                    .sp = kernel[POSITIONS[RSP]],
                                    .thread_pointer = kernel[FS_BASE_POSITION],
                                    .arguments = {kernel[POSITIONS[RDI]], kernel[POSITIONS[RSI]]},
                                    .result = kernel[POSITIONS[RAX]],
                                    .system_call = (int64_t)kernel[ORIG_RAX_POSITION]};
    for (int number = RAX; number <= R15; number++)
        registers->by_number[number] = kernel[POSITIONS[number]];
}

/* An instruction names an address in 32 bits: as a distance from its own end or, in code that was
 * compiled without PIE, as the address itself. */
static size_t find_reference(const uint8_t *code, size_t size, uint64_t at, uint64_t target)
{
    int32_t distance;
    for (size_t offset = 0; offset + sizeof distance <= size; offset++) {
        memcpy(&distance, code + offset, sizeof distance);
        if (at + offset + sizeof distance + (uint64_t)distance == target ||
            (uint64_t)distance == target)
            return offset;
    }
    return size;
}

/* mov $SYS_rt_sigreturn, %rax; syscall */
static const uint8_t SIGNAL_RETURN[] = {0x48, 0xc7, 0xc0, 0x0f, 0x00, 0x00, 0x00, 0x0f, 0x05};

const struct arch x86_64_arch = {
    .elf_machine = EM_X86_64,
    .jump_slot_relocation = R_X86_64_JUMP_SLOT,
    .global_data_relocation = R_X86_64_GLOB_DAT,
    .register_count = R15 + 1,
    .stack_pointer = RSP,
    .frame_pointer = RBP,
    .return_address = RIP,
    .arguments = {RDI, RSI},
    .callee_saved = 1U << RBX | 1U << RBP | 1U << R12 | 1U << R13 | 1U << R14 | 1U << R15,
    .red_zone = 128,
    .code_address_mask = UINT64_MAX,
    .pthread_keys = 0x510,
    .ocaml = {.result = RAX,
              .young_ptr = R15,
              .domain_state = R14,
              .interpreter_sp = R14,
              .interpreter_pc = R15,
              .trap_pointer = -1},
    .crystal = {.result = RAX, .saved = {R15, R14, R13, R12, RBP, RBX, RDI}, .saved_count = 7},
    .kernel_register_count = KERNEL_REGISTER_COUNT,
    .convert_registers = convert_registers,
    .jump_buffer = {.sp_offset = 48, .secret_offset = 48, .rotation = 17, .registers_size = 64},
    .signal_return = {SIGNAL_RETURN, sizeof SIGNAL_RETURN},
    .call_sizes = {X86_BRANCH_SIZE + 1, X86_BRANCH_SIZE},
    .stub_size = 11,
    .shadow_stack_status = "\nx86_Thread_features:\tshstk",
    .decode = x86_decode,
    .find_reference = find_reference,
    .find_caller = x86_find_caller,
};
