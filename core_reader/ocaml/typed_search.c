/* Finds the type of one value, without a graph of the heap. */
#include "core_reader/base/progress.h"
#include "core_reader/ocaml/typed_modules.h"

enum { MAX_VISITED = 1 << 25, CHECKED_FIELDS = 32 };
enum { UNSET_FIELD = 1 }; /* a unit's fields start as the integer 0 */

struct typed_block {
    address at;
    const struct source_type *type;
};

struct search {
    struct target *target;
    GArray *queue;       /* of struct typed_block */
    GHashTable *visited; /* the addresses in the queue */
    address wanted;
};

/* Copies a block's header and first fields, and checks them against a type. */
static const struct source_type *check_block(struct target *target, struct typed_block block,
                                             uint64_t *header,
                                             const struct source_constructor **constructor)
{
    uint64_t words[1 + CHECKED_FIELDS];
    if (block.at % WORD || !target_peek(target, block.at - WORD, words, WORD))
        return NULL;
    *header = words[0];
    uint64_t count = MIN(header_fields(*header), CHECKED_FIELDS);
    if (!target_peek(target, block.at, words + 1, count * WORD))
        return NULL;
    return typed_block_check(block.type, words + 1, count, constructor);
}

static void offer(struct search *search, uint64_t value, const struct source_type *type)
{
    if (value & 1 || !type || type->kind == TYPE_UNKNOWN)
        return;
    bool may_lead_on = type->kind >= TYPE_ARRAY && search->queue->len < MAX_VISITED;
    if (value == search->wanted ||
        (may_lead_on && g_hash_table_add(search->visited, GSIZE_TO_POINTER(value))))
        g_array_append_val(search->queue, ((struct typed_block){value, type}));
}

const struct source_type *source_type_of_block(struct ocaml *ocaml, address block,
                                               size_t max_fields)
{
    const GArray *values = typed_modules_of(ocaml)->values;
    g_autoptr(GArray) queue = g_array_new(false, false, sizeof(struct typed_block));
    g_autoptr(GHashTable) visited = g_hash_table_new(NULL, NULL);
    struct search search = {ocaml->target, queue, visited, block};
    for (size_t i = 0; i < values->len; i++) {
        const struct typed_value *value = &g_array_index(values, struct typed_value, i);
        offer(&search, target_peek_word(search.target, value->slot), value->type);
    }
    for (size_t next = 0; next < queue->len; next++) {
        struct typed_block each = g_array_index(queue, struct typed_block, next);
        const struct source_constructor *constructor = NULL;
        uint64_t header = 0;
        const struct source_type *type = check_block(search.target, each, &header, &constructor);
        if (type && each.at == block)
            return each.type;
        if (!succeeded(progress_step("Looking for the type", next, 0)))
            break;
        uint64_t count = type ? MIN(header_fields(header), max_fields) : 0;
        max_fields -= count;
        uint64_t field = 0; /* a damaged header may claim more fields than there is memory */
        for (uint64_t i = 0;
             i < count && target_peek(search.target, each.at + i * WORD, &field, WORD); i++)
            offer(&search, field, source_type_of_field(type, constructor, header_tag(header), i));
    }
    return NULL;
}

/* `rest` is what follows the name of `block` in the name that is wanted, such as ".store". */
/* NOLINTNEXTLINE(misc-no-recursion): each call takes a part of the name */
static bool find_member(struct target *target, const char *rest, struct typed_block *block)
{
    const struct source_constructor *module = NULL;
    if (!*rest)
        return true;
    if (*rest != '.' || block->type->kind != TYPE_MODULE ||
        !check_block(target, *block, &(uint64_t){0}, &module))
        return false;
    for (size_t i = 0; i < module->field_count; i++) {
        const char *name = module->fields[i].name;
        struct typed_block member = {target_peek_word(target, block->at + i * WORD),
                                     module->fields[i].type};
        if (name && g_str_has_prefix(rest + 1, name) &&
            find_member(target, rest + 1 + strlen(name), &member)) {
            *block = member;
            return true;
        }
    }
    return false;
}

/* Whether a field belongs to a compilation unit whose top level has not run to its end. */
static bool is_in_unfinished_unit(struct target *target, address slot)
{
    struct symbol units;
    struct symbol finished;
    if (!target_symbol(target, "caml_globals", &units) ||
        !target_symbol(target, "caml_globals_inited", &finished))
        return false;
    address entry = units.start + target_peek_word(target, finished.start) * WORD;
    for (address blocks; (blocks = target_peek_word(target, entry)); entry += WORD) {
        address block = target_peek_word(target, blocks);
        if ((slot - block) / WORD < header_fields(target_peek_word(target, block - WORD)))
            return true;
    }
    return false;
}

bool source_value_named(struct ocaml *ocaml, const char *name, struct named_value *value)
{
    const GArray *values = typed_modules_of(ocaml)->values;
    for (size_t i = 0; i < values->len; i++) {
        const struct typed_value *each = &g_array_index(values, struct typed_value, i);
        struct typed_block found = {0, each->type};
        if (g_str_has_prefix(name, each->name) &&
            target_peek(ocaml->target, each->slot, &found.at, WORD) &&
            find_member(ocaml->target, name + strlen(each->name), &found)) {
            bool may_be_unset = found.at == UNSET_FIELD && g_str_equal(name, each->name) &&
                                is_in_unfinished_unit(ocaml->target, each->slot);
            *value = (struct named_value){found.at, found.type, may_be_unset};
            return true;
        }
    }
    return false;
}
