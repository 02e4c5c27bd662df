/* Finds the type of one value, without a graph of the heap. */
#include "core_reader/base/progress.h"
#include "core_reader/ocaml/typed_modules.h"

enum { MAX_VISITED = 1 << 25, MAX_FIELDS = 1 << 28, CHECKED_FIELDS = 32 };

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
    bool may_lead_on = type->kind >= TYPE_ARRAY;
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
    for (size_t next = 0; next < MIN(queue->len, MAX_VISITED); next++) {
        struct typed_block each = g_array_index(queue, struct typed_block, next);
        const struct source_constructor *constructor = NULL;
        uint64_t header = 0;
        const struct source_type *type = check_block(search.target, each, &header, &constructor);
        if (type && each.at == block)
            return each.type;
        if (!succeeded(progress_step("Looking for the type", next, 0)))
            break;
        uint64_t count = type ? MIN(header_fields(header), MIN(max_fields, MAX_FIELDS)) : 0;
        max_fields -= count;
        for (uint64_t i = 0; i < count; i++)
            offer(&search, target_peek_word(search.target, each.at + i * WORD),
                  source_type_of_field(type, constructor, header_tag(header), i));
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

bool source_value_named(struct ocaml *ocaml, const char *name, uint64_t *value,
                        const struct source_type **type)
{
    const GArray *values = typed_modules_of(ocaml)->values;
    for (size_t i = 0; i < values->len; i++) {
        const struct typed_value *each = &g_array_index(values, struct typed_value, i);
        struct typed_block found = {0, each->type};
        if (g_str_has_prefix(name, each->name) &&
            target_peek(ocaml->target, each->slot, &found.at, WORD) &&
            find_member(ocaml->target, name + strlen(each->name), &found)) {
            *value = found.at;
            *type = found.type;
            return true;
        }
    }
    return false;
}
