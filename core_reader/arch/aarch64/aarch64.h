/* Register numbers, opcodes and the decoder of arm64, for this folder and the recorder's. */
#pragma once

#include "core_reader/arch/arch.h"

/* The DWARF numbers of the ABI, which are also the numbers in instructions. */
enum { X0, X1, X8 = 8, X16 = 16, X17, X18, X19, X20, X21, X22, X23, X24, X25, X26, X27, X28 };
enum { X29 = 29, X30, XSP };

/* Positions in the kernel's struct user_pt_regs, which starts with x0 to x30 and sp. The words of
 * `further_notes` come after that struct. */
enum { AARCH64_PC_POSITION = 32, AARCH64_KERNEL_REGISTERS = 34 };
enum { AARCH64_TPIDR_POSITION = AARCH64_KERNEL_REGISTERS, AARCH64_TAGGING_POSITION };

enum { AARCH64_INSTRUCTION_SIZE = 4 };
#define AARCH64_SVC UINT32_C(0xd4000001)
#define AARCH64_NOP UINT32_C(0xd503201f)

/* An instruction, with what only this processor's code needs to know about it. */
struct aarch64_instruction {
    struct instruction common;
    uint32_t written;    /* a bit for each general register that it may change */
    bool has_memory;     /* it reads or writes at `base` plus `offset` */
    uint64_t page;       /* the result of adrp, or 0 */
    uint64_t moved_bits; /* the bits of `reg` that movk replaces with those of `constant` */
};

void aarch64_decode_word(uint32_t word, uint64_t at, struct aarch64_instruction *decoded);

/* These implement the members of struct arch. */
bool aarch64_decode(const uint8_t *code, size_t size, uint64_t at, struct instruction *instruction);
void aarch64_follow(struct code_walk *walk, const uint8_t *code, struct instruction *instruction);
size_t aarch64_find_reference(const uint8_t *code, size_t size, uint64_t at, uint64_t target);
