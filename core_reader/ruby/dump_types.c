/* Gives each object of a dump the type that type_name_of would give it in a core. */
#include "core_reader/base/progress.h"
#include "core_reader/ruby/dump.h"

#include <inttypes.h>

/* What the chain of superclasses says about the instances of a class. */
struct lineage {
    const char *name;  /* of the nearest class that has one */
    bool is_anonymous; /* a class without a name comes before that one */
    bool is_broken;    /* the dump lacks a class of the chain */
};

struct namer {
    struct dump *dump;
    GHashTable *lineages; /* from a class's object_id to its struct lineage */
    GArray *chain;        /* of object_id; a work list */
};

static bool is_in_chain(const struct dump *dump, object_id object)
{
    uint8_t type = object == NO_OBJECT ? T_NONE : dumped_of(dump, object)->type;
    return type == T_CLASS || type == T_ICLASS;
}

/* Before 3.1, the superclass is only the first class among the references. */
static object_id super_of(const struct dump *dump, const struct dumped *class)
{
    if (class->flags & DUMPED_HAS_SUPER)
        return heap_find(dump->heap, dump->supers[class->super]);
    for (size_t i = 0; i < class->ref_count; i++) {
        if (is_in_chain(dump, dumped_ref(dump, class, i)))
            return dumped_ref(dump, class, i);
    }
    return NO_OBJECT;
}

/* Before 3.1, a singleton class is known only by its reference to its one instance. */
static bool is_singleton_class(const struct dump *dump, const struct dumped *class)
{
    for (size_t i = 0; i < class->ref_count && !(class->flags & DUMPED_HAS_SUPER); i++) {
        object_id each = dumped_ref(dump, class, i);
        if (each != NO_OBJECT && dumped_of(dump, each)->class == class->at &&
            dumped_of(dump, each)->type < T_IMEMO)
            return true;
    }
    /* Ruby hides the singleton class of RubyVM::FrozenCore, and does not mark it as one. */
    return class->flags & DUMPED_IS_SINGLETON || !class->class;
}

/* Ruby 2.7 calls a class without a name "#<Class:0x...>". It gives a singleton class the name of
 * the real class, which is the name wanted here. */
static const char *name_of(const struct dumped *class)
{
    const char *name = class->type == T_CLASS ? class->name : NULL;
    return name && g_str_has_prefix(name, "#<") && g_str_has_suffix(name, ">") ? NULL : name;
}

static struct lineage *known_lineage(const struct namer *namer, object_id class)
{
    return g_hash_table_lookup(namer->lineages, GUINT_TO_POINTER(class));
}

/* Climbs to a class that is named or known already, and then fills in the classes on the way. */
static struct lineage *lineage_of(struct namer *namer, object_id start)
{
    const struct dump *dump = namer->dump;
    struct lineage above = {.is_broken = true};
    g_array_set_size(namer->chain, 0);
    for (object_id class = start; is_in_chain(dump, class);
         class = super_of(dump, dumped_of(dump, class))) {
        if (known_lineage(namer, class)) {
            above = *known_lineage(namer, class);
            break;
        }
        g_hash_table_insert(namer->lineages, GUINT_TO_POINTER(class),
                            g_memdup2(&above, sizeof above)); /* so that a cycle ends */
        g_array_append_val(namer->chain, class);
        if (name_of(dumped_of(dump, class)))
            break;
    }
    for (size_t i = namer->chain->len; i-- > 0;) {
        object_id each = g_array_index(namer->chain, object_id, i);
        const struct dumped *class = dumped_of(dump, each);
        if (name_of(class))
            above = (struct lineage){name_of(class)};
        else if (class->type == T_CLASS && !is_singleton_class(dump, class))
            above = (struct lineage){above.name, true, above.is_broken};
        *known_lineage(namer, each) = above;
    }
    return known_lineage(namer, start);
}

/* The class's address tells such types apart, and is the same in a process's other dumps. */
static const char *unknown_class_name(const struct dumped *object)
{
    static const char *const kinds[T_MASK + 1] = {
        [T_CLASS] = "Class",     [T_MODULE] = "Module",     [T_STRING] = "String",
        [T_REGEXP] = "Regexp",   [T_ARRAY] = "Array",       [T_HASH] = "Hash",
        [T_STRUCT] = "Struct",   [T_FILE] = "IO",           [T_SYMBOL] = "Symbol",
        [T_FLOAT] = "Float",     [T_BIGNUM] = "Integer",    [T_MATCH] = "MatchData",
        [T_COMPLEX] = "Complex", [T_RATIONAL] = "Rational",
    };
    g_autofree char *text = g_strdup_printf("(%s of class %#" PRIx64 ")",
                                            kinds[object->type] ?: "Object", object->class);
    return intern_bytes(text);
}

static const char *type_name(struct namer *namer, const struct dumped *object)
{
    if (object->type >= T_IMEMO || !object->class)
        return internal_type_name(object->type, object->imemo,
                                  object->type == T_DATA ? object->name : NULL);
    const struct lineage *lineage = lineage_of(namer, heap_find(namer->dump->heap, object->class));
    if (!lineage || lineage->is_broken)
        return unknown_class_name(object);
    return lineage->is_anonymous ? anonymous_type_name(lineage->name) : lineage->name;
}

/* Objects with the same key have the same type. */
static uint64_t key_of(const struct dumped *object)
{
    enum { TYPE_SHIFT = 56 };
    uint64_t detail = object->type == T_IMEMO  ? object->imemo
                      : object->type > T_IMEMO ? 0
                      : object->class          ? object->class
                      : object->type == T_DATA ? (uintptr_t)object->name
                                               : 0;
    return detail ^ (uint64_t)object->type << TYPE_SHIFT;
}

struct error *dump_name_types(struct dump *dump)
{
    struct heap *heap = dump->heap;
    g_autoptr(GHashTable) lineages = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GHashTable) by_key = g_hash_table_new(NULL, NULL); /* to a type's number plus one */
    g_autoptr(GArray) chain = g_array_new(false, false, sizeof(object_id));
    struct namer namer = {dump, lineages, chain};
    for (object_id each = 0; each < heap->count; each++) {
        TRY(progress_step("Naming the types", each, heap->count));
        const struct dumped *object = dumped_of(dump, each);
        void *key = GSIZE_TO_POINTER(key_of(object));
        uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(by_key, key));
        if (!number) {
            number = heap_type_number(heap, type_name(&namer, object)) + 1;
            g_hash_table_insert(by_key, key, GUINT_TO_POINTER(number));
        }
        heap->types[each] = number - 1;
    }
    return NULL;
}
