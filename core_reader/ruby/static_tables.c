/* Finds Ruby's tables of symbols, shapes, globals and generic ivars. A stripped libruby has no
 * symbol for them, so its data is then scanned for a pointer to something of the right form. */
#include "core_reader/ruby/names.h"
#include "core_reader/ruby/tables.h"
#include "core_reader/target/variables.h"

enum { ENTRIES_TO_CHECK = 16, MAX_DATA_SIZE = 64 << 20 };

static bool is_outside_files(struct vm *vm, address at)
{
    const struct mapping *mapping = at % WORD ? NULL : target_mapping_at(vm->target, at);
    return mapping && (!mapping->path || mapping_is_huge_pages(mapping) ||
                       target_is_lent_to_malloc(vm->target, at));
}

const GArray *vm_static_pointers(struct vm *vm)
{
    if (vm->pointers)
        return vm->pointers;
    vm->pointers = g_array_new(false, false, sizeof(struct static_pointer));
    struct range data = vm->data.range;
    data.end = MIN(data.end, data.start + MAX_DATA_SIZE);
    for (address page = data.start - data.start % SMALLEST_PAGE; page < data.end;
         page += SMALLEST_PAGE) {
        uint64_t words[SMALLEST_PAGE / WORD];
        if (!target_peek(vm->target, page, words, sizeof words))
            continue;
        for (size_t i = G_N_ELEMENTS(words); i--;) {
            struct static_pointer pointer = {page + i * WORD, words[i]};
            if (is_outside_files(vm, words[i]))
                g_array_append_val(vm->pointers, pointer);
        }
    }
    return vm->pointers;
}

/* The symbol table is an array of arrays, with a name and a symbol for each ID. The ID of the
 * operator + is its character. */
static address as_symbols(struct vm *vm, struct static_pointer pointer)
{
    struct object array = object_at(vm, pointer.to);
    if (type_of(&array) != T_ARRAY || vm_peek_word(vm, pointer.to + OBJECT_CLASS))
        return 0;
    uint64_t name = array_element(vm, array_element(vm, pointer.to, 0), 2 * '+');
    return g_strcmp0(string_text(vm, name), "+") == 0 ? pointer.to : 0;
}

/* The pointer to the array of shapes is followed by an equal pointer to the root shape. Two equal
 * counters look the same at first, so a failed read only means "no". */
static address shapes_at(struct vm *vm, address at)
{
    const struct shape_layout *layout = &vm->layout->shape;
    address list = vm_peek_word(vm, at);
    bool is_list = list && list == vm_peek_word(vm, at + WORD) &&
                   vm_int(vm, list + layout->parent) == UINT32_MAX &&
                   (vm_int(vm, list + layout->field_count) & layout->count_mask) == 0 &&
                   vm_word(vm, list + SHAPE_NAME) == 0;
    return succeeded(vm_take_failure(vm)) && is_list ? list : 0;
}

static address as_shapes(struct vm *vm, struct static_pointer pointer)
{
    enum { VM_HEAD_SIZE = 1024 };
    address list = shapes_at(vm, pointer.at) ?: shapes_at(vm, pointer.to);
    for (size_t offset = 0; !list && pointer.to == vm->at && offset < VM_HEAD_SIZE; offset += WORD)
        list = shapes_at(vm, vm->at + offset);
    return list;
}

struct match_count {
    struct vm *vm;
    size_t matches, mismatches;
};

static void check_global(void *context, uint64_t serial, uint64_t entry)
{
    enum { ENTRY_ID = 8, SCOPE_MASK = 0xe, SCOPE_GLOBAL = 0x6 };
    struct match_count *count = context;
    uint64_t id = count->mismatches ? 0 : vm_peek_word(count->vm, entry + ENTRY_ID);
    count->mismatches += serial_of(id) != serial;
    count->matches += (id & SCOPE_MASK) == SCOPE_GLOBAL;
}

static address as_globals(struct vm *vm, struct static_pointer pointer)
{
    struct id_table table;
    struct match_count count = {vm};
    if (id_table_peek(vm, pointer.to, &table))
        id_table_visit(vm, &table, check_global, &count);
    return count.matches >= ENTRIES_TO_CHECK && !count.mismatches ? pointer.to : 0;
}

