#include "inspector/recorder/arch/cpu.h"
#include "core_reader/arch/x86_64/x86_64.h"

#include <elf.h>
#include <emmintrin.h>
#include <string.h>

enum { BREAKPOINT = 0xcc };

const struct cpu cpu = {X86_BRANCH_SIZE, X86_BRANCH_SIZE, 1 << 30, R_X86_64_64};

/* Skips bytes that start no branch, 16 at a time, since this delays the start of every process. */
static uint8_t *skip_to_branch(uint8_t *at, const uint8_t *end)
{
    const __m128i calls = _mm_set1_epi8((char)X86_CALL);
    const __m128i jumps = _mm_set1_epi8((char)X86_JUMP);
    for (; at + sizeof(__m128i) <= end; at += sizeof(__m128i)) {
        __m128i bytes = _mm_loadu_si128((const void *)at);
        int found = _mm_movemask_epi8(_mm_cmpeq_epi8(bytes, calls) | _mm_cmpeq_epi8(bytes, jumps));
        if (found)
            return at + __builtin_ctz((unsigned)found);
    }
    return at;
}

uint8_t *cpu_find_branch(uint8_t *start, const uint8_t *end, const void **target)
{
    for (uint8_t *at = skip_to_branch(start, end); at + X86_BRANCH_SIZE <= end; at++) {
        if (*at == X86_CALL || *at == X86_JUMP) {
            int32_t displacement;
            memcpy(&displacement, at + 1, sizeof displacement);
            *target = at + X86_BRANCH_SIZE + displacement;
            return at;
        }
    }
    return NULL;
}

/* A debugger's breakpoint at the function's start hides only a push or a prefix, so is skipped. */
bool cpu_is_branch(const uint8_t *function, const uint8_t *branch)
{
    const uint8_t *end = branch + X86_BRANCH_SIZE;
    struct instruction instruction = {0};
    for (const uint8_t *at = function + (*function == BREAKPOINT); at < end;
         at = (const uint8_t *)instruction.end) {
        if (!x86_decode(at, (size_t)(end - at), (uintptr_t)at, &instruction))
            return false;
    }
    return is_direct(&instruction, *branch == X86_CALL ? OP_CALL : OP_JUMP);
}

bool cpu_can_patch_entry(const uint8_t *function)
{
    struct instruction next;
    for (const uint8_t *at = function; at < function + X86_BRANCH_SIZE; at = (uint8_t *)next.end) {
        if (*at == BREAKPOINT || !x86_decode(at, LONGEST_INSTRUCTION, (uintptr_t)at, &next))
            return false;
    }
    return true;
}

void cpu_write_branch(uint8_t *at, const void *target, bool as_jump)
{
    int32_t displacement = (int32_t)((intptr_t)target - (intptr_t)at - X86_BRANCH_SIZE);
    memcpy(at + 1, &displacement, sizeof displacement);
    if (as_jump)
        *at = X86_JUMP;
}

void cpu_write_thunk(uint8_t *thunk, const void *target)
{
    static const uint8_t jump[6] = {0xff, 0x25}; /* jmp *0(%rip) */
    memcpy(thunk, jump, sizeof jump);
    memcpy(thunk + sizeof jump, &target, sizeof target);
}

int cpu_code_protection(const void *properties, size_t size)
{
    (void)properties;
    (void)size;
    return 0;
}
