/* The format is that of section 6.4 of DWARF 5, with the augmentations of the LSB. The tables are
 * the linker's, and so trusted. */
#include "inspector/recorder/frame_rules.h"

#include "inspector/recorder/loader.h"

#include <dwarf.h>
#include <string.h>

enum {
    REGISTER_PC = 16,
    ENTRY_HEADER = 8, /* a length, and the distance to the common entry */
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

struct machine {
    const uint8_t *at;
    uint64_t code_factor;
    int64_t data_factor;
    uint64_t location, goal; /* in the function */
    struct frame_rules now, initial, remembered[MOST_REMEMBERED];
    size_t depth;
};

static uint64_t take_fixed(struct machine *machine, size_t size)
{
    uint64_t number = 0;
    memcpy(&number, machine->at, size);
    machine->at += size;
    return number;
}

static int64_t take_leb128(struct machine *machine, bool is_signed)
{
    enum { BITS = 7, MORE = 0x80, SIGN = 0x40 };
    uint64_t number = 0;
    unsigned shift = 0;
    uint8_t byte = MORE;
    for (; byte & MORE && shift < 64; shift += BITS) {
        byte = *machine->at++;
        number |= (uint64_t)(byte & ~MORE) << shift;
    }
    return (int64_t)(is_signed && byte & SIGN && shift < 64 ? number | UINT64_MAX << shift
                                                            : number);
}

static uint64_t take_unsigned(struct machine *machine)
{
    return (uint64_t)take_leb128(machine, false);
}

static int64_t take_factored(struct machine *machine, bool is_signed)
{
    return take_leb128(machine, is_signed) * machine->data_factor;
}

/* Whether the expression is the frame pointer plus *offset, and then just `rest`. */
static bool take_expression(struct machine *machine, const char *rest, int64_t *offset)
{
    uint64_t size = take_unsigned(machine);
    const uint8_t *end = machine->at + size;
    bool is_known = size && *machine->at++ == DW_OP_breg0 + REGISTER_BP;
    *offset = is_known ? take_leb128(machine, true) : 0;
    is_known = is_known && machine->at + strlen(rest) == end &&
               memcmp(machine->at, rest, strlen(rest)) == 0;
    machine->at = end;
    return is_known;
}

static void set_register(struct machine *machine, uint64_t number, int place, int64_t offset)
{
    if (number == REGISTER_PC)
        machine->now.has_no_caller = place != BP_NEAR_CFA || offset != -(int64_t)sizeof(void *);
    if (number == REGISTER_BP) {
        machine->now.bp = place;
        machine->now.bp_offset = offset;
    }
}

static bool change_register(struct machine *machine, uint8_t code, uint64_t number)
{
    int place = BP_UNKNOWN;
    int64_t offset = 0;
    if (code == DW_CFA_offset_extended || code == DW_CFA_offset_extended_sf) {
        place = BP_NEAR_CFA;
        offset = take_factored(machine, code == DW_CFA_offset_extended_sf);
    } else if (code == DW_CFA_restore_extended && number == REGISTER_PC) {
        machine->now.has_no_caller = machine->initial.has_no_caller;
        return true;
    } else if (code == DW_CFA_restore_extended || code == DW_CFA_same_value) {
        place = BP_SAME;
    } else if (code == DW_CFA_expression) {
        place = take_expression(machine, "", &offset) ? BP_NEAR_BP : BP_UNKNOWN;
    } else if (code == DW_CFA_register) {
        take_unsigned(machine);
    } else if (code != DW_CFA_undefined) {
        return false;
    }
    set_register(machine, number, place, offset);
    return true;
}

static bool change_cfa(struct machine *machine, uint8_t code)
{
    struct frame_rules *now = &machine->now;
    if (code == DW_CFA_def_cfa_expression) {
        now->base = REGISTER_BP;
        now->cfa = take_expression(machine, (const char[]){DW_OP_deref, 0}, &now->offset)
                       ? CFA_STORED
                       : CFA_UNKNOWN;
        return true;
    }
    if (code != DW_CFA_def_cfa_offset) {
        now->cfa = CFA_SUM;
        now->base = take_unsigned(machine);
    }
    if (code != DW_CFA_def_cfa_register)
        now->offset = (int64_t)take_unsigned(machine);
    return true;
}

/* False for an instruction that compilers do not use. */
static bool execute(struct machine *machine)
{
    uint8_t code = *machine->at++;
    uint8_t operand = code & OPERAND_MASK;
    switch (code & ~OPERAND_MASK ?: code) {
    case DW_CFA_nop:
        return true;
    case DW_CFA_advance_loc:
        machine->location += operand * machine->code_factor;
        return true;
    case DW_CFA_advance_loc1:
    case DW_CFA_advance_loc2:
    case DW_CFA_advance_loc4:
        machine->location +=
            take_fixed(machine, 1U << (code - DW_CFA_advance_loc1)) * machine->code_factor;
        return true;
    case DW_CFA_offset:
        return change_register(machine, DW_CFA_offset_extended, operand);
    case DW_CFA_restore:
        return change_register(machine, DW_CFA_restore_extended, operand);
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_register:
    case DW_CFA_def_cfa_offset:
    case DW_CFA_def_cfa_expression:
        return change_cfa(machine, code);
    case DW_CFA_remember_state:
        if (machine->depth == MOST_REMEMBERED)
            return false;
        machine->remembered[machine->depth++] = machine->now;
        return true;
    case DW_CFA_restore_state:
        if (machine->depth == 0)
            return false;
        machine->now = machine->remembered[--machine->depth];
        return true;
    case DW_CFA_GNU_args_size:
        take_unsigned(machine);
        return true;
    default:
        return change_register(machine, code, take_unsigned(machine));
    }
}

static bool run_to_end_of(struct machine *machine, const uint8_t *entry)
{
    uint32_t length;
    memcpy(&length, entry, sizeof length);
    while (machine->at < entry + sizeof length + length && machine->location <= machine->goal) {
        if (!execute(machine))
            return false;
    }
    return true;
}

/* The encoding of addresses is the last of the augmentation's data. */
static bool run_common_entry(struct machine *machine, const uint8_t *entry)
{
    const char *augmentation = (const char *)entry + ENTRY_HEADER + 1; /* after the version */
    machine->at = (const uint8_t *)augmentation + strlen(augmentation) + 1;
    machine->code_factor = take_unsigned(machine);
    machine->data_factor = take_leb128(machine, true);
    if (*augmentation != 'z' || take_unsigned(machine) != REGISTER_PC)
        return false;
    uint64_t size = take_unsigned(machine);
    machine->at += size;
    machine->now.cfa = strchr(augmentation, 'S') ? CFA_SIGNAL : CFA_UNKNOWN;
    return machine->at[-1] == USUAL_ENCODING && machine->now.cfa != CFA_SIGNAL &&
           run_to_end_of(machine, entry);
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

/* The entry of .eh_frame that covers an address, or NULL; and the start of its function. */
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
    struct machine machine = {entry + sizeof(uint32_t), .goal = pc - (uintptr_t)function};
    const uint8_t *common = machine.at;
    common -= take_fixed(&machine, sizeof(uint32_t));
    if (run_common_entry(&machine, common)) {
        machine.initial = machine.now;
        machine.at = entry + ENTRY_HEADER + FUNCTION_RANGE;
        uint64_t augmentation_size = take_unsigned(&machine);
        machine.at += augmentation_size;
        if (run_to_end_of(&machine, entry))
            *rules = machine.now;
    } else if (machine.now.cfa == CFA_SIGNAL) {
        rules->cfa = CFA_SIGNAL;
    }
    return function;
}
