/* Decodes single arm64 instructions, by the encoding groups of the Arm Architecture Reference
 * Manual. Those that gcwhy has no use for are OP_OTHER, and only tell which registers they change.
 */
#include "core_reader/arch/aarch64/aarch64.h"

#include <string.h>

/* In most operands, the number of the stack pointer means the zero register. */
enum { XZR = XSP, PAGE_BITS = 12 };

static uint32_t bits(uint32_t word, unsigned lowest, unsigned count)
{
    return word >> lowest & ((1U << count) - 1);
}

static int64_t signed_bits(uint32_t word, unsigned lowest, unsigned count)
{
    return (int64_t)((uint64_t)word >> lowest << (64 - count)) >> (64 - count);
}

static uint64_t relative(const struct instruction *instruction, int64_t instructions)
{
    return instruction->start + (uint64_t)instructions * AARCH64_INSTRUCTION_SIZE;
}

static void set_constant(struct instruction *instruction, uint64_t value)
{
    instruction->operation = instruction->reg == XZR ? OP_OTHER : OP_CONSTANT;
    instruction->constant = (int64_t)(instruction->is_word ? value : (uint32_t)value);
}

/* The constant of a logical instruction is a run of ones, rotated and repeated. */
static uint64_t bit_pattern(uint32_t word)
{
    unsigned size_code = bits(word, 22, 1) << 6 | bits(~word, 10, 6);
    unsigned size = 1U << (31 - __builtin_clz(size_code | 1));
    unsigned rotation = bits(word, 16, 6) % size;
    uint64_t pattern = UINT64_MAX >> (63 - bits(word, 10, 6) % size);
    for (; size < 64; size *= 2)
        pattern |= pattern << size;
    return pattern >> rotation | pattern << (-rotation & 63);
}

/* adr and adrp. */
static void decode_relative_address(uint32_t word, struct aarch64_instruction *decoded)
{
    struct instruction *instruction = &decoded->common;
    uint64_t distance = (uint64_t)signed_bits(word, 5, 19) << 2 | bits(word, 29, 2);
    instruction->is_word = true;
    if (bits(word, 31, 1)) {
        decoded->page = ((instruction->start >> PAGE_BITS) + distance) << PAGE_BITS;
    } else {
        instruction->operation = OP_ADDRESS;
        instruction->target = instruction->start + distance;
    }
}

/* add and sub, where they set no flags. */
static void decode_add(uint32_t word, struct instruction *instruction)
{
    int64_t amount = (int64_t)bits(word, 10, 12) << (bits(word, 22, 1) ? 12 : 0);
    amount = bits(word, 30, 1) ? -amount : amount;
    instruction->base = (int)bits(word, 5, 5);
    if (!amount && (instruction->reg == XSP || instruction->base == XSP)) {
        instruction->operation = OP_MOVE;
    } else if (instruction->reg == instruction->base) {
        instruction->operation = OP_ADD_CONSTANT;
        instruction->constant = amount;
    } else {
        instruction->operation = OP_ADDRESS;
        instruction->offset = amount;
    }
}

/* movn, movz and movk. */
static void decode_move_wide(uint32_t word, struct aarch64_instruction *decoded)
{
    enum { MOVN = 0, MOVK = 3 };
    unsigned shift = 16 * bits(word, 21, 2);
    uint64_t value = (uint64_t)bits(word, 5, 16) << shift;
    if (bits(word, 29, 2) == MOVK) {
        decoded->moved_bits = (uint64_t)UINT16_MAX << shift;
        decoded->common.constant = (int64_t)value;
    } else {
        set_constant(&decoded->common, bits(word, 29, 2) == MOVN ? ~value : value);
    }
}

static void decode_with_constant(uint32_t word, struct aarch64_instruction *decoded)
{
    enum { ADD = 2, LOGICAL = 4, MOVE_WIDE = 5, ORR = 1 };
    unsigned group = bits(word, 23, 3);
    if (group < ADD)
        decode_relative_address(word, decoded);
    else if (group == ADD && !bits(word, 29, 1))
        decode_add(word, &decoded->common);
    else if (group == LOGICAL && bits(word, 29, 2) == ORR && bits(word, 5, 5) == XZR)
        set_constant(&decoded->common, bit_pattern(word));
    else if (group == MOVE_WIDE)
        decode_move_wide(word, decoded);
}

