/* The format is DWARF 5, section 6.4, with the LSB's augmentations. The tables are trusted. */
#include "inspector/recorder/arch/frame_rules.h"

#include "core_reader/arch/arch.h"
#include "inspector/recorder/base/loader.h"

#include <dwarf.h>
#include <string.h>

enum {
    ENTRY_HEADER = 8, /* a length, and the distance to the CIE */
    FUNCTION_RANGE = 8,
    USUAL_ENCODING = DW_EH_PE_pcrel | DW_EH_PE_sdata4,
    OPERAND_MASK = 0x3f,
    MOST_REMEMBERED = 4,
};

/* .eh_frame_hdr, which lists the entries of .eh_frame by address. Offsets are from its start. */
struct search_table {
    uint8_t version, pointer_encoding, count_encoding, row_encoding;
    int32_t pointer;
    uint32_t count;
    struct {
        int32_t function, entry;
    } rows[];
};

struct parser {
    const uint8_t *at;
    uint64_t code_factor;
    int64_t data_factor;
    uint64_t location, goal; /* in the function */
    struct frame_rules now, initial, remembered[MOST_REMEMBERED];
    size_t depth;
};

static uint64_t take_fixed(struct parser *parser, size_t size)
{
    uint64_t number = 0;
    memcpy(&number, parser->at, size);
    parser->at += size;
    return number;
}

static int64_t take_leb128(struct parser *parser, bool is_signed)
{
    enum { BITS = 7, MORE = 0x80, SIGN = 0x40 };
    uint64_t number = 0;
    unsigned shift = 0;
    uint8_t byte = MORE;
    for (; byte & MORE && shift < 64; shift += BITS) {
        byte = *parser->at++;
        number |= (uint64_t)(byte & ~MORE) << shift;
    }
    return (int64_t)(is_signed && byte & SIGN && shift < 64 ? number | UINT64_MAX << shift
                                                            : number);
}

static uint64_t take_unsigned(struct parser *parser)
{
    return (uint64_t)take_leb128(parser, false);
}

/* Whether the expression is the frame pointer plus *offset, followed by the bytes of `rest`. */
static bool take_expression(struct parser *parser, const char *rest, int64_t *offset)
{
    uint64_t size = take_unsigned(parser);
    const uint8_t *end = parser->at + size;
    bool is_known = size && *parser->at++ == DW_OP_breg0 + HOST_ARCH->frame_pointer;
    *offset = is_known ? take_leb128(parser, true) : 0;
    is_known =
        is_known && parser->at + strlen(rest) == end && memcmp(parser->at, rest, strlen(rest)) == 0;
    parser->at = end;
    return is_known;
}

static bool change_register(struct parser *parser, uint8_t code, uint64_t number)
{
    bool is_return_address = (int)number == HOST_ARCH->return_address;
    struct saved_register saved = {SAVED_UNKNOWN};
    if (code == DW_CFA_offset_extended || code == DW_CFA_offset_extended_sf) {
        int64_t factor = take_leb128(parser, code == DW_CFA_offset_extended_sf);
        saved = (struct saved_register){SAVED_AT_CFA, (int32_t)(factor * parser->data_factor)};
    } else if (code == DW_CFA_restore_extended) {
        saved = is_return_address ? parser->initial.return_address : parser->initial.fp;
    } else if (code == DW_CFA_same_value) {
        saved.place = SAVED_IN_PLACE;
    } else if (code == DW_CFA_expression) {
        int64_t offset = 0;
        if (take_expression(parser, "", &offset))
            saved = (struct saved_register){SAVED_AT_FP, (int32_t)offset};
    } else if (code == DW_CFA_register) {
        take_unsigned(parser);
    } else if (code != DW_CFA_undefined) {
        return false;
    }
    if (is_return_address)
        parser->now.return_address = saved;
    else if ((int)number == HOST_ARCH->frame_pointer)
        parser->now.fp = saved;
    return true;
}

static bool change_cfa(struct parser *parser, uint8_t code)
{
    struct frame_rules *now = &parser->now;
    if (code == DW_CFA_def_cfa_expression) {
        now->base = HOST_ARCH->frame_pointer;
        now->cfa = take_expression(parser, (const char[]){DW_OP_deref, 0}, &now->offset)
                       ? CFA_STORED
                       : CFA_UNKNOWN;
        return true;
    }
    if (code != DW_CFA_def_cfa_offset) {
        now->cfa = CFA_SUM;
        now->base = (int)take_unsigned(parser);
    }
    if (code != DW_CFA_def_cfa_register)
        now->offset = (int64_t)take_unsigned(parser);
    return true;
}

