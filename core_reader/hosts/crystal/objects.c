/* Gives Crystal's objects their classes. A buffer may start with any number, so an object must have
 * a class's size and kind besides its type id, and must not be the buffer of a container. */
#include "core_reader/base/intern.h"
#include "core_reader/base/word.h"
#include "core_reader/hosts/crystal/crystal.h"
#include "core_reader/model/heap_builder.h"
#include "core_reader/target/dwarf_scopes.h"

enum { STRING_ID = 1, MAX_BUFFERS = 2, WORDS_AT_HAND = 512 };

/* The instance variables that point to a container's buffers, from its word `first` on. */
static const struct container {
    const char *prefix;
    size_t first;
    const char *buffers[MAX_BUFFERS];
} CONTAINERS[] = {
    {"Array(", 2, {"@buffer"}},
    {"Deque(", 2, {"@buffer"}},
    {"Hash(", 1, {"@entries", "@indices"}},
};

/* libgc adds a byte, rounds up, and may add a granule. Larger sizes are rounded more coarsely. */
static bool is_slot_for(uint64_t slot, uint64_t size)
{
    enum { MAX_FINE_SIZE = 384, MAX_PADDING = 32 };
    return slot >= size && slot <= (size < MAX_FINE_SIZE ? size + MAX_PADDING : 2 * size);
}

/* Most strings lie in the part of their block that is at hand, which is far quicker to read. */
static bool peek(struct target *target, struct host_object object, address at, void *to,
                 size_t size)
{
    if (!object.words || at - object.at + size > MIN(object.size, WORDS_AT_HAND * WORD))
        return target_peek(target, at, to, size);
    memcpy(to, (const char *)object.words + (at - object.at), size);
    return true;
}

/* A string that was built piece by piece may keep a slot of twice its size. Text rarely starts with
 * a control character, but an array of small numbers always seems to. */
static bool is_string(struct target *target, struct host_object object, struct range *text)
{
    address at = object.at;
    uint64_t size = object.size;
    struct {
        uint32_t id, bytes, characters; /* the last is 0 until they have been counted */
    } header;
    if (!peek(target, object, at, &header, sizeof header) || header.id != STRING_ID ||
        header.characters > header.bytes)
        return false;
    *text = (struct range){at + sizeof header, at + sizeof header + header.bytes};
    uint64_t used = text->end + 1 - at;
    char first = 0;
    char last = 0;
    if (size && (size < used || (size > 2 * used && !is_slot_for(size, 2 * used))))
        return false;
    return peek(target, object, text->end, &last, 1) && last == '\0' &&
           peek(target, object, text->start, &first, 1) &&
           (!size || !header.bytes || !g_ascii_iscntrl(first) || g_ascii_isspace(first));
}

bool crystal_string_text(struct target *target, address at, uint64_t size, struct range *text)
{
    return is_string(target, (struct host_object){at, size}, text);
}

char *crystal_table_text(struct target *target, const struct symbol *table, uint64_t index,
                         size_t most)
{
    struct range range;
    g_autofree char *text = NULL;
    if (index >= table->size / WORD ||
        !crystal_string_text(target, target_peek_word(target, table->start + index * WORD), 0,
                             &range) ||
        !succeeded(target_read_string(target, range.start, most, &text)))
        return NULL;
    return g_steal_pointer(&text);
}

static struct host_object object_at(const struct classes *classes, object_id object)
{
    return classes->heap.object(classes->heap.context, object);
}

static const struct crystal_class *class_by_id(const struct classes *classes,
                                               struct host_object object)
{
    return object.words
               ? g_hash_table_lookup(classes->by_id, GUINT_TO_POINTER((uint32_t)*object.words))
               : NULL;
}

const struct crystal_class *crystal_class_of(const struct classes *classes, object_id object)
{
    const struct crystal_class *class = class_by_id(classes, object_at(classes, object));
    return class && classes->heap.heap->types[object] == class->type ? class : NULL;
}

/* libgc clears the slots that may hold pointers, so nothing follows an instance in its slot. */
static bool is_instance(struct host_object object, const struct crystal_class *class)
{
    if (object.is_atomic != class->is_atomic || !is_slot_for(object.size, class->size))
        return false;
    for (size_t i = (class->size + WORD - 1) / WORD; !object.is_atomic && i < object.size / WORD;) {
        if (object.words[i++])
            return false;
    }
    return true;
}

