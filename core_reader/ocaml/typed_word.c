#include "core_reader/ocaml/typed_word.h"

#include "core_reader/ocaml/typed_modules.h"

bool read_block(struct target *target, address at, struct block *block)
{
    *block = (struct block){.at = at};
    if (at % WORD || !succeeded(target_read_word(target, at - WORD, block->words)))
        return false;
    block->count = header_fields(block->words[0]);
    block->tag = header_tag(block->words[0]);
    return succeeded(
        target_read(target, at, block->words + 1, MIN(block->count, FIRST_FIELDS) * WORD));
}

bool read_whole_block(struct target *target, address at, struct block *block)
{
    uint64_t header = target_peek_word(target, at - WORD);
    return read_block(
        target, at - (header_tag(header) == INFIX_TAG ? header_fields(header) * WORD : 0), block);
}

bool value_check(struct target *target, struct typed_word value, struct checked_value *checked)
{
    *checked = (struct checked_value){0};
    const uint64_t *words = checked->block.words;
    if (value.is_flat ||
        !(value.word & 1 || read_whole_block(target, value.word, &checked->block)) ||
        !source_type_match(value.type, value.word, words[0], words[1], &checked->constructor))
        return false;
    /* A block's fields must pass the same check as when the heap's blocks get their names. */
    bool has_fields = checked->constructor || value.type->kind == TYPE_ARRAY;
    return value.word & 1 || !has_fields || value.type->is_unboxed ||
           typed_block_check(value.type, words + 1, MIN(checked->block.count, FIRST_FIELDS),
                             &checked->constructor);
}

bool block_field(struct target *target, const struct block *block, uint64_t index,
                 const struct source_type *type, struct typed_word *field)
{
    *field = (struct typed_word){.type = type, .is_flat = block->tag == DOUBLE_ARRAY_TAG};
    if (index >= block->count)
        return false;
    if (index >= FIRST_FIELDS)
        return succeeded(target_read_word(target, block->at + index * WORD, &field->word));
    field->word = block->words[1 + index];
    return true;
}

bool value_field(struct target *target, const struct checked_value *value, const char *name,
                 struct typed_word *field)
{
    const struct source_constructor *constructor = value->constructor;
    for (size_t i = 0; constructor && i < constructor->field_count; i++) {
        if (g_strcmp0(constructor->fields[i].name, name) == 0)
            return block_field(target, &value->block, i, constructor->fields[i].type, field);
    }
    return false;
}