/* False for an instruction that compilers do not use. */
static bool execute(struct parser *parser)
{
    uint8_t code = *parser->at++;
    uint8_t operand = code & OPERAND_MASK;
    switch (code & ~OPERAND_MASK ?: code) {
    case DW_CFA_nop:
    case DW_CFA_GNU_window_save: /* marks a signed return address; the walk strips every one */
        return true;
    case DW_CFA_advance_loc:
        parser->location += operand * parser->code_factor;
        return true;
    case DW_CFA_advance_loc1:
    case DW_CFA_advance_loc2:
    case DW_CFA_advance_loc4:
        parser->location +=
            take_fixed(parser, 1U << (code - DW_CFA_advance_loc1)) * parser->code_factor;
        return true;
    case DW_CFA_offset:
        return change_register(parser, DW_CFA_offset_extended, operand);
    case DW_CFA_restore:
        return change_register(parser, DW_CFA_restore_extended, operand);
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_register:
    case DW_CFA_def_cfa_offset:
    case DW_CFA_def_cfa_expression:
        return change_cfa(parser, code);
    case DW_CFA_remember_state:
        if (parser->depth == MOST_REMEMBERED)
            return false;
        parser->remembered[parser->depth++] = parser->now;
        return true;
    case DW_CFA_restore_state:
        if (parser->depth == 0)
            return false;
        parser->now = parser->remembered[--parser->depth];
        return true;
    case DW_CFA_GNU_args_size:
        take_unsigned(parser);
        return true;
    default:
        return change_register(parser, code, take_unsigned(parser));
    }
}

static bool run_to_end_of(struct parser *parser, const uint8_t *entry)
{
    uint32_t length;
    memcpy(&length, entry, sizeof length);
    while (parser->at < entry + sizeof length + length && parser->location <= parser->goal) {
        if (!execute(parser))
            return false;
    }
    return true;
}

/* Runs a common information entry (CIE). Its augmentation data ends with the address encoding. */
static bool run_cie(struct parser *parser, const uint8_t *entry)
{
    const char *augmentation = (const char *)entry + ENTRY_HEADER + 1; /* after the version */
    parser->at = (const uint8_t *)augmentation + strlen(augmentation) + 1;
    parser->code_factor = take_unsigned(parser);
    parser->data_factor = take_leb128(parser, true);
    if (*augmentation != 'z' || (int)take_unsigned(parser) != HOST_ARCH->return_address)
        return false;
    uint64_t size = take_unsigned(parser);
    parser->at += size;
    parser->now.cfa = strchr(augmentation, 'S') ? CFA_SIGNAL : CFA_UNKNOWN;
    return parser->at[-1] == USUAL_ENCODING && parser->now.cfa != CFA_SIGNAL &&
           run_to_end_of(parser, entry);
}

/* Every linker writes the table in this one encoding. */
static const struct search_table *search_table_for(const uint8_t *pc)
{
    struct dl_find_object module;
    const struct search_table *table =
        loader.find_object(pc, &module) == 0 ? module.dlfo_eh_frame : NULL;
    bool is_usual = table && table->pointer_encoding == USUAL_ENCODING &&
                    table->count_encoding == DW_EH_PE_udata4 &&
                    table->row_encoding == (DW_EH_PE_datarel | DW_EH_PE_sdata4);
    return is_usual ? table : NULL;
}

/* The .eh_frame entry that covers an address, or NULL. Also gives the function's start. */
static const uint8_t *find_entry(const uint8_t *pc, const uint8_t **function)
{
    const struct search_table *table = search_table_for(pc);
    const uint8_t *base = (const uint8_t *)table;
    size_t low = 0;
    for (size_t high = table ? table->count : 0; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (base + table->rows[middle].function <= pc)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == 0)
        return NULL;
    const uint8_t *entry = base + table->rows[low - 1].entry;
    uint32_t function_size;
    memcpy(&function_size, entry + ENTRY_HEADER + sizeof(int32_t), sizeof function_size);
    *function = base + table->rows[low - 1].function;
    return pc < *function + function_size ? entry : NULL;
}

const void *function_around(const void *pc)
{
    const uint8_t *function = NULL;
    return find_entry(pc, &function) ? function : NULL;
}

const void *frame_rules_at(uintptr_t pc, struct frame_rules *rules)
{
    const uint8_t *function = NULL;
    const uint8_t *entry = find_entry((const uint8_t *)pc, &function);
    *rules = (struct frame_rules){CFA_UNKNOWN};
    if (!entry)
        return NULL;
    struct parser parser = {entry + sizeof(uint32_t), .goal = pc - (uintptr_t)function};
    const uint8_t *common = parser.at;
    common -= take_fixed(&parser, sizeof(uint32_t));
    if (run_cie(&parser, common)) {
        parser.initial = parser.now;
        parser.at = entry + ENTRY_HEADER + FUNCTION_RANGE;
        uint64_t augmentation_size = take_unsigned(&parser);
        parser.at += augmentation_size;
        if (run_to_end_of(&parser, entry))
            *rules = parser.now;
    } else if (parser.now.cfa == CFA_SIGNAL) {
        rules->cfa = CFA_SIGNAL;
    }
    return function;
}
