#include "core_reader/ruby/tables.h"

enum { MAX_POWER = 34, ENTRY_WORDS = 3, SET_ENTRY_WORDS = 2, ITEM_WORDS = 2, MIN_CAPACITY = 4 };

#define DELETED_HASH UINT64_MAX

/* Gathers an array's words into entries. */
struct entries {
    visitor *visit;
    void *context;
    uint64_t words[ENTRY_WORDS];
    uint64_t count; /* of the entries in use, without those that are all zeros */
};

static bool is_st_table(const struct st_table *table)
{
    return table->entry_power <= MAX_POWER && table->bin_power == table->entry_power + 1 &&
           table->bin_width < 4 && table->type && table->first <= table->end &&
           table->count <= table->end - table->first &&
           table->end <= UINT64_C(1) << table->entry_power;
}

static bool is_id_table(const struct id_table *table)
{
    uint32_t capacity = table->capacity;
    if (capacity == 0)
        return table->count == 0;
    return capacity >= MIN_CAPACITY && (capacity & (capacity - 1)) == 0 &&
           table->count <= table->used && table->used <= capacity && table->items;
}

bool st_table_peek(struct vm *vm, address at, struct st_table *table)
{
    return target_peek(vm->target, at, table, sizeof *table) && is_st_table(table);
}

bool id_table_peek(struct vm *vm, address at, struct id_table *table)
{
    return target_peek(vm->target, at, table, sizeof *table) && is_id_table(table);
}

uint64_t st_table_size(const struct st_table *table)
{
    uint64_t bins = table->bins ? UINT64_C(1) << (table->bin_power + table->bin_width) : 0;
    return bins + ((uint64_t)ENTRY_WORDS * WORD << table->entry_power);
}

static void visit_entry_word(void *context, uint64_t index, uint64_t word)
{
    struct entries *entries = context;
    entries->words[index % ENTRY_WORDS] = word;
    if (index % ENTRY_WORDS != ENTRY_WORDS - 1 || entries->words[0] == DELETED_HASH)
        return;
    entries->count += entries->words[0] || entries->words[1] || word;
    entries->visit(entries->context, entries->words[1], word);
}

static void visit_set_word(void *context, uint64_t index, uint64_t word)
{
    struct entries *entries = context;
    if (index % SET_ENTRY_WORDS == 0)
        entries->words[0] = word;
    else if (entries->words[0] != DELETED_HASH)
        entries->visit(entries->context, index / SET_ENTRY_WORDS, word);
}

static void visit_item_word(void *context, uint64_t index, uint64_t word)
{
    struct entries *entries = context;
    if (index % ITEM_WORDS == 0) {
        entries->words[0] = (uint32_t)word;
    } else if (entries->words[0]) {
        entries->count++;
        entries->visit(entries->context, entries->words[0], word);
    }
}

uint64_t st_table_visit(struct vm *vm, const struct st_table *table, visitor *visit, void *context)
{
    struct entries entries = {visit, context};
    vm_each_word(vm, table->entries + table->first * ENTRY_WORDS * WORD,
                 (table->end - table->first) * ENTRY_WORDS, visit_entry_word, &entries);
    return entries.count;
}

uint64_t id_table_visit(struct vm *vm, const struct id_table *table, visitor *visit, void *context)
{
    struct entries entries = {visit, context};
    vm_each_word(vm, table->items, (uint64_t)table->capacity * ITEM_WORDS, visit_item_word,
                 &entries);
    return entries.count;
}

/* Allows two missing entries: one may be half inserted or deleted, and one may be all zeros. */
static bool has_all_entries(uint64_t own_count, uint64_t found)
{
    return found + 2 >= own_count;
}

static void fail_as_broken(struct vm *vm, address at)
{
    vm_fail(vm, error_new("the table at %#" PRIx64 " is broken.", at));
}

void st_table_each(struct vm *vm, address at, visitor *visit, void *context)
{
    struct st_table table;
    if (!at)
        return;
    vm_read(vm, at, &table, sizeof table);
    if (!is_st_table(&table) ||
        !has_all_entries(table.count, st_table_visit(vm, &table, visit, context)))
        fail_as_broken(vm, at);
}

void id_table_each(struct vm *vm, address at, visitor *visit, void *context)
{
    struct id_table table;
    if (!at)
        return;
    vm_read(vm, at, &table, sizeof table);
    if (!is_id_table(&table) ||
        !has_all_entries(table.count, id_table_visit(vm, &table, visit, context)))
        fail_as_broken(vm, at);
}

/* A set_table is an st_table without the pointer to its bins. */
void set_table_each(struct vm *vm, address at, visitor *visit, void *context)
{
    struct st_table table = {0};
    size_t head = offsetof(struct st_table, bins);
    vm_read(vm, at, &table, head);
    vm_read(vm, at + head, (char *)&table + head + WORD, sizeof table - head - WORD);
    if (is_st_table(&table))
        vm_each_word(vm, table.entries + table.first * SET_ENTRY_WORDS * WORD,
                     (table.end - table.first) * SET_ENTRY_WORDS, visit_set_word,
                     &(struct entries){visit, context});
    else
        fail_as_broken(vm, at);
}
