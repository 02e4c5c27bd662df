#include "core_reader/ruby/ivars.h"

#include "core_reader/ruby/names.h"
#include "core_reader/ruby/tables.h"

enum { MAX_FIELDS = 1 << 20, SHAPE_OF_IVAR = 1 };

/* The names of the fields of all objects of one shape, or in 3.1 of one class. */
struct field_list {
    uint32_t count, capacity;
    bool is_table; /* each object has a hash table instead */
    uint32_t serials[];
};

static const struct field_list NO_FIELDS;

static struct field_list *field_list_create(uint64_t count)
{
    count = MIN(count, MAX_FIELDS);
    struct field_list *list = g_malloc0(sizeof *list + count * sizeof *list->serials);
    list->count = (uint32_t)count;
    return list;
}

/* Each shape is its parent with one change, such as one more field. */
static struct field_list *read_shape(struct vm *vm, address shapes, uint32_t id)
{
    enum { MAX_OTHER_CHANGES = 64 };
    const struct shape_layout *layout = &vm->layout->shape;
    address shape = shapes + (address)id * layout->size;
    struct field_list *list =
        field_list_create(vm_int(vm, shape + layout->field_count) & layout->count_mask);
    list->capacity = vm_int(vm, shape + layout->capacity) & layout->count_mask;
    list->is_table =
        layout->table_type && (uint8_t)vm_int(vm, shape + layout->type) == layout->table_type;
    for (size_t i = 0; id != UINT32_MAX && i < list->count + MAX_OTHER_CHANGES; i++) {
        shape = shapes + (address)id * layout->size;
        uint32_t index = (vm_int(vm, shape + layout->field_count) & layout->count_mask) - 1;
        if ((uint8_t)vm_int(vm, shape + layout->type) == SHAPE_OF_IVAR && index < list->count)
            list->serials[index] = (uint32_t)serial_of(vm_word(vm, shape + SHAPE_NAME));
        id = vm_int(vm, shape + layout->parent);
    }
    return list;
}

static const struct field_list *fields_by_shape(struct vm *vm, const struct object *object)
{
    static const struct field_list table = {.is_table = true};
    const struct shape_layout *layout = &vm->layout->shape;
    uint32_t id = object->flags >> SHAPE_SHIFT;
    if (id & layout->table_flag)
        return &table;
    id &= layout->id_mask;
    struct field_list *list = g_hash_table_lookup(vm->field_lists, GUINT_TO_POINTER(id));
    if (list)
        return list;
    address shapes = vm_static(vm, STATIC_SHAPES);
    if (!shapes)
        return &NO_FIELDS;
    list = read_shape(vm, shapes, id);
    g_hash_table_insert(vm->field_lists, GUINT_TO_POINTER(id), list);
    return list;
}

struct index_reader {
    struct vm *vm;
    struct field_list *list;
};

static void visit_index(void *context, uint64_t id, uint64_t entry)
{
    struct index_reader *reader = context;
    uint32_t index = vm_int(reader->vm, entry);
    if (index < reader->list->count)
        reader->list->serials[index] = (uint32_t)serial_of(id);
}

/* In 3.1 a class's extension begins with a table from each name to its index. */
static const struct field_list *fields_by_class(struct vm *vm, const struct object *object)
{
    address class = field_of(vm, object, OBJECT_CLASS);
    struct field_list *list = g_hash_table_lookup(vm->field_lists, GSIZE_TO_POINTER(class));
    if (list)
        return list;
    address real = class_real(vm, class);
    address indices = real ? vm_word(vm, vm_word(vm, real + vm->layout->class.extension)) : 0;
    struct st_table table;
    bool has_table = st_table_peek(vm, indices, &table);
    list = field_list_create(has_table ? table.count : 0);
    if (has_table)
        st_table_visit(vm, &table, visit_index, &(struct index_reader){vm, list});
    g_hash_table_insert(vm->field_lists, GSIZE_TO_POINTER(class), list);
    return list;
}

