/* Tells the runtime's static variables by what they point to. */
#include "core_reader/ruby/names.h"
#include "core_reader/ruby/tables.h"

enum { ENTRIES_TO_CHECK = 16, MAX_DATA_SIZE = 64 << 20 };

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
        for (size_t i = target_peek(vm->target, page, words, sizeof words) ? G_N_ELEMENTS(words)
                                                                           : 0;
             i--;) {
            const struct mapping *mapping =
                words[i] % WORD ? NULL : target_mapping_at(vm->target, words[i]);
            struct static_pointer pointer = {page + i * WORD, words[i]};
            if (mapping && (!mapping->path || mapping_is_huge_pages(mapping)))
                g_array_append_val(vm->pointers, pointer);
        }
    }
    return vm->pointers;
}

/* An array of arrays with a name and a symbol for each ID. An operator's ID is its character. */
static address as_symbols(struct vm *vm, struct static_pointer pointer)
{
    struct object array = object_at(vm, pointer.to);
    if (type_of(&array) != T_ARRAY || vm_peek_word(vm, pointer.to + OBJECT_CLASS))
        return 0;
    uint64_t name = array_element(vm, array_element(vm, pointer.to, 0), 2 * '+');
    return g_strcmp0(string_text(vm, name), "+") == 0 ? pointer.to : 0;
}

/* The list of shapes is next to a pointer to the root shape, which is its first. Two counters may
 * be equal too; reading where they point must not fail the search. */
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

struct vote {
    struct vm *vm;
    size_t ayes, noes;
};

static void vote_on_global(void *context, uint64_t serial, uint64_t entry)
{
    enum { ENTRY_ID = 8, SCOPE_MASK = 0xe, SCOPE_GLOBAL = 0x6 };
    struct vote *vote = context;
    uint64_t id = vote->noes ? 0 : vm_peek_word(vote->vm, entry + ENTRY_ID);
    vote->noes += serial_of(id) != serial;
    vote->ayes += (id & SCOPE_MASK) == SCOPE_GLOBAL;
}

static address as_globals(struct vm *vm, struct static_pointer pointer)
{
    struct id_table table;
    struct vote vote = {vm};
    if (id_table_peek(vm, pointer.to, &table))
        id_table_visit(vm, &table, vote_on_global, &vote);
    return vote.ayes >= ENTRIES_TO_CHECK && !vote.noes ? pointer.to : 0;
}

static void vote_on_generic_ivars(void *context, uint64_t key, uint64_t ivars)
{
    struct vote *vote = context;
    struct vm *vm = vote->vm;
    if (vote->ayes + vote->noes >= ENTRIES_TO_CHECK)
        return;
    uint64_t flag = vm->layout->value.generic_ivars_flag;
    struct object owner = object_at(vm, key);
    struct object fields = object_at(vm, ivars);
    bool fits = flag ? owner.flags & flag && type_of(&owner) != T_NONE &&
                           target_has_word(vm->target, ivars) && ivars != key
                     : imemo_type_of(vm, &fields) == IMEMO_FIELDS &&
                           vm_peek_word(vm, ivars + OBJECT_CLASS) == key;
    ++*(fits ? &vote->ayes : &vote->noes);
}

/* One object may be just getting or losing its ivars. */
static address as_generic_ivars(struct vm *vm, struct static_pointer pointer)
{
    struct st_table table;
    struct vote vote = {vm};
    if (st_table_peek(vm, pointer.to, &table))
        st_table_visit(vm, &table, vote_on_generic_ivars, &vote);
    return vote.ayes > vote.noes && vote.noes <= 1 ? pointer.to : 0;
}

static const struct {
    address (*recognise)(struct vm *vm, struct static_pointer pointer);
    const char *name; /* NULL if it cannot be told while it is empty */
} SEARCHES[] = {
    [STATIC_SYMBOLS] = {as_symbols, "symbols"},
    [STATIC_SHAPES] = {as_shapes, "shapes"},
    [STATIC_GLOBALS] = {as_globals, "global variables"},
    [STATIC_GENERIC_IVARS] = {as_generic_ivars},
};

/* Most candidates are something else, so their errors say nothing. */
static address search(struct vm *vm, enum static_variable which)
{
    struct error *earlier = vm_take_failure(vm);
    const GArray *pointers = vm_static_pointers(vm);
    address found = 0;
    for (size_t i = 0; i < pointers->len && !found; i++) {
        found = SEARCHES[which].recognise(vm, g_array_index(pointers, struct static_pointer, i));
        found = succeeded(vm_take_failure(vm)) ? found : 0;
    }
    vm->failure = earlier;
    return found;
}

address vm_static(struct vm *vm, enum static_variable which)
{
    if (!vm->was_searched[which]) {
        vm->was_searched[which] = true;
        vm->statics[which] = search(vm, which);
    }
    if (!vm->statics[which] && SEARCHES[which].name && !vm->failure)
        vm_fail(vm, error_new("Ruby's table of %s cannot be found.", SEARCHES[which].name));
    return vm->statics[which];
}
