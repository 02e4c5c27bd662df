/* Adds the references of a dump's objects to the graph. A dump lists them in order, but without
 * names and without immediates such as nil. So a reference gets an index, a key or the name of an
 * instance variable only where the number of references shows that none is left out. */
#include "core_reader/base/progress.h"
#include "core_reader/model/redaction.h"
#include "core_reader/ruby/dump.h"

#define NO_PARENT UINT32_MAX /* of the first shape of a chain, unless that is shape 0 */

enum { MAX_IVARS = 1000, MAX_ALTERNATIVES = 3 };

struct linker {
    struct dump *dump;
    GHashTable *labels; /* keyed by the address of a static text */
    GHashTable *ivars;  /* from a shape's id to a GPtrArray of its names, the last one first */
    GString *text;
    bool has_pairs; /* the current object is a hash whose references are known to alternate */
};

static uint32_t fixed_label(struct linker *linker, const char *text)
{
    void *label = g_hash_table_lookup(linker->labels, text);
    if (!label) {
        label = GUINT_TO_POINTER(heap_label(linker->dump->heap, text));
        g_hash_table_insert(linker->labels, (void *)text, label);
    }
    return GPOINTER_TO_UINT(label);
}

static const GPtrArray *ivars_of(struct linker *linker, uint32_t id)
{
    GPtrArray *names = g_hash_table_lookup(linker->ivars, GUINT_TO_POINTER(id));
    if (names)
        return names;
    names = g_ptr_array_new();
    g_hash_table_insert(linker->ivars, GUINT_TO_POINTER(id), names);
    for (size_t i = 0; id && id != NO_PARENT; i++) {
        const struct dumped_shape *shape =
            g_hash_table_lookup(linker->dump->shapes, GUINT_TO_POINTER(id));
        if (!shape || i == MAX_IVARS) {
            g_ptr_array_set_size(names, 0);
            break;
        }
        if (shape->ivar)
            g_ptr_array_add(names, (void *)shape->ivar);
        id = shape->parent;
    }
    return names;
}

/* Each instance variable that holds an immediate adds one to the names that a reference may have.
 * The names are in quotes, which marks them as data: a dump does not show which are in the code. */
static uint32_t ivar_label(struct linker *linker, const struct dumped *object, size_t index)
{
    const GPtrArray *names = ivars_of(linker, object->shape);
    if (names->len < object->ref_count || names->len - object->ref_count >= MAX_ALTERNATIVES)
        return fixed_label(linker, "(instance variable)");
    GString *text = g_string_truncate(linker->text, 0);
    for (size_t i = index; i <= index + names->len - object->ref_count; i++) {
        g_string_append(text, text->len ? " or \"" : "\"");
        g_string_append_c(g_string_append(text, names->pdata[names->len - 1 - i]), '"');
    }
    return heap_label(linker->dump->heap, text->str);
}

static bool looks_like_key(const struct dump *dump, object_id object)
{
    const struct dumped *key = object == NO_OBJECT ? NULL : dumped_of(dump, object);
    return key &&
           (key->type == T_SYMBOL || (key->type == T_STRING && key->flags & DUMPED_IS_FROZEN));
}

/* A hash's default comes last, and Ruby announces it only if it is a block. So with two references
 * for each pair, a default object may make up for a key or value that is an immediate. That would
 * put values where the keys belong, so the keys must look like keys. */
static bool has_pairs(const struct dump *dump, const struct dumped *hash)
{
    size_t count = 2 * (size_t)hash->length;
    if (hash->ref_count == count + 1)
        return true;
    if (hash->ref_count != count || hash->flags & DUMPED_HAS_DEFAULT)
        return false;
    for (size_t i = 0; i < count; i += 2) {
        if (!looks_like_key(dump, dumped_ref(dump, hash, i)))
            return false;
    }
    return true;
}

static uint32_t pair_label(struct linker *linker, const struct dumped *hash, size_t index)
{
    const struct dump *dump = linker->dump;
    if (index == 2 * (size_t)hash->length ||
        (hash->flags & DUMPED_HAS_DEFAULT && index + 1 == hash->ref_count))
        return fixed_label(linker, "(default)");
    if (!linker->has_pairs)
        return fixed_label(linker, "(key or value)");
    if (index % 2 == 0)
        return fixed_label(linker, "(key)");
    object_id found = dumped_ref(dump, hash, index - 1);
    const struct dumped *key = found == NO_OBJECT ? NULL : dumped_of(dump, found);
    if (!dump->keeps_program_data || !key || !(key->flags & DUMPED_HAS_TEXT))
        return fixed_label(linker, UNNAMED_KEY);
    GString *text = g_string_assign(linker->text, key->type == T_SYMBOL ? "[:" : "[");
    append_quoted(text, dump->texts + key->text, MIN(key->length, MAX_KEY_SIZE), key->length);
    return heap_label(dump->heap, g_string_append_c(text, ']')->str);
}

