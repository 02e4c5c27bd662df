#include "core_reader/x86.h"

#include <string.h>

enum { MAX_LENGTH = 15, REX_W = 8, OPERAND_SIZE_PREFIX = 0x66 };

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
    uint8_t bytes[3 * MAX_LENGTH];
    size_t at;
    bool is_narrow, is_wide;
    struct x86_instruction *instruction;
};

static uint8_t next(struct decoder *decoder)
{
    return decoder->bytes[decoder->at++];
}

static void take_displacement(struct decoder *decoder)
{
    decoder->instruction->is_relative = true;
    memcpy(&decoder->instruction->displacement, decoder->bytes + decoder->at, sizeof(int32_t));
    decoder->at += sizeof(int32_t);
}

/* Returns the ModRM byte's `reg` field. */
static int take_modrm(struct decoder *decoder)
{
    enum { HAS_SIB = 4, NO_BASE = 5, REGISTER = 3 };
    uint8_t modrm = next(decoder);
    int mod = modrm >> 6;
    int rm = modrm & 7;
    int base = mod != REGISTER && rm == HAS_SIB ? next(decoder) & 7 : rm;
    if (mod == 0 && rm == NO_BASE)
        take_displacement(decoder);
    else if (mod == 2 || (mod == 0 && base == NO_BASE))
        decoder->at += 4;
    else if (mod == 1)
        decoder->at += 1;
    return (modrm >> 3) & 7;
}

static char take_vex_opcode(struct decoder *decoder, uint8_t prefix)
{
    enum { TWO_BYTE_VEX = 0xc5, MAP_0F = 1, MAP_0F38, MAP_0F3A };
    int map = prefix == TWO_BYTE_VEX ? MAP_0F : next(decoder) & 0x1f;
    decoder->at++;
    uint8_t opcode = next(decoder);
    if (map == MAP_0F)
        return two_byte_forms[opcode];
    return (char)(map == MAP_0F38 ? 'm' : map == MAP_0F3A ? 'B' : '?');
}

/* Returns the form of the operands. */
static char take_opcode(struct decoder *decoder)
{
    uint8_t byte = next(decoder);
    while (strchr("px", one_byte_forms[byte]) && decoder->at < MAX_LENGTH) {
        decoder->is_narrow |= byte == OPERAND_SIZE_PREFIX;
        decoder->is_wide = one_byte_forms[byte] == 'x' && (byte & REX_W);
        byte = next(decoder);
    }
    decoder->instruction->opcode = byte;
    if (one_byte_forms[byte] == 'V')
        return take_vex_opcode(decoder, byte);
    if (one_byte_forms[byte] != 'e')
        return one_byte_forms[byte];
    byte = next(decoder);
    if (two_byte_forms[byte] != '3')
        return two_byte_forms[byte];
    decoder->at++;
    return byte == 0x38 ? 'm' : 'B';
}

static bool take_operands(struct decoder *decoder, char form)
{
    size_t word = decoder->is_narrow && !decoder->is_wide ? 2 : 4;
    bool is_test = strchr("mBZtT", form) && take_modrm(decoder) <= 1;
    if (strchr("bB", form) || (form == 't' && is_test))
        decoder->at += 1;
    else if (strchr("zZ", form) || (form == 'T' && is_test))
        decoder->at += word;
    else if (form == 'w')
        decoder->at += 2;
    else if (form == 'v')
        decoder->at += decoder->is_wide ? 8 : word;
    else if (form == 'r')
        take_displacement(decoder);
    else
        return strchr(".mtT", form);
    return true;
}

bool x86_decode(const uint8_t *code, size_t size, struct x86_instruction *instruction)
{
    struct decoder decoder = {.instruction = instruction};
    size = size < MAX_LENGTH ? size : MAX_LENGTH;
    memcpy(decoder.bytes, code, size);
    *instruction = (struct x86_instruction){0};
    bool is_known = take_operands(&decoder, take_opcode(&decoder));
    instruction->length = decoder.at;
    return is_known && decoder.at <= size;
}

uint64_t x86_find_variable(const uint8_t opening[X86_OPENING_SIZE], uint64_t function,
                           enum x86_variable which)
{
    uint64_t found = 0;
    struct x86_instruction next;
    for (size_t at = 0; x86_decode(opening + at, X86_OPENING_SIZE - at, &next) &&
                        next.opcode != X86_CALL && next.opcode != X86_RETURN;) {
        at += next.length;
        uint64_t variable = function + at + (uint64_t)(int64_t)next.displacement;
        bool is_wanted = which == X86_FIRST_VARIABLE ? !found && next.opcode == X86_LOAD
                                                     : !found || variable < found;
        found = next.is_relative && is_wanted ? variable : found;
    }
    return found;
}
