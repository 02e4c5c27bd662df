/* A machine instruction, described in terms that every processor shares. A stripped program has no
 * symbols for its static variables, so gcwhy finds them in the code that uses them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { NO_REGISTER = -1, LONGEST_INSTRUCTION = 15 };

/* "Memory" is the address `target`, or else `base` plus `offset`. */
enum operation {
    OP_OTHER,
    OP_LOAD,           /* reg = the value in memory */
    OP_STORE,          /* the value in memory = reg */
    OP_STORE_CONSTANT, /* the value in memory = constant */
    OP_ADDRESS,        /* reg = the address of memory */
    OP_MOVE,           /* reg = base */
    OP_CONSTANT,       /* reg = constant */
    OP_ADD_CONSTANT,   /* reg += constant */
    OP_PUSH,           /* of reg */
    OP_CALL,
    OP_JUMP,
    OP_BRANCH, /* a jump with a condition */
    OP_RETURN,
};

struct instruction {
    uint64_t start, end;
    enum operation operation;
    bool is_word;     /* it works on 64 bits */
    bool is_indirect; /* a call or jump takes its destination from a register or from memory */
    int reg, base;    /* DWARF register numbers. With an index register, `base` is NO_REGISTER. */
    int64_t offset, constant;
    uint64_t target; /* the address that the instruction names, of code or of data; or 0 */
};

static inline bool is_direct(const struct instruction *instruction, enum operation operation)
{
    return instruction->operation == operation && !instruction->is_indirect;
}

/* Where a direct jump or a branch leads; 0 for any other instruction. */
static inline uint64_t jump_target(const struct instruction *instruction)
{
    bool is_jump = is_direct(instruction, OP_JUMP) || instruction->operation == OP_BRANCH;
    return is_jump ? instruction->target : 0;
}

static inline bool is_indirect_jump(const struct instruction *instruction)
{
    return instruction->operation == OP_JUMP && instruction->is_indirect;
}
