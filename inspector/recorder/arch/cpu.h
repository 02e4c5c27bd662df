/* What the recorder needs of a processor, in order to patch a program. Each subfolder implements
 * this header and unwind_walk.h, and CMake builds the subfolder named by CMAKE_SYSTEM_PROCESSOR.
 * A "branch" here is a direct call or jump. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

extern const struct cpu {
    size_t branch_size;
    size_t entry_size;           /* the most that a jump overwrites at a function's start */
    size_t branch_reach;         /* any branch can reach well beyond this many bytes */
    uint32_t pointer_relocation; /* the ELF relocation that puts an address into a variable */
} cpu;

/* The first bytes in [start, end) that look like a branch, with their target; or NULL. */
uint8_t *cpu_find_branch(uint8_t *start, const uint8_t *end, const void **target);

/* Whether those bytes are an instruction of the function, and not part of another instruction. */
bool cpu_is_branch(const uint8_t *function, const uint8_t *branch);

/* Whether a jump may overwrite the start of a function. A debugger's breakpoint forbids that. */
bool cpu_can_patch_entry(const uint8_t *function);

/* Changes a branch's target. With `as_jump`, writes a new jump over whatever is there. */
void cpu_write_branch(uint8_t *at, const void *target, bool as_jump);

/* Writes a thunk: code that jumps to a target at any distance, and keeps all arguments. */
enum { THUNK_SIZE = 16 };
void cpu_write_thunk(uint8_t *thunk, const void *target);

/* The further flags of mprotect that a module's code has, given its PT_GNU_PROPERTY segment. */
int cpu_code_protection(const void *properties, size_t size);
