#include "inspector/recorder/arch/cpu.h"
#include "core_reader/arch/aarch64/aarch64.h"

#include <elf.h>
#include <string.h>
#include <sys/auxv.h>

static const uint32_t JUMP = 0x14000000, CALL_BIT = 0x80000000, DISTANCE_MASK = 0x03ffffff;
static const uint32_t BREAKPOINT = 0xd4200000;

/* With branch target identification (BTI), an indirect call must land on one of these. */
static const uint32_t BTI_C = 0xd503245f, BTI_JC = 0xd50324df;
static const uint32_t PACIASP = 0xd503233f, PACIBSP = 0xd503237f;

const struct cpu cpu = {.branch_size = AARCH64_INSTRUCTION_SIZE,
                        .entry_size = 2L * AARCH64_INSTRUCTION_SIZE,
                        .branch_reach = 120 << 20,
                        .pointer_relocation = R_AARCH64_ABS64};

static uint32_t word_at(const uint8_t *at)
{
    return *(const uint32_t *)at;
}

uint8_t *cpu_find_branch(uint8_t *start, const uint8_t *end, const void **target)
{
    enum { OPCODE_BITS = 6 };
    for (uint8_t *at = start + -(uintptr_t)start % AARCH64_INSTRUCTION_SIZE;
         at + AARCH64_INSTRUCTION_SIZE <= end; at += AARCH64_INSTRUCTION_SIZE) {
        if ((word_at(at) & ~(CALL_BIT | DISTANCE_MASK)) == JUMP) {
            intptr_t distance = (int32_t)(word_at(at) << OPCODE_BITS) >> OPCODE_BITS;
            *target = at + distance * AARCH64_INSTRUCTION_SIZE;
            return at;
        }
    }
    return NULL;
}

/* All instructions have one size, and compilers keep data out of functions. */
bool cpu_is_branch(const uint8_t *function, const uint8_t *branch)
{
    return branch >= function;
}

static bool is_landing_pad(uint32_t word)
{
    return word == BTI_C || word == BTI_JC || word == PACIASP || word == PACIBSP;
}

bool cpu_can_patch_entry(const uint8_t *function)
{
    return word_at(function) != BREAKPOINT &&
           (!is_landing_pad(word_at(function)) ||
            word_at(function + AARCH64_INSTRUCTION_SIZE) != BREAKPOINT);
}

/* Instructions are fetched through a cache of their own, which does not see writes. */
static void write_code(uint8_t *at, const void *code, size_t size)
{
    memcpy(at, code, size);
    __builtin___clear_cache((char *)at, (char *)at + size);
}

void cpu_write_branch(uint8_t *at, const void *target, bool as_jump)
{
    /* The function keeps a landing pad, but not one that signs the return address. */
    if (as_jump && is_landing_pad(word_at(at))) {
        write_code(at, &BTI_JC, sizeof BTI_JC);
        at += AARCH64_INSTRUCTION_SIZE;
    }
    intptr_t distance = ((intptr_t)target - (intptr_t)at) / AARCH64_INSTRUCTION_SIZE;
    uint32_t opcode = as_jump ? JUMP : word_at(at) & ~DISTANCE_MASK;
    uint32_t branch = opcode | ((uint32_t)distance & DISTANCE_MASK);
    write_code(at, &branch, sizeof branch);
}

/* The ABI lets any branch between functions destroy x16, and BTI takes a jump by it for a call. */
void cpu_write_thunk(uint8_t *thunk, const void *target)
{
    const struct {
        uint32_t load, jump;
        const void *target;
    } code = {0x58000050, 0xd61f0200, target}; /* ldr x16, .+8; br x16 */
    write_code(thunk, &code, sizeof code);
}

/* Linkers put this property first in the note. The numbers are missing from older headers. */
int cpu_code_protection(const void *properties, size_t size)
{
    enum { HAS_BTI = 1 << 17, PROTECT_WITH_BTI = 0x10, WANTS_BTI = 1 };
    static const uint32_t FEATURES = 0xc0000000;
    const struct {
        Elf64_Nhdr header;
        char owner[4];
        uint32_t type, size, features;
    } *note = properties;
    bool uses_bti = size >= sizeof *note && note->type == FEATURES && note->features & WANTS_BTI;
    return uses_bti && getauxval(AT_HWCAP2) & HAS_BTI ? PROTECT_WITH_BTI : 0;
}
