/* Finds the source line of each top-level value of a native module. The executable has no names for
 * a module's fields, but the initialisation code that stores them has debug information. */
#include "core_reader/ocaml/descriptors.h"
#include "core_reader/ocaml/graph.h"
#include "core_reader/target/instructions.h"

enum { SPILL_COUNT = 64 };

/* What a register or stack slot holds: a static address, or the result of a call or allocation. */
struct content {
    address constant;
    address descriptor;
    unsigned nth; /* of the allocations that share the descriptor */
};

/* The state of a linear scan of the code, which ignores branches. */
struct scan {
    const struct ocaml *ocaml;
    const struct arch *arch;
    struct content registers[MAX_REGISTERS], spills[SPILL_COUNT];
    struct content next_block;
    GHashTable *locations;
};

static void track_store(struct scan *scan, address field, struct content value)
{
    g_autoptr(GArray) locations = frames_create();
    if (field && value.descriptor) /* a field without a line is still named by its index */
        error_ignore(descriptor_locations(scan->ocaml->target, scan->ocaml->version,
                                          value.descriptor, value.nth, locations));
    if (locations->len == 0 || g_hash_table_contains(scan->locations, GSIZE_TO_POINTER(field)))
        return;
    const struct frame *location = &g_array_index(locations, struct frame, locations->len - 1);
    g_hash_table_insert(scan->locations, GSIZE_TO_POINTER(field),
                        g_strdup_printf("%s:%d", location->file, location->line));
}

static void track_call(struct scan *scan, const struct instruction *call)
{
    struct descriptor descriptor = {0};
    error_ignore(descriptor_find(scan->ocaml, call->end, &descriptor)); /* some calls have none */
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
        track_store(scan, field->constant, *value);
        scan->registers[scan->arch->ocaml.result] = *field = *value = result;
        return;
    }
    memset(scan->registers, 0, sizeof scan->registers);
    scan->registers[scan->arch->ocaml.result] = result;
}

static struct content *find_spill(struct scan *scan, const struct instruction *move)
{
    bool is_spill =
        move->base == scan->arch->stack_pointer && (uint64_t)move->offset < SPILL_COUNT * WORD;
    return is_spill ? &scan->spills[move->offset / WORD] : NULL;
}

static void track_move(struct scan *scan, const struct instruction *move)
{
    struct content *reg = &scan->registers[move->reg];
    struct content *base = move->base == NO_REGISTER ? NULL : &scan->registers[move->base];
    struct content *spill = find_spill(scan, move);
    address memory = base && base->constant ? base->constant + (address)move->offset : move->target;
    bool is_store = move->operation == OP_STORE || move->operation == OP_STORE_CONSTANT;
    if (is_store && base && !base->constant && move->offset == -WORD) {
        *base = scan->next_block; /* this wrote a new block's header */
        scan->next_block.nth++;
    } else if (move->operation == OP_ADDRESS) {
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
        track_store(scan, memory, *reg);
    } else if (move->operation == OP_ADD_CONSTANT) {
        *reg = (struct content){reg->constant ? reg->constant + (address)move->constant : 0};
    }
}

GHashTable *initializers_find(const struct ocaml *ocaml, const struct symbol *module)
{
    struct scan scan = {ocaml, target_arch(ocaml->target),
                        .locations = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    g_autofree char *entry = g_strconcat(module->name, ".entry", NULL);
    g_autofree char *entry_before_5_1 = g_strconcat(module->name, "__entry", NULL);
    bool is_dotted = target_symbol(ocaml->target, entry, &(struct symbol){0});
    g_autoptr(GArray) code = instructions_of(ocaml->target, is_dotted ? entry : entry_before_5_1);
    for (size_t i = 0; i < code->len; i++) {
        const struct instruction *instruction = &g_array_index(code, struct instruction, i);
        if (instruction->operation == OP_CALL)
            track_call(&scan, instruction);
        else if (instruction->is_word && instruction->reg != NO_REGISTER)
            track_move(&scan, instruction);
    }
    return scan.locations;
}