static void decode_with_registers(uint32_t word, struct aarch64_instruction *decoded)
{
    struct instruction *instruction = &decoded->common;
    int source = (int)bits(word, 16, 5);
    if ((word & 0x1fe00000) == 0x1a400000) { /* ccmp and ccmn */
        decoded->written = 0;
    } else if ((word & 0x7fe0ffe0) == 0x2a0003e0 && source == XZR) { /* mov */
        set_constant(instruction, 0);
    } else if ((word & 0x7fe0ffe0) == 0x2a0003e0 && instruction->reg != XZR) {
        instruction->operation = OP_MOVE;
        instruction->base = source;
    }
}

/* Branches and system instructions. */
static void decode_control(uint32_t word, struct aarch64_instruction *decoded)
{
    static const enum operation through_register[] = {OP_JUMP, OP_CALL, OP_RETURN, OP_OTHER};
    struct instruction *instruction = &decoded->common;
    if ((word & 0x7c000000) == 0x14000000) { /* b and bl */
        instruction->operation = bits(word, 31, 1) ? OP_CALL : OP_JUMP;
        instruction->target = relative(instruction, signed_bits(word, 0, 26));
    } else if ((word & 0xff000000) == 0x54000000 || (word & 0x7c000000) == 0x34000000) {
        bool tests_bit = bits(word, 25, 1); /* tbz and tbnz, unlike b.cond, cbz and cbnz */
        instruction->operation = OP_BRANCH;
        instruction->target = relative(instruction, signed_bits(word, 5, tests_bit ? 14 : 19));
    } else if ((word & 0xfe9f0000) == 0xd61f0000) { /* br, blr and ret, authenticated or not */
        instruction->operation = through_register[bits(word, 21, 2)];
        instruction->is_indirect = instruction->operation != OP_RETURN;
        instruction->base = (int)bits(word, 5, 5);
    }
    if ((word & 0xffe00000) != 0xd5200000) { /* only mrs has a result */
        instruction->reg = NO_REGISTER;
        decoded->written = word == AARCH64_SVC ? 1U << X0 : 0;
    }
}

/* How a load or store uses its operands. */
struct access {
    int64_t offset;
    bool is_load;
    bool is_plain;    /* it moves 32 or 64 bits to or from a general register, unchanged */
    bool has_index;   /* the offset is in a register */
    bool moves_base;  /* it adds the offset to the base register */
    bool moves_after; /* and does so after the access */
};

static struct access pair_access(uint32_t word, struct aarch64_instruction *decoded)
{
    enum { POST_INDEX = 1 };
    bool is_vector = bits(word, 26, 1);
    unsigned size_log = 2 + (is_vector ? bits(word, 30, 2) : bits(word, 31, 1));
    struct access access = {signed_bits(word, 15, 7) * (1 << size_log), bits(word, 22, 1),
                            .is_plain = !bits(word, 30, 1), .moves_base = bits(word, 23, 1),
                            .moves_after = bits(word, 23, 2) == POST_INDEX};
    decoded->common.is_word = bits(word, 31, 1);
    if (access.is_load && !is_vector)
        decoded->written |= 1U << bits(word, 10, 5);
    return access;
}

static struct access single_access(uint32_t word)
{
    enum { ATOMIC = 0, POST_INDEX = 1, INDEX = 2 };
    bool is_128_bits = bits(word, 26, 1) && bits(word, 23, 1);
    struct access access = {.is_load = bits(word, 22, 2),
                            .is_plain = bits(word, 31, 1) && !bits(word, 23, 1)};
    unsigned form = bits(word, 10, 2);
    if (bits(word, 24, 1)) {
        access.offset = (int64_t)bits(word, 10, 12) << (is_128_bits ? 4 : bits(word, 30, 2));
    } else if (!bits(word, 21, 1)) {
        access.offset = signed_bits(word, 12, 9);
        access.moves_base = form & 1;
        access.moves_after = form == POST_INDEX;
    } else if (form == INDEX) {
        access.has_index = true;
    } else { /* of the atomic operations, only ldapr is a plain load */
        access = (struct access){.is_load = true,
                                 .is_plain = (word & 0xbffffc00) == 0xb8bfc000,
                                 .has_index = form != ATOMIC};
    }
    return access;
}