static void name_instances(const struct classes *classes)
{
    struct heap *heap = classes->heap.heap;
    uint32_t string = heap_type_number(heap, intern_text("String"));
    for (object_id id = 0; id < heap->count; id++) {
        struct host_object object = object_at(classes, id);
        const struct crystal_class *class = class_by_id(classes, object);
        if (class && is_instance(object, class))
            heap->types[id] = class->type;
        else if (object.is_atomic && object.words &&
                 is_string(classes->heap.target, object, &(struct range){0}))
            heap->types[id] = string;
    }
}

/* `types` caches the type of each buffer of each class. */
static uint32_t type_of_buffer(struct heap *heap, GHashTable *types,
                               const struct crystal_class *class, size_t index)
{
    const void *key = (const char *)class + index;
    void *number = NULL;
    if (!g_hash_table_lookup_extended(types, key, NULL, &number)) {
        g_autofree char *name =
            g_strdup_printf("%s %s", class->name, class->container->buffers[index] + 1);
        number = GUINT_TO_POINTER(heap_type_number(heap, intern_text(name)));
        g_hash_table_insert(types, (void *)key, number);
    }
    return GPOINTER_TO_UINT(number);
}

static void name_buffers(const struct classes *classes)
{
    struct heap *heap = classes->heap.heap;
    g_autoptr(GHashTable) types = g_hash_table_new(NULL, NULL);
    for (object_id id = 0; id < heap->count; id++) {
        const struct crystal_class *class = crystal_class_of(classes, id);
        const struct container *container = class ? class->container : NULL;
        for (size_t i = 0; container && i < MAX_BUFFERS && container->buffers[i]; i++) {
            address at = object_at(classes, id).words[container->first + i];
            object_id buffer = heap_find(heap, at);
            if (at && buffer == NO_OBJECT) /* Array#shift moves the pointer into the buffer */
                buffer = heap_find_around(heap, at);
            if (buffer != NO_OBJECT)
                heap->types[buffer] = type_of_buffer(heap, types, class, i);
        }
    }
}

static const struct container *container_for(const struct crystal_class *class)
{
    for (size_t i = 0; i < G_N_ELEMENTS(CONTAINERS); i++) {
        if (g_str_has_prefix(class->name, CONTAINERS[i].prefix) && !class->is_atomic &&
            class->size >= (MAX_BUFFERS + 1) * WORD)
            return &CONTAINERS[i];
    }
    return NULL;
}

static void describe_classes(const struct classes *classes)
{
    struct symbol main = {0};
    target_symbol(classes->heap.target, CRYSTAL_MAIN, &main);
    g_autoptr(GHashTable) layouts = target_structs_by_name(classes->heap.target, main.start);
    GHashTableIter each;
    g_hash_table_iter_init(&each, classes->by_id);
    for (void *value = NULL; g_hash_table_iter_next(&each, NULL, &value);) {
        struct crystal_class *class = value;
        /* The compiler writes "Order+" for Order or a subclass, but the program does not. */
        g_autoptr(GString) plain = g_string_new(class->name);
        g_string_replace(plain, "+", "", 0);
        Dwarf_Die *layout =
            g_hash_table_lookup(layouts, class->name) ?: g_hash_table_lookup(layouts, plain->str);
        class->name = intern_text(plain->str);
        if (layout && layout_size(layout) == class->size)
            class->layout = *layout;
        class->container = container_for(class);
        class->type = heap_type_number(classes->heap.heap, class->name);
    }
}

void *crystal_classes_create(const struct host_heap *heap)
{
    struct classes classes = {*heap, crystal_find_classes(heap->target)};
    describe_classes(&classes);
    name_instances(&classes);
    name_buffers(&classes);
    return g_memdup2(&classes, sizeof classes);
}

void crystal_classes_destroy(void *classes)
{
    g_hash_table_unref(((struct classes *)classes)->by_id);
    g_free(classes);
}

const char *crystal_reference_name(void *classes, object_id object, uint64_t offset)
{
    const struct crystal_class *class = crystal_class_of(classes, object);
    if (!class)
        return NULL;
    const struct container *container = class->container;
    if (container && offset / WORD - container->first < MAX_BUFFERS)
        return container->buffers[offset / WORD - container->first];
    Dwarf_Die layout = class->layout;
    for (struct field field = {0}; layout.addr && layout_next_field(&layout, &field);) {
        if (offset - field.offset < layout_size(&field.type)) {
            g_autofree char *name = g_strconcat("@", field.name, NULL);
            return intern_text(name);
        }
    }
    return NULL;
}