/* Passes each field to `visit`, with the serial number of its name. */
struct field_walk {
    const struct field_list *list;
    visitor *visit;
    void *context;
    address buffers[IVAR_BUFFERS]; /* the blocks whose bytes were counted */
};

static void name_by_index(void *context, uint64_t index, uint64_t value)
{
    const struct field_walk *walk = context;
    walk->visit(walk->context, index < walk->list->count ? walk->list->serials[index] : 0, value);
}

static void name_by_id(void *context, uint64_t id, uint64_t value)
{
    const struct field_walk *walk = context;
    walk->visit(walk->context, serial_of(id), value);
}

static uint64_t visit_span(struct vm *vm, const struct object *object, struct span span,
                           struct field_walk *walk)
{
    if (walk->visit)
        span_each(vm, object, span, name_by_index, walk);
    walk->buffers[0] = span.owned_size ? span.at : 0;
    return span.owned_size;
}

/* The table is an st_table or, in early releases of 3.2, an rb_id_table. */
static uint64_t visit_table(struct vm *vm, address at, struct field_walk *walk)
{
    struct st_table table;
    struct id_table early;
    walk->buffers[0] = at;
    if (st_table_peek(vm, at, &table)) {
        if (walk->visit)
            st_table_visit(vm, &table, name_by_id, walk);
        walk->buffers[1] = table.entries;
        walk->buffers[2] = table.bins;
        return sizeof table + st_table_size(&table);
    }
    if (walk->visit)
        id_table_each(vm, at, walk->visit, walk->context);
    if (!id_table_peek(vm, at, &early))
        return 0;
    walk->buffers[1] = early.items;
    return sizeof early + (uint64_t)early.capacity * 2 * WORD;
}

static address ivars_buffer(struct vm *vm, const struct object *object)
{
    enum { FIELDS_WITHOUT_SHAPE = 24 };
    return field_of(vm, object, vm->layout->has_shapes ? OBJECT_BODY : FIELDS_WITHOUT_SHAPE);
}

static uint64_t visit_object_without_shape(struct vm *vm, const struct object *object,
                                           struct field_walk *walk)
{
    enum { EMBEDDED_COUNT = 3, COUNT = 16 };
    walk->list = fields_by_class(vm, object);
    if (object->flags & vm->layout->shape.embedded_flag)
        return visit_span(vm, object, (struct span){object->at + OBJECT_BODY, EMBEDDED_COUNT},
                          walk);
    uint64_t count = (uint32_t)field_of(vm, object, COUNT);
    return visit_span(vm, object, (struct span){ivars_buffer(vm, object), count, count * WORD},
                      walk);
}

/* Visits the fields of a T_OBJECT or of an IMEMO_FIELDS. */
static uint64_t visit_object(struct vm *vm, const struct object *object, struct field_walk *walk)
{
    const struct shape_layout *layout = &vm->layout->shape;
    if (!vm->layout->has_shapes)
        return visit_object_without_shape(vm, object, walk);
    const struct field_list *list = walk->list = fields_by_shape(vm, object);
    if (list->is_table)
        return visit_table(vm, field_of(vm, object, OBJECT_BODY), walk);
    bool is_outside = layout->outside_flag ? object->flags & layout->outside_flag
                                           : !(object->flags & layout->embedded_flag);
    struct span span = {object->at + OBJECT_BODY, list->count};
    if (is_outside)
        span =
            (struct span){ivars_buffer(vm, object), list->count, (uint64_t)list->capacity * WORD};
    return visit_span(vm, object, span, walk);
}

static uint64_t visit_class(struct vm *vm, const struct object *class, struct field_walk *walk)
{
    address ivars = class_field(vm, class->at, vm->layout->class.ivars);
    if (!vm->layout->has_shapes || (walk->list = fields_by_shape(vm, class))->is_table)
        return visit_table(vm, ivars, walk);
    uint64_t count = walk->list->count;
    return visit_span(vm, class, (struct span){ivars, count, count * WORD}, walk);
}