/* ldar and stlr are plain. Exclusive accesses and cas write further registers. */
static struct access ordered_access(uint32_t word, struct aarch64_instruction *decoded)
{
    decoded->written |= 1U << bits(word, 16, 5) | 1U << bits(word, 10, 5);
    return (struct access){.is_load = bits(word, 22, 1),
                           .is_plain = (word & 0xbfa00000) == 0x88800000};
}

static struct access access_of(uint32_t word, struct aarch64_instruction *decoded)
{
    if ((word & 0x38000000) == 0x38000000)
        return single_access(word);
    if ((word & 0x38000000) == 0x28000000)
        return pair_access(word, decoded);
    if ((word & 0x3f000000) == 0x08000000)
        return ordered_access(word, decoded);
    if ((word & 0x3b000000) == 0x18000000) { /* of a literal near the code */
        decoded->common.target = relative(&decoded->common, signed_bits(word, 5, 19));
        return (struct access){.is_load = true, .is_plain = !bits(word, 31, 1), .has_index = true};
    }
    /* Vectors of structures, and later extensions. */
    return (struct access){.is_load = true, .has_index = true, .moves_base = bits(word, 23, 1)};
}

/* A pair is described as the load or store of its first register. */
static void decode_memory(uint32_t word, struct aarch64_instruction *decoded)
{
    struct instruction *instruction = &decoded->common;
    int base = (int)bits(word, 5, 5);
    bool is_vector = bits(word, 26, 1);
    instruction->is_word = bits(word, 30, 1);
    decoded->written = 0;
    struct access access = access_of(word, decoded);
    decoded->written |= (uint32_t)(access.is_load && !is_vector) << instruction->reg;
    decoded->written |= (uint32_t)access.moves_base << base;
    decoded->has_memory = !access.has_index;
    instruction->base = access.has_index ? NO_REGISTER : base;
    instruction->offset = access.moves_after ? 0 : access.offset;
    if (is_vector || instruction->reg == XZR)
        instruction->reg = NO_REGISTER;
    if (is_vector || !access.is_plain)
        return;
    if (instruction->reg != NO_REGISTER)
        instruction->operation = access.is_load ? OP_LOAD : OP_STORE;
    else if (!access.is_load)
        instruction->operation = OP_STORE_CONSTANT;
}

void aarch64_decode_word(uint32_t word, uint64_t at, struct aarch64_instruction *decoded)
{
    int reg = (int)bits(word, 0, 5);
    *decoded = (struct aarch64_instruction){{at, at + AARCH64_INSTRUCTION_SIZE,
                                             .is_word = bits(word, 31, 1), .reg = reg,
                                             .base = NO_REGISTER},
                                            .written = 1U << reg};
    /* Conversions of floats, smov and umov are the vector instructions with a general result. */
    bool leaves_vector = (word & 0x5f20fc00) == 0x1e200000 || (word & 0x5f200000) == 0x1e000000 ||
                         (word & 0xbfe0ec00) == 0x0e002c00;
    if ((word & 0x1c000000) == 0x10000000) {
        decode_with_constant(word, decoded);
    } else if ((word & 0x1c000000) == 0x14000000) {
        decode_control(word, decoded);
    } else if ((word & 0x0a000000) == 0x08000000) {
        decode_memory(word, decoded);
    } else if ((word & 0x0e000000) == 0x0a000000) {
        decode_with_registers(word, decoded);
    } else if (!leaves_vector) {
        decoded->written = 0;
        decoded->common.reg = NO_REGISTER;
    }
}

bool aarch64_decode(const uint8_t *code, size_t size, uint64_t at, struct instruction *instruction)
{
    uint32_t word;
    if (size < sizeof word || at % sizeof word)
        return false;
    memcpy(&word, code, sizeof word);
    struct aarch64_instruction decoded;
    aarch64_decode_word(word, at, &decoded);
    *instruction = decoded.common;
    return true;
}

/* A reference to data starts with an adrp of its page. */
size_t aarch64_find_reference(const uint8_t *code, size_t size, uint64_t at, uint64_t target)
{
    uint32_t word;
    for (size_t offset = -at % sizeof word; offset + sizeof word <= size; offset += sizeof word) {
        memcpy(&word, code + offset, sizeof word);
        struct aarch64_instruction decoded;
        aarch64_decode_word(word, at + offset, &decoded);
        if (decoded.common.target == target || decoded.page == target >> PAGE_BITS << PAGE_BITS)
            return offset;
    }
    return size;
}