static uint32_t label_of(struct linker *linker, const struct dumped *from, size_t index)
{
    if (!linker->dump->heap->keeps_labels)
        return 0;
    if (from->flags & DUMPED_IS_SHARED && from->ref_count == 1)
        return fixed_label(linker, "(shared)");
    switch (from->type) {
    case T_OBJECT:
        return ivar_label(linker, from, index);
    case T_HASH:
        return pair_label(linker, from, index);
    case T_ARRAY:
        return from->ref_count == from->length && !(from->flags & DUMPED_IS_SHARED)
                   ? (uint32_t)MIN(index, LABEL_NUMBER)
                   : fixed_label(linker, "(element)");
    case T_STRUCT:
        return fixed_label(linker, "(member)");
    default:
        return fixed_label(linker, "(field)");
    }
}

static bool is_own_holder(const struct dump *dump, object_id object)
{
    return dumped_of(dump, object)->flags & DUMPED_IS_OWN_HOLDER;
}

/* A cache of a constant repeats what the constant's module holds, so it counts only as a guess. */
static struct error *add_edge(struct heap *heap, const struct dumped *from, object_id to,
                              uint32_t label)
{
    bool is_cache = from->type == T_IMEMO && from->imemo == IMEMO_CONSTANT_CACHE;
    return is_cache ? heap_add_guess(heap, to, label) : heap_add_ref(heap, to, label);
}

/* Before 3.2, the "class" of a T_IMEMO is its second word, which its references then leave out. */
static struct error *add_class(struct linker *linker, const struct dumped *from)
{
    struct dump *dump = linker->dump;
    bool is_imemo = from->type == T_IMEMO;
    if (is_imemo && from->imemo == IMEMO_CALL_CACHE)
        return NULL;
    object_id class = is_imemo ? heap_find(dump->heap, from->class) : dump_find(dump, from->class);
    if (class == NO_OBJECT || is_own_holder(dump, class))
        return NULL;
    return add_edge(dump->heap, from, class, fixed_label(linker, is_imemo ? "(field)" : "(class)"));
}

static struct error *add_refs(struct linker *linker, const struct dumped *from)
{
    struct dump *dump = linker->dump;
    bool is_internal = from->type >= T_IMEMO || !from->class || dumped_is_module(from);
    linker->has_pairs = dump->heap->keeps_labels && from->type == T_HASH && has_pairs(dump, from);
    for (size_t i = 0; i < from->ref_count; i++) {
        object_id to = dump_find(dump, dump->refs[from->first_ref + i]);
        if (to != NO_OBJECT && !(is_internal && is_own_holder(dump, to)))
            TRY(add_edge(dump->heap, from, to, label_of(linker, from, i)));
    }
    return add_class(linker, from);
}

static struct error *add_sizes(struct heap *heap, object_id each, const struct dumped *object)
{
    uint64_t slot_size = heap_size_of(heap, each);
    uint64_t size = MAX(object->memsize, slot_size);
    if (size > slot_size)
        TRY(heap_add_external(heap, (struct external){each, .size = size - slot_size}));
    if (!object->allocation)
        return NULL;
    return heap_add_allocation(heap, (struct allocation){each, object->allocation, size});
}

struct error *dump_add_references(struct dump *dump)
{
    struct heap *heap = dump->heap;
    g_autoptr(GHashTable) labels = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) ivars =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GString) text = g_string_new(NULL);
    struct linker linker = {dump, labels, ivars, text};
    for (object_id each = 0; each < heap->count; each++) {
        TRY(progress_step("Finding the references", each, heap->count));
        const struct dumped *object = dumped_of(dump, each);
        heap_begin_refs(heap, each);
        if (!(object->flags & DUMPED_HOLDS_ROOTS) && !(heap->flags[each] & OBJECT_IS_DEAD))
            TRY(add_refs(&linker, object));
        TRY(add_sizes(heap, each, object));
    }
    return NULL;
}
