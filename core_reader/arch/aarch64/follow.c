/* arm64 builds an address or a large constant in several instructions, such as adrp and then add,
 * ldr or str. This follows the registers through a function, and gives the last instruction of such
 * a sequence the whole value. */
#include "core_reader/arch/aarch64/aarch64.h"

#include <string.h>

/* Code after a jump or a return starts with the registers of the branch that leads to it. */
static void resume_branch(struct code_walk *walk, uint64_t at)
{
    for (size_t i = 0; walk->has_left && i < MAX_OPEN_BRANCHES; i++) {
        if (walk->branches[i].to == at)
            walk->now = walk->branches[i].registers;
    }
}

static void remember_branch(struct code_walk *walk, const struct instruction *branch)
{
    for (size_t i = 0; jump_target(branch) > branch->start && i < MAX_OPEN_BRANCHES; i++) {
        if (walk->branches[i].to <= branch->start || walk->branches[i].to == branch->target) {
            walk->branches[i].to = branch->target;
            walk->branches[i].registers = walk->now;
            return;
        }
    }
}

static enum known_kind kind_of(const struct code_walk *walk, int number)
{
    return number == NO_REGISTER ? KNOWN_NOTHING : walk->now.kinds[number];
}

static void name_address(const struct code_walk *walk, struct aarch64_instruction *decoded)
{
    struct instruction *instruction = &decoded->common;
    enum known_kind base = kind_of(walk, instruction->base);
    bool is_sum = instruction->is_word && (instruction->operation == OP_ADDRESS ||
                                           instruction->operation == OP_ADD_CONSTANT);
    if (instruction->is_indirect && base == KNOWN_SOURCE) {
        instruction->target = walk->now.values[instruction->base];
    } else if (base == KNOWN_ADDRESS && (is_sum || decoded->has_memory)) {
        instruction->target = walk->now.values[instruction->base] +
                              (uint64_t)(instruction->offset + instruction->constant);
        instruction->operation = is_sum ? OP_ADDRESS : instruction->operation;
        instruction->base = NO_REGISTER;
        instruction->offset = instruction->constant = 0;
    }
}

static void complete_constant(const struct code_walk *walk, struct aarch64_instruction *decoded)
{
    struct instruction *move = &decoded->common;
    if (decoded->moved_bits && kind_of(walk, move->reg) == KNOWN_CONSTANT) {
        move->operation = OP_CONSTANT;
        move->constant |= (int64_t)(walk->now.values[move->reg] & ~decoded->moved_bits);
    }
}

/* The linker leaves loads from the GOT as they are, even for the module's own variables. A PLT stub
 * loads into x17, and is known by the entry that it jumps through. */
static void read_got(const struct code_walk *walk, struct instruction *load)
{
    if (load->operation != OP_LOAD || !load->target || load->reg == X17 || !walk->address_in_got)
        return;
    uint64_t address = walk->address_in_got(walk->context, load->target);
    if (address) {
        load->operation = OP_ADDRESS;
        load->target = address;
    }
}

static void note_result(struct code_walk *walk, const struct aarch64_instruction *decoded)
{
    const struct instruction *instruction = &decoded->common;
    enum operation operation = instruction->operation;
    enum known_kind kind = KNOWN_NOTHING;
    uint64_t value = decoded->page ?: instruction->target;
    if (decoded->page || (operation == OP_ADDRESS && value)) {
        kind = KNOWN_ADDRESS;
    } else if (operation == OP_LOAD && value) {
        kind = KNOWN_SOURCE;
    } else if (operation == OP_CONSTANT) {
        kind = KNOWN_CONSTANT;
        value = (uint64_t)instruction->constant;
    } else if (operation == OP_MOVE && instruction->is_word) {
        kind = kind_of(walk, instruction->base);
        value = walk->now.values[instruction->base];
    }
    uint32_t written = operation == OP_CALL ? ~aarch64_arch.callee_saved : decoded->written;
    for (; written; written &= written - 1)
        walk->now.kinds[__builtin_ctz(written)] = KNOWN_NOTHING;
    if (kind != KNOWN_NOTHING && instruction->reg != XSP) {
        walk->now.kinds[instruction->reg] = kind;
        walk->now.values[instruction->reg] = value;
    }
}

void aarch64_follow(struct code_walk *walk, const uint8_t *code, struct instruction *instruction)
{
    uint32_t word;
    memcpy(&word, code, sizeof word);
    struct aarch64_instruction decoded;
    aarch64_decode_word(word, instruction->start, &decoded);
    resume_branch(walk, instruction->start);
    name_address(walk, &decoded);
    complete_constant(walk, &decoded);
    read_got(walk, &decoded.common);
    note_result(walk, &decoded);
    *instruction = decoded.common;
    remember_branch(walk, instruction);
    bool is_padding = walk->has_left && word == AARCH64_NOP;
    walk->has_left =
        instruction->operation == OP_JUMP || instruction->operation == OP_RETURN || is_padding;
}
