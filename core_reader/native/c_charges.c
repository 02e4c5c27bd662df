/* Turns the owners of malloc's blocks into the external sizes of objects, and into holders. */
#include "core_reader/native/c_memory.h"

#include "core_reader/native/names.h"

#include <string.h>

enum { LEAST_SPARSE_SIZE = 256 << 10 };

/* The bytes of a range that lie in pages with anything but zeros. */
static uint64_t count_nonzero(struct target *target, struct range range)
{
    uint64_t size = 0;
    for (address page = range.start - range.start % SMALLEST_PAGE; page < range.end;
         page += SMALLEST_PAGE) {
        uint8_t bytes[SMALLEST_PAGE];
        struct range part = range_overlap(range, (struct range){page, page + SMALLEST_PAGE});
        if (target_peek(target, page, bytes, sizeof bytes) && !is_all_zeros(bytes, sizeof bytes))
            size += part.end - part.start;
    }
    return size;
}

/* Programs reserve large blocks and use little of them, so those count by their pages in use. */
static uint64_t size_in_use(const struct c_memory *memory, size_t number)
{
    struct range block = c_memory_block(memory, number);
    if (block.end - block.start < LEAST_SPARSE_SIZE)
        return block.end - block.start;
    const GArray *used = memory->resident;
    uint64_t size = 0;
    for (size_t i = range_first_after(used, block.start);
         i < used->len && g_array_index(used, struct range, i).start < block.end; i++) {
        struct range part = range_overlap(block, g_array_index(used, struct range, i));
        size += memory->residence ? part.end - part.start : count_nonzero(memory->target, part);
    }
    return size;
}

/* Merges the sums, which are by object, into the heap's sorted array of externals. */
static struct error *add_externals(struct heap *heap, const uint64_t *sums, size_t added_count)
{
    size_t old = heap->external_count;
    size_t next = heap->external_count += added_count;
    TRY(SCRATCH_FIT(heap->externals, heap->external_count));
    for (object_id object = heap->count; object-- > 0;) {
        bool had_external = heap->flags[object] & OBJECT_HAS_EXTERNAL;
        if (!had_external && !sums[object])
            continue;
        struct external external =
            had_external ? heap->externals[--old] : (struct external){object};
        external.size += sums[object];
        heap->externals[--next] = external;
        heap->flags[object] |= OBJECT_HAS_EXTERNAL;
        if (sums[object])
            g_hash_table_add(heap->estimated_types, (void *)heap_type_of(heap, object));
    }
    return NULL;
}

static struct error *charge_objects(const struct c_memory *memory, int64_t *total)
{
    struct heap *heap = memory->heap;
    AUTO_SCRATCH uint64_t *sums = NULL;
    TRY(SCRATCH_NEW_SPARSE(sums, (size_t)heap->count + 1));
    size_t added_count = 0;
    *total = 0;
    for (size_t i = 0; i < memory->malloc->block_count; i++) {
        uint64_t size = memory->owners[i].kind == OWNER_OBJECT ? size_in_use(memory, i) : 0;
        if (!size)
            continue;
        size_t object = memory->owners[i].which;
        added_count += !sums[object] && !(heap->flags[object] & OBJECT_HAS_EXTERNAL);
        sums[object] += size;
        *total += (int64_t)size;
    }
    return *total ? add_externals(heap, sums, added_count) : NULL;
}

/* A table of sums, by an address or an interned name. */
static void add_to(GHashTable *sums, const void *key, uint64_t size)
{
    size += GPOINTER_TO_SIZE(g_hash_table_lookup(sums, key));
    g_hash_table_insert(sums, (void *)key, GSIZE_TO_POINTER(size));
}

static uint64_t sum_of(GHashTable *sums, const void *key)
{
    return GPOINTER_TO_SIZE(g_hash_table_lookup(sums, key));
}

static const char *name_in_module(struct target *target, address at, const char *variable)
{
    g_autofree char *module = g_path_get_basename(target_module_path(target, at) ?: "?");
    g_autofree char *name = variable ? g_strdup_printf("%s in %s", variable, module)
                                     : g_strdup_printf("(C globals of %s)", module);
    return intern_text(name);
}

/* NULL without a symbol. Only a module that holds much is worth loading the symbols of. */
static const char *variable_name(struct target *target, address at, GHashTable *by_module)
{
    struct symbol symbol;
    if (sum_of(by_module, target_module_path(target, at)) < LEAST_C_HOLDER_SIZE ||
        !target_symbol_at(target, at, &symbol))
        return NULL;
    return name_in_module(target, at, native_name(symbol.name));
}

/* Variables that hold little, or have no symbol, go to their module. */
static void name_statics(struct target *target, GHashTable *by_address, GHashTable *by_name)
{
    g_autoptr(GHashTable) by_module = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) by_variable = g_hash_table_new(NULL, NULL);
    guint count = 0;
    g_autofree void **words = g_hash_table_get_keys_as_array(by_address, &count);
    g_autofree const char **variables = g_new(const char *, count + 1);
    for (size_t i = 0; i < count; i++)
        add_to(by_module, target_module_path(target, GPOINTER_TO_SIZE(words[i])),
               sum_of(by_address, words[i]));
    for (size_t i = 0; i < count; i++) {
        variables[i] = variable_name(target, GPOINTER_TO_SIZE(words[i]), by_module);
        add_to(by_variable, variables[i], sum_of(by_address, words[i]));
    }
    for (size_t i = 0; i < count; i++) {
        bool has_row = variables[i] && sum_of(by_variable, variables[i]) >= LEAST_C_HOLDER_SIZE;
        add_to(by_name,
               has_row ? variables[i] : name_in_module(target, GPOINTER_TO_SIZE(words[i]), NULL),
               sum_of(by_address, words[i]));
    }
}

static int compare_names(const void *one, const void *other)
{
    return strcmp(one, other);
}

static void add_holders(const struct c_memory *memory)
{
    static const char *const NAMES[OWNER_OBJECT + 1] = {
        [OWNER_NONE] = LEAKED_IN_C,
        [OWNER_RUNTIME] = RUNTIME_TABLES,
        [OWNER_THREAD] = "(C frames and thread locals)",
        [OWNER_MAPPING] = "(memory that the program mapped itself)"};
    g_autoptr(GHashTable) by_name = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) by_address = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < memory->malloc->block_count; i++) {
        struct block_owner owner = memory->owners[i];
        if (owner.kind == OWNER_STATIC)
            add_to(by_address, GSIZE_TO_POINTER((address)owner.which), size_in_use(memory, i));
        else if (NAMES[owner.kind])
            add_to(by_name, NAMES[owner.kind], size_in_use(memory, i));
    }
    name_statics(memory->target, by_address, by_name);
    g_autoptr(GList) names = g_list_sort(g_hash_table_get_keys(by_name), compare_names);
    for (const GList *name = names; name; name = name->next) {
        if (sum_of(by_name, name->data) >= LEAST_C_HOLDER_SIZE)
            heap_add_malloc_holder(memory->heap, name->data, sum_of(by_name, name->data));
    }
}

struct error *c_memory_charge(struct c_memory *memory, int64_t *of_objects)
{
    add_holders(memory);
    return charge_objects(memory, of_objects);
}
