/* Decodes x86-64: first an instruction's length and operands, from tables, and then its meaning. */
#include "core_reader/arch/x86_64/x86_64.h"

#include <string.h>

enum { REX_W = 8, REX_R = 4, REX_X = 2, REX_B = 1, OPERAND_SIZE_PREFIX = 0x66, ESCAPE = 0x0f };

/* What follows each opcode, sixteen to a row:
 *   .  nothing      m  ModRM          b  imm8          B  ModRM, imm8     w  imm16
 *   z  imm16/32     Z  ModRM, imm16/32     v  imm16/32/64     r  rel32
 *   t  ModRM, and imm8 for `test`     T  ModRM, and imm16/32 for `test`
 *   p  a prefix     x  REX     e  escape     V  VEX     3  a third opcode byte     ?  unknown */
static const char one_byte_forms[] = "mmmmbz??mmmmbz?e"
                                     "mmmmbz??mmmmbz??"
                                     "mmmmbzp?mmmmbzp?"
                                     "mmmmbzp?mmmmbzp?"
                                     "xxxxxxxxxxxxxxxx"
                                     "................"
                                     "???mppppzZbB...."
                                     "bbbbbbbbbbbbbbbb"
                                     "BZ?Bmmmmmmmmmmmm"
                                     "..........?....."
                                     "????....bz......"
                                     "bbbbbbbbvvvvvvvv"
                                     "BBw.VVBZ?.w.?b??"
                                     "mmmm???.mmmmmmmm"
                                     "bbbb????rr?b????"
                                     "p?pp..tT......mm";

static const char two_byte_forms[] = "mmmm?.?????.?m??"
                                     "mmmmmmmmmmmmmmmm"
                                     "????????mmmmmmmm"
                                     "?.??????3?3?????"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm"
                                     "BBBBmmm.????mmmm"
                                     "rrrrrrrrrrrrrrrr"
                                     "mmmmmmmmmmmmmmmm"
                                     "...mBm??..?mBmmm"
                                     "mmmmmmmmmmBmmmmm"
                                     "mmBmBBBm........"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm";

struct decoder {
    /* Padded, so that decoding may run past the end and check once. */
    uint8_t bytes[3 * LONGEST_INSTRUCTION];
    size_t at;
    bool is_narrow;
    uint8_t rex;
    int opcode;    /* a two-byte opcode has ESCAPE in its high byte */
    int extension; /* the ModRM byte's `reg` field, which extends some opcodes */
    bool is_between_registers;
    bool is_relative; /* instruction->offset is then a distance from the instruction's end */
    struct instruction *instruction;
};

static uint8_t next(struct decoder *decoder)
{
    return decoder->bytes[decoder->at++];
}

static int64_t take_signed(struct decoder *decoder, size_t size)
{
    uint64_t bits = 0;
    memcpy(&bits, decoder->bytes + decoder->at, size);
    decoder->at += size;
    unsigned unused = 64 - 8 * size;
    return size ? (int64_t)(bits << unused) >> unused : 0;
}

/* A register's three bits in an instruction, and a fourth in its REX prefix. */
static int register_number(const struct decoder *decoder, int bits, int rex_bit)
{
    static const uint8_t numbers[] = {RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI};
    return decoder->rex & rex_bit ? R8 + (bits & 7) : numbers[bits & 7];
}

static void take_modrm(struct decoder *decoder)
{
    enum { HAS_SIB = 4, NO_INDEX = 4, NO_BASE = 5, REGISTER = 3 };
    struct instruction *instruction = decoder->instruction;
    uint8_t modrm = next(decoder);
    int mod = modrm >> 6;
    bool has_sib = mod != REGISTER && (modrm & 7) == HAS_SIB;
    uint8_t base = has_sib ? next(decoder) : modrm;
    bool has_base = mod != 0 || (base & 7) != NO_BASE;
    bool has_index = has_sib && ((base >> 3 & 7) != NO_INDEX || decoder->rex & REX_X);
    decoder->extension = modrm >> 3 & 7;
    decoder->is_between_registers = mod == REGISTER;
    decoder->is_relative = !has_base && !has_sib;
    instruction->reg = register_number(decoder, decoder->extension, REX_R);
    instruction->base =
        has_base && !has_index ? register_number(decoder, base, REX_B) : NO_REGISTER;
    size_t offset_size = mod == 2 || !has_base ? 4 : 0;
    instruction->offset = take_signed(decoder, mod == 1 ? 1 : offset_size);
}

static char take_vex_opcode(struct decoder *decoder, uint8_t prefix)
{
    enum { TWO_BYTE_VEX = 0xc5, MAP_0F = 1, MAP_0F38, MAP_0F3A };
    int map = prefix == TWO_BYTE_VEX ? MAP_0F : next(decoder) & 0x1f;
    decoder->at++;
    uint8_t opcode = next(decoder);
    if (map == MAP_0F)
        return two_byte_forms[opcode];
    if (map == MAP_0F38)
        return 'm';
    return map == MAP_0F3A ? 'B' : '?';
}

/* Returns the form of the operands. */
static char take_opcode(struct decoder *decoder)
{
    uint8_t byte = next(decoder);
    while (strchr("px", one_byte_forms[byte]) && decoder->at < LONGEST_INSTRUCTION) {
        decoder->is_narrow |= byte == OPERAND_SIZE_PREFIX;
        decoder->rex = one_byte_forms[byte] == 'x' ? byte : 0;
        byte = next(decoder);
    }
    decoder->opcode = byte;
    if (one_byte_forms[byte] == 'V')
        return take_vex_opcode(decoder, byte);
    if (one_byte_forms[byte] != 'e')
        return one_byte_forms[byte];
    byte = next(decoder);
    decoder->opcode = ESCAPE << 8 | byte;
    if (two_byte_forms[byte] != '3')
        return two_byte_forms[byte];
    decoder->at++;
    return byte == 0x38 ? 'm' : 'B';
}