static void check_generic_ivars(void *context, uint64_t key, uint64_t ivars)
{
    struct match_count *count = context;
    struct vm *vm = count->vm;
    if (count->matches + count->mismatches >= ENTRIES_TO_CHECK)
        return;
    struct object owner = object_at(vm, key);
    struct object fields = object_at(vm, ivars);
    bool fits = vm->layout->has_fields_objects
                    ? imemo_type_of(vm, &fields) == IMEMO_FIELDS &&
                          vm_peek_word(vm, ivars + OBJECT_CLASS) == key
                    : owner.flags & vm->layout->value.generic_ivars_flag &&
                          type_of(&owner) != T_NONE && target_has_word(vm->target, ivars) &&
                          ivars != key;
    /* Another table has C functions as keys, whose code may look like the flags of an object. */
    ++*(fits && is_outside_files(vm, key) ? &count->matches : &count->mismatches);
}

/* Allows one mismatch, for an object that is just getting or losing its ivars. */
static address as_generic_ivars(struct vm *vm, struct static_pointer pointer)
{
    struct st_table table;
    struct match_count count = {vm};
    if (st_table_peek(vm, pointer.to, &table))
        st_table_visit(vm, &table, check_generic_ivars, &count);
    return count.matches > count.mismatches && count.mismatches <= 1 ? pointer.to : 0;
}

struct table_search {
    address (*recognise)(struct vm *vm, struct static_pointer pointer);
    const char *variable, *function; /* see struct variable_search */
    size_t offset;                   /* of the pointer to the table, in the variable */
    struct vm *vm;
    address table;
};

/* Most candidates are something else, so a failed read only means "no". */
static bool try_pointer(struct table_search *search, struct static_pointer pointer)
{
    address table = search->recognise(search->vm, pointer);
    search->table = succeeded(vm_take_failure(search->vm)) ? table : 0;
    return search->table;
}

static bool leads_to_table(struct target *target, address at,
                           const struct variable_search *variable)
{
    struct table_search *search = variable->context;
    at += search->offset;
    return try_pointer(search, (struct static_pointer){at, target_peek_word(target, at)});
}

static address scan_data(struct target *target G_GNUC_UNUSED,
                         const struct variable_search *variable)
{
    struct table_search *search = variable->context;
    const GArray *pointers = vm_static_pointers(search->vm);
    for (size_t i = 0; i < pointers->len; i++) {
        struct static_pointer pointer = g_array_index(pointers, struct static_pointer, i);
        if (try_pointer(search, pointer))
            return pointer.at - search->offset;
    }
    return 0;
}

static address find_table(struct vm *vm, enum static_table which)
{
    enum { SYMBOLS_IDS = 16 };
    struct table_search searches[] = {
        [STATIC_SYMBOLS] = {as_symbols, "ruby_global_symbols", "rb_id2name", SYMBOLS_IDS},
        [STATIC_SHAPES] = {as_shapes, vm->layout->shape.variable, "rb_gc_count"},
        [STATIC_GLOBALS] = {as_globals, "rb_global_tbl", "rb_gv_get"},
        [STATIC_GENERIC_IVARS] = {as_generic_ivars, vm->layout->value.generic_ivars_variable,
                                  "rb_gv_get"},
    };
    struct table_search *search = &searches[which];
    search->vm = vm;
    struct variable_search variable = {search->variable, search->function, scan_data,
                                       leads_to_table, search};
    struct error *earlier = vm_take_failure(vm);
    error_ignore(target_find_variable(vm->target, &variable, &(address){0})); /* the caller fails */
    vm->failure = earlier;
    return search->table;
}

address vm_static(struct vm *vm, enum static_table which)
{
    static const char *const names[STATIC_COUNT] = {"symbols", "shapes", "global variables"};
    if (!vm->was_searched[which]) {
        vm->was_searched[which] = true;
        vm->statics[which] = find_table(vm, which);
    }
    if (!vm->statics[which] && names[which] && !vm->failure)
        vm_fail(vm, error_new("Ruby's table of %s cannot be found.", names[which]));
    return vm->statics[which];
}
