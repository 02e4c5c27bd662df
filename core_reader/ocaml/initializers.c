#include "core_reader/ocaml/initializers.h"

#include "core_reader/ocaml/descriptors.h"
#include "core_reader/ocaml/instructions.h"

enum { RAX = 0, RSP = 4, RSI = 6, RDI = 7, REGISTER_COUNT = 16, SPILL_COUNT = 64 };
enum { ADD_BYTE = 0x83, ADD_WORD = 0x81, STORE_CONSTANT = 0xc7 };

/* What is known of a word: it is a static address, or was made by a call or an allocation. */
struct content {
    address constant;
    address descriptor;
    unsigned nth; /* of the allocations that share the descriptor */
};

/* Follows the code straight through. */
struct scan {
    const struct ocaml *ocaml;
    struct content registers[REGISTER_COUNT], spills[SPILL_COUNT];
    struct content next_block;
    GHashTable *places;
};

/* The operands of a 64-bit instruction with a ModRM byte. */
struct operands {
    unsigned reg, base;
    bool is_direct, is_indexed;
    int32_t displacement;
    const uint8_t *rest;
};

static int32_t signed_number(const uint8_t *bytes, size_t size)
{
    int32_t number = size == 1 ? (int8_t)*bytes : 0;
    memcpy(&number, bytes, size == sizeof number ? size : 0);
    return number;
}

static bool decode_operands(const uint8_t *bytes, struct operands *operands)
{
    enum { REX_W = 0x48, REX_R = 4, REX_B = 1, HAS_SIB = 4, SIB_OF_BASE_ALONE = 0x24 };
    unsigned mode = bytes[2] >> 6;
    bool has_sib = mode != 3 && (bytes[2] & 7) == HAS_SIB;
    size_t size = mode == 1 ? 1 : mode == 2 ? sizeof(int32_t) : 0;
    *operands = (struct operands){.reg = (bytes[2] >> 3 & 7) + (bytes[0] & REX_R ? 8 : 0),
                                  .base = (bytes[2] & 7) + (bytes[0] & REX_B ? 8 : 0),
                                  .is_direct = mode == 3,
                                  .is_indexed = has_sib && bytes[3] != SIB_OF_BASE_ALONE,
                                  .displacement = signed_number(bytes + 3 + has_sib, size),
                                  .rest = bytes + 3 + has_sib + size};
    return (bytes[0] & 0xf8) == REX_W;
}

static void note_store(struct scan *scan, address field, struct content value)
{
    g_autoptr(GArray) places = source_places_create();
    if (field && value.descriptor)
        succeeded(descriptor_places(scan->ocaml->target, scan->ocaml->version, value.descriptor,
                                    value.nth, places));
    if (places->len == 0 || g_hash_table_contains(scan->places, GSIZE_TO_POINTER(field)))
        return;
    const struct source_place *place = &g_array_index(places, struct source_place, places->len - 1);
    g_hash_table_insert(scan->places, GSIZE_TO_POINTER(field),
                        g_strdup_printf("%s:%d", place->file, place->line));
}

static void note_call(struct scan *scan, const struct instruction *call)
{
    struct descriptor descriptor = {0};
    succeeded(descriptor_find(scan->ocaml, call->end, &descriptor));
    struct content result = {.descriptor =
                                 descriptor.frame_size & FRAME_HAS_DEBUG_INFO ? descriptor.at : 0};
    if (descriptor.frame_size & FRAME_ALLOCATES) {
        scan->next_block = result;
        return;
    }
    /* OCaml 5 stores through caml_initialize, which has no descriptor. */
    if (!descriptor.at) {
        note_store(scan, scan->registers[RDI].constant, scan->registers[RSI]);
        scan->registers[RAX] = scan->registers[RDI] = scan->registers[RSI] = result;
        return;
    }
    memset(scan->registers, 0, sizeof scan->registers);
    scan->registers[RAX] = result;
}

/* The register or the slot of the frame that an operand names; else NULL. */
static struct content *find_content(struct scan *scan, struct operands at)
{
    if (at.is_direct)
        return &scan->registers[at.base];
    bool is_spill =
        at.base == RSP && !at.is_indexed && (uint32_t)at.displacement < SPILL_COUNT * WORD;
    return is_spill ? &scan->spills[at.displacement / WORD] : NULL;
}

static void note_move(struct scan *scan, const struct instruction *instruction, struct operands at)
{
    struct content *reg = &scan->registers[at.reg];
    struct content *other = find_content(scan, at);
    address base = at.is_indexed || instruction->target ? 0 : scan->registers[at.base].constant;
    address effective = base ? base + (address)(int64_t)at.displacement : instruction->target;
    int opcode = instruction->opcode;
    if (opcode == X86_LEA) {
        *reg = (struct content){effective};
    } else if (opcode == X86_LOAD) {
        *reg = other ? *other : (struct content){0};
        if (instruction->target) /* from the table of addresses */
            succeeded(target_read_word(scan->ocaml->target, effective, &reg->constant));
    } else if (opcode == X86_STORE && other) {
        *other = *reg;
    } else if (opcode == X86_STORE) {
        note_store(scan, effective, *reg);
    } else if ((opcode == ADD_BYTE || opcode == ADD_WORD) && at.is_direct && at.reg == 0) {
        int32_t addend = signed_number(at.rest, opcode == ADD_BYTE ? 1 : sizeof addend);
        *other = (struct content){base ? base + (address)(int64_t)addend : 0};
    } else if (opcode == STORE_CONSTANT && at.displacement == -WORD) { /* a block's header */
        scan->registers[at.base] = scan->next_block;
        scan->next_block.nth++;
    }
}

GHashTable *initializers_find(const struct ocaml *ocaml, const struct symbol *module)
{
    struct scan scan = {ocaml, .places = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    g_autofree char *entry = g_strconcat(module->name, ".entry", NULL);
    g_autofree char *entry_before_5_1 = g_strconcat(module->name, "__entry", NULL);
    bool is_dotted = target_symbol(ocaml->target, entry, &(struct symbol){0});
    g_autoptr(GArray) code = instructions_of(ocaml->target, is_dotted ? entry : entry_before_5_1);
    for (size_t i = 0; i < code->len; i++) {
        const struct instruction *instruction = &g_array_index(code, struct instruction, i);
        struct operands operands;
        if (instruction->opcode == X86_CALL || instruction->opcode == X86_INDIRECT)
            note_call(&scan, instruction);
        else if (decode_operands(instruction->bytes, &operands))
            note_move(&scan, instruction, operands);
    }
    return scan.places;
}