static bool take_operands(struct decoder *decoder, char form)
{
    bool is_wide = decoder->rex & REX_W;
    size_t word = decoder->is_narrow && !is_wide ? 2 : 4;
    if (strchr("mBZtT", form))
        take_modrm(decoder);
    bool is_test = decoder->extension <= 1;
    size_t size = 0;
    if (strchr("bB", form) || (form == 't' && is_test))
        size = 1;
    else if (form == 'v' && is_wide)
        size = 8;
    else if (strchr("zZv", form) || (form == 'T' && is_test))
        size = word;
    else if (strchr("wr", form))
        size = form == 'w' ? 2 : 4;
    decoder->instruction->constant = take_signed(decoder, size);
    return size || strchr(".mtT", form);
}

/* Classifies the operations that move data, and puts a destination register in `reg`. */
static enum operation classify_move(const struct decoder *decoder)
{
    enum { STORE = 0x89, LOAD = 0x8b, LEA = 0x8d, SET = 0xc7, ADD_BYTE = 0x83, ADD_WORD = 0x81 };
    enum { PUSH_REGISTER = 0x50, SET_REGISTER = 0xb8 };
    struct instruction *instruction = decoder->instruction;
    int opcode = decoder->opcode;
    if ((opcode & ~7) == PUSH_REGISTER || (opcode & ~7) == SET_REGISTER) {
        instruction->reg = register_number(decoder, opcode, REX_B);
        return (opcode & ~7) == PUSH_REGISTER ? OP_PUSH : OP_CONSTANT;
    }
    bool in_memory = !decoder->is_between_registers;
    if (opcode == LOAD)
        return in_memory ? OP_LOAD : OP_MOVE;
    if (opcode == LEA && in_memory)
        return OP_ADDRESS;
    if (!in_memory) { /* the other opcodes write to the operand that was decoded as `base` */
        int source = instruction->reg;
        instruction->reg = instruction->base;
        instruction->base = source;
    }
    if (opcode == STORE)
        return in_memory ? OP_STORE : OP_MOVE;
    if (opcode == SET)
        return in_memory ? OP_STORE_CONSTANT : OP_CONSTANT;
    bool is_add = (opcode == ADD_BYTE || opcode == ADD_WORD) && decoder->extension == 0;
    return is_add && !in_memory ? OP_ADD_CONSTANT : OP_OTHER;
}

static enum operation classify_control(const struct decoder *decoder)
{
    enum { SHORT_BRANCH = 0x70, LONG_BRANCH = ESCAPE << 8 | 0x80, SHORT_JUMP = 0xeb };
    enum { RETURN = 0xc3, INDIRECT = 0xff, INDIRECT_CALL = 2, INDIRECT_JUMP = 4 };
    int opcode = decoder->opcode;
    if (opcode == X86_CALL || (opcode == INDIRECT && decoder->extension == INDIRECT_CALL))
        return OP_CALL;
    if (opcode == X86_JUMP || opcode == SHORT_JUMP ||
        (opcode == INDIRECT && decoder->extension == INDIRECT_JUMP))
        return OP_JUMP;
    if ((opcode & ~15) == SHORT_BRANCH || (opcode & ~15) == LONG_BRANCH)
        return OP_BRANCH;
    return opcode == RETURN ? OP_RETURN : OP_OTHER;
}

/* Code that was compiled without PIE lies in the lowest 2 GiB, and takes the address of a variable
 * as a 32-bit constant. A number in that range looks the same, so callers check what is there. */
static bool is_fixed_address(uint64_t number)
{
    enum { LOWEST_LINK_ADDRESS = 2 << 20 }; /* lld's; GNU ld starts at 4 MiB */
    return number >= LOWEST_LINK_ADDRESS && number <= INT32_MAX;
}

bool x86_decode(const uint8_t *code, size_t size, uint64_t at, struct instruction *instruction)
{
    struct decoder decoder = {.instruction = instruction};
    size = size < LONGEST_INSTRUCTION ? size : LONGEST_INSTRUCTION;
    memcpy(decoder.bytes, code, size);
    *instruction = (struct instruction){.start = at, .reg = NO_REGISTER, .base = NO_REGISTER};
    char form = take_opcode(&decoder);
    bool is_known = take_operands(&decoder, form);
    enum operation control = classify_control(&decoder);
    instruction->end = at + decoder.at;
    instruction->is_word = decoder.rex & REX_W;
    instruction->is_indirect = control != OP_OTHER && form == 'm';
    instruction->operation = control ?: classify_move(&decoder);
    if (decoder.is_relative)
        instruction->target = instruction->end + (uint64_t)instruction->offset;
    else if (control != OP_OTHER && strchr("br", form))
        instruction->target = instruction->end + (uint64_t)instruction->constant;
    if (instruction->operation == OP_CONSTANT && is_fixed_address(at) &&
        is_fixed_address((uint64_t)instruction->constant)) {
        instruction->operation = OP_ADDRESS;
        instruction->base = NO_REGISTER;
        instruction->target = (uint64_t)instruction->constant;
    }
    return is_known && decoder.at <= size;
}
