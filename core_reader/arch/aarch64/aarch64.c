#include "core_reader/arch/aarch64/aarch64.h"

#include <elf.h>
#include <string.h>

enum { TAGS_ARE_ENABLED = 1 }; /* PR_TAGGED_ADDR_ENABLE */

static void convert_registers(const uint64_t *kernel, struct registers *registers)
{
    *registers = (struct registers){.pc = kernel[AARCH64_PC_POSITION],
                                    .sp = kernel[XSP],
                                    .thread_pointer = kernel[AARCH64_TPIDR_POSITION],
                                    .arguments = {kernel[X0], kernel[X1]},
                                    .result = kernel[X0],
                                    .system_call = -1,
                                    .has_tagged_addresses =
                                        kernel[AARCH64_TAGGING_POSITION] & TAGS_ARE_ENABLED};
    memcpy(registers->by_number, kernel, (XSP + 1) * sizeof *kernel);
}

/* Before the kernel stops a thread, it forgets the thread's system call. If it will restart the
 * call, it has also put the pc back to the svc, and the first argument back into x0. */
static int64_t find_system_call(const struct registers *registers, const uint32_t around_pc[2])
{
    bool is_in_call = around_pc[0] == AARCH64_SVC || around_pc[1] == AARCH64_SVC;
    return is_in_call ? (int64_t)(uint32_t)registers->by_number[X8] : -1;
}

/* mov x8, #SYS_rt_sigreturn; svc #0. It is in the vDSO. */
static const uint8_t SIGNAL_RETURN[] = {0x68, 0x11, 0x80, 0xd2, 0x01, 0x00, 0x00, 0xd4};

const struct arch aarch64_arch = {
    .elf_machine = EM_AARCH64,
    .jump_slot_relocation = R_AARCH64_JUMP_SLOT,
    .global_data_relocation = R_AARCH64_GLOB_DAT,
    .register_count = XSP + 1,
    .stack_pointer = XSP,
    .frame_pointer = X29,
    .return_address = X30,
    .arguments = {X0, X1},
    .callee_saved = (1U << X30) - (1U << X19),
    .has_link_register = true,
    .code_address_mask = (UINT64_C(1) << 48) - 1,
    .thread_locals_above = 16,
    .pthread_keys = 0x310,
    .growth = {.mutex = 8, .jump_buffer = 112},
    .ocaml = {.result = X0,
              .young_ptr = X27,
              .domain_state = X28,
              .interpreter_sp = X20,
              .interpreter_pc = X19,
              .trap_pointer = X26,
              .saves_frame_pointer = true},
    .kernel_register_count = AARCH64_KERNEL_REGISTERS,
    .further_notes = {NT_ARM_TLS, NT_ARM_TAGGED_ADDR_CTRL},
    .convert_registers = convert_registers,
    .find_system_call = find_system_call,
    .jump_buffer = {.sp_offset = 104,
                    .secret_symbol = "__pointer_chk_guard",
                    .registers_size = 112},
    .signal_return = {SIGNAL_RETURN, sizeof SIGNAL_RETURN},
    .signal_registers = 312, /* uc.uc_mcontext.regs in struct rt_sigframe */
    .call_sizes = {AARCH64_INSTRUCTION_SIZE},
    .stub_size = 6 * AARCH64_INSTRUCTION_SIZE,
    .decode = aarch64_decode,
    .follow = aarch64_follow,
    .find_reference = aarch64_find_reference,
};