static void insert(void *table, uint64_t key, uint64_t value)
{
    g_hash_table_insert(table, GSIZE_TO_POINTER(key), GSIZE_TO_POINTER(value));
}

/* Strings, arrays and the like have no room for ivars, so one global table has them all. */
static address generic_ivars_of(struct vm *vm, const struct object *object)
{
    if (!vm->generic_ivars) {
        vm->generic_ivars = g_hash_table_new(NULL, NULL);
        st_table_each(vm, vm_static(vm, STATIC_GENERIC_IVARS), insert, vm->generic_ivars);
    }
    if (!vm_static(vm, STATIC_GENERIC_IVARS) && !vm->failure)
        vm_fail(vm, error_new("Ruby's table of generic instance variables cannot be found."));
    return GPOINTER_TO_SIZE(g_hash_table_lookup(vm->generic_ivars, GSIZE_TO_POINTER(object->at)));
}

static uint64_t visit_generic(struct vm *vm, const struct object *object, struct field_walk *walk)
{
    address ivars = generic_ivars_of(vm, object);
    if (!ivars)
        return 0;
    bool has_shapes = vm->layout->has_shapes;
    walk->list = has_shapes ? fields_by_shape(vm, object) : fields_by_class(vm, object);
    if (walk->list->is_table)
        return WORD + visit_table(vm, vm_word(vm, ivars), walk);
    uint64_t capacity = vm_int(vm, ivars);
    struct span span = {ivars + WORD, has_shapes ? MIN(capacity, walk->list->count) : capacity,
                        WORD + capacity * WORD};
    return visit_span(vm, object, span, walk);
}

address ivars_object(struct vm *vm, const struct object *object)
{
    enum { STRUCT_IS_GENERIC = 0x100000, STRUCT_FIELDS = 32, DATA_FIELDS = 16 };
    if (!vm->layout->has_fields_objects || type_of(object) == T_OBJECT ||
        type_of(object) >= T_IMEMO || !may_have_ivars(vm, object))
        return 0;
    if (is_module(object))
        return class_field(vm, object->at, vm->layout->class.fields_object);
    if (type_of(object) == T_DATA && data_unwrap(vm, object).type)
        return field_of(vm, object, DATA_FIELDS);
    if (type_of(object) != T_STRUCT || object->flags & STRUCT_IS_GENERIC)
        return generic_ivars_of(vm, object);
    struct span members = struct_span(vm, object);
    bool is_embedded = members.at == object->at + OBJECT_BODY;
    return field_of(vm, object, is_embedded ? OBJECT_BODY + members.count * WORD : STRUCT_FIELDS);
}

static uint64_t visit_ivars(struct vm *vm, const struct object *object, struct field_walk *walk)
{
    if (type_of(object) == T_OBJECT || imemo_type_of(vm, object) == IMEMO_FIELDS)
        return visit_object(vm, object, walk);
    if (!may_have_ivars(vm, object) || type_of(object) >= T_IMEMO)
        return 0;
    if (!vm->layout->has_fields_objects)
        return (is_module(object) ? visit_class : visit_generic)(vm, object, walk);
    struct object fields = object_at(vm, ivars_object(vm, object));
    return imemo_type_of(vm, &fields) == IMEMO_FIELDS ? visit_object(vm, &fields, walk) : 0;
}

uint64_t ivars_each(struct vm *vm, const struct object *object, visitor *visit, void *context)
{
    return visit_ivars(vm, object, &(struct field_walk){&NO_FIELDS, visit, context});
}

void ivars_buffers(struct vm *vm, const struct object *object, address buffers[IVAR_BUFFERS])
{
    struct field_walk walk = {&NO_FIELDS};
    if (!ivars_object(vm, object) && visit_ivars(vm, object, &walk))
        memcpy(buffers, walk.buffers, sizeof walk.buffers);
}
