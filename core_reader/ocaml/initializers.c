#include "core_reader/ocaml/initializers.h"

#include "core_reader/ocaml/descriptors.h"
#include "core_reader/ocaml/instructions.h"

enum { SPILL_COUNT = 64 };

/* What is known of a word: it is a static address, or was made by a call or an allocation. */
struct content {
    address constant;
    address descriptor;
    unsigned nth; /* of the allocations that share the descriptor */
};

/* Follows the code straight through. */
struct scan {
    const struct ocaml *ocaml;
    const struct arch *arch;
    struct content registers[MAX_REGISTERS], spills[SPILL_COUNT];
    struct content next_block;
    GHashTable *places;
};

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
        struct content *field = &scan->registers[scan->arch->arguments[0]];
        struct content *value = &scan->registers[scan->arch->arguments[1]];
        note_store(scan, field->constant, *value);
        scan->registers[scan->arch->ocaml.result] = *field = *value = result;
        return;
    }
    memset(scan->registers, 0, sizeof scan->registers);
    scan->registers[scan->arch->ocaml.result] = result;
}

/* The slot of the frame that an instruction names, or NULL. */
static struct content *find_spill(struct scan *scan, const struct instruction *move)
{
    bool is_spill =
        move->base == scan->arch->stack_pointer && (uint64_t)move->offset < SPILL_COUNT * WORD;
    return is_spill ? &scan->spills[move->offset / WORD] : NULL;
}

static void note_move(struct scan *scan, const struct instruction *move)
{
    struct content *reg = &scan->registers[move->reg];
    struct content *base = move->base == NO_REGISTER ? NULL : &scan->registers[move->base];
    struct content *spill = find_spill(scan, move);
    address memory = base && base->constant ? base->constant + (address)move->offset : move->target;
    if (move->operation == OP_ADDRESS) {
        *reg = (struct content){memory};
    } else if (move->operation == OP_MOVE && base) {
        *reg = *base;
    } else if (move->operation == OP_LOAD) {
        /* A fixed address is that of an entry in the global offset table. */
        *reg =
            spill ? *spill : (struct content){target_peek_word(scan->ocaml->target, move->target)};
    } else if (move->operation == OP_STORE && spill) {
        *spill = *reg;
    } else if (move->operation == OP_STORE) {
        note_store(scan, memory, *reg);
    } else if (move->operation == OP_ADD_CONSTANT) {
        *reg = (struct content){reg->constant ? reg->constant + (address)move->constant : 0};
    } else if (move->operation == OP_STORE_CONSTANT && base && move->offset == -WORD) {
        *base = scan->next_block; /* this wrote a new block's header */
        scan->next_block.nth++;
    }
}

GHashTable *initializers_find(const struct ocaml *ocaml, const struct symbol *module)
{
    struct scan scan = {ocaml, target_arch(ocaml->target),
                        .places = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    g_autofree char *entry = g_strconcat(module->name, ".entry", NULL);
    g_autofree char *entry_before_5_1 = g_strconcat(module->name, "__entry", NULL);
    bool is_dotted = target_symbol(ocaml->target, entry, &(struct symbol){0});
    g_autoptr(GArray) code = instructions_of(ocaml->target, is_dotted ? entry : entry_before_5_1);
    for (size_t i = 0; i < code->len; i++) {
        const struct instruction *instruction = &g_array_index(code, struct instruction, i);
        if (instruction->operation == OP_CALL)
            note_call(&scan, instruction);
        else if (instruction->is_word && instruction->reg != NO_REGISTER)
            note_move(&scan, instruction);
    }
    return scan.places;
}
