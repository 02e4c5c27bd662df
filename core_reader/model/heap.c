#include "core_reader/model/heap.h"

#include "core_reader/base/intern.h"

static guint hash_holder(const void *key)
{
    const struct holder *holder = key;
    return g_direct_hash(holder->name) * 31 + (guint)holder->thread;
}

static gboolean holders_are_equal(const void *one, const void *other)
{
    const struct holder *a = one;
    const struct holder *b = other;
    return a->kind == b->kind && a->name == b->name && a->thread == b->thread &&
           a->is_exact == b->is_exact &&
           (a->lasting_name == b->lasting_name || !holder_has_source_name(a));
}

static void allocation_stack_clear(void *element)
{
    struct allocation_stack *stack = element;
    g_clear_pointer(&stack->frames, g_array_unref);
}

struct heap *heap_create(bool keeps_labels)
{
    struct heap *heap = g_new0(struct heap, 1);
    heap->keeps_labels = keeps_labels;
    heap->type_names = g_ptr_array_new();
    heap->label_names = g_ptr_array_new();
    heap->holders = g_ptr_array_new_with_free_func(g_free);
    heap->shared_buffers = g_array_new(false, true, sizeof(uint64_t));
    heap->allocation_stacks = g_array_new(false, false, sizeof(struct allocation_stack));
    g_array_set_clear_func(heap->allocation_stacks, allocation_stack_clear);
    heap->line_numbers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    heap->regions = g_array_new(false, false, sizeof(struct range));
    heap->tables = g_array_new(false, false, sizeof(struct range));
    heap->stacks = g_array_new(false, false, sizeof(address));
    heap->estimated_types = g_hash_table_new(NULL, NULL);
    heap->holder_numbers = g_hash_table_new(hash_holder, holders_are_equal);
    heap->label_numbers = g_hash_table_new(NULL, NULL);
    heap->type_numbers = g_hash_table_new(NULL, NULL);
    return heap;
}

void heap_destroy(struct heap *heap)
{
    void *arrays[] = {&heap->low_addresses,
                      &heap->upper_halves,
                      &heap->large_sizes,
                      &heap->small_units,
                      &heap->types,
                      &heap->flags,
                      &heap->first_ref,
                      &heap->refs,
                      &heap->labels,
                      &heap->guesses,
                      &heap->roots,
                      &heap->variables,
                      &heap->stored_holdings,
                      &heap->externals,
                      &heap->allocations,
                      &heap->owned_buffers,
                      &heap->wrappers,
                      &heap->faults,
                      &heap->conditions,
                      &heap->keys,
                      &heap->dominators_first,
                      &heap->dominators,
                      &heap->holder_of,
                      &heap->retained,
                      &heap->retained_externals,
                      &heap->retains_estimate,
                      &heap->nearest_first,
                      &heap->parents,
                      &heap->index.spans,
                      &heap->index.entries};
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        scratch_clear(arrays[i]);
    g_hash_table_unref(heap->holder_numbers);
    g_hash_table_unref(heap->label_numbers);
    g_hash_table_unref(heap->type_numbers);
    g_ptr_array_unref(heap->type_names);
    g_ptr_array_unref(heap->label_names);
    g_ptr_array_unref(heap->holders);
    g_array_unref(heap->shared_buffers);
    g_array_unref(heap->allocation_stacks);
    g_hash_table_unref(heap->line_numbers);
    g_clear_pointer(&heap->retainers, g_array_unref);
    g_array_unref(heap->regions);
    g_array_unref(heap->tables);
    g_array_unref(heap->stacks);
    g_hash_table_unref(heap->estimated_types);
    g_free(heap);
}

static int compare_with_large_size(const void *key, const void *element)
{
    object_id object = *(const object_id *)key;
    const struct large_size *size = element;
    return (object > size->object) - (object < size->object);
}

uint32_t heap_large_units_of(const struct heap *heap, object_id object)
{
    const struct large_size *size = bsearch(&object, heap->large_sizes, heap->large_size_count,
                                            sizeof *size, compare_with_large_size);
    return size->units;
}

static int compare_with_external(const void *key, const void *element)
{
    object_id object = *(const object_id *)key;
    const struct external *external = element;
    return (object > external->object) - (object < external->object);
}

uint64_t heap_external_size(const struct heap *heap, object_id object)
{
    if (!(heap->flags[object] & OBJECT_HAS_EXTERNAL))
        return 0;
    const struct external *external = bsearch(&object, heap->externals, heap->external_count,
                                              sizeof *external, compare_with_external);
    return external->size;
}

object_id heap_find_around(const struct heap *heap, address at)
{
    object_id after = 0;
    for (object_id high = heap->count; after < high;) {
        object_id middle = after + (high - after) / 2;
        if (heap_address_of(heap, middle) <= at)
            after = middle + 1;
        else
            high = middle;
    }
    bool is_inside = after && at - heap_address_of(heap, after - 1) < heap_size_of(heap, after - 1);
    return is_inside ? after - 1 : NO_OBJECT;
}

void heap_inherit_numbers(const struct heap *heap, uint32_t *numbers)
{
    for (uint32_t i = 0; i < heap->reached_count; i++) {
        object_id object = heap->dominators_first[i];
        if (!numbers[object] && heap->dominators[object] != NO_OBJECT)
            numbers[object] = numbers[heap->dominators[object]];
    }
}

void heap_clear_flags(struct heap *heap, uint8_t flags)
{
    uint8_t *all = heap->flags;
    for (size_t i = 0, count = heap->count; i < count; i++)
        all[i] &= (uint8_t)~flags;
}

uint32_t heap_add_holder(struct heap *heap, struct holder holder)
{
    holder.kind = intern_text(holder.kind);
    holder.name = intern_text(holder.name);
    holder.lasting_name = intern_text(holder.lasting_name) ?: holder.name;
    void *number = NULL;
    if (g_hash_table_lookup_extended(heap->holder_numbers, &holder, NULL, &number))
        return GPOINTER_TO_UINT(number);
    holder.largest = NO_OBJECT;
    struct holder *added = g_memdup2(&holder, sizeof holder);
    g_hash_table_insert(heap->holder_numbers, added, GUINT_TO_POINTER(heap->holders->len));
    g_ptr_array_add(heap->holders, added);
    return heap->holders->len - 1;
}

struct error *heap_add_root(struct heap *heap, uint32_t holder, object_id object)
{
    TRY(SCRATCH_FIT(heap->roots, heap->root_count + 1));
    heap->roots[heap->root_count++] = (struct root){holder, object};
    return NULL;
}

struct error *heap_add_owned_buffer(struct heap *heap, struct owned_buffer buffer)
{
    TRY(SCRATCH_FIT(heap->owned_buffers, heap->owned_buffer_count + 1));
    heap->owned_buffers[heap->owned_buffer_count++] = buffer;
    return NULL;
}

struct error *heap_add_wrapper(struct heap *heap, struct wrapper wrapper)
{
    TRY(SCRATCH_FIT(heap->wrappers, heap->wrapper_count + 1));
    heap->wrappers[heap->wrapper_count++] = wrapper;
    return NULL;
}

void heap_add_malloc_holder(struct heap *heap, const char *name, uint64_t size)
{
    heap_add_holder(heap, (struct holder){HOLDER_MALLOC, name, .is_exact = true,
                                          .retained_external_size = size});
}

struct error *heap_add_allocation(struct heap *heap, struct allocation allocation)
{
    TRY(SCRATCH_FIT(heap->allocations, heap->allocation_count + 1));
    heap->allocations[heap->allocation_count++] = allocation;
    return NULL;
}

int32_t heap_add_allocation_stack(struct heap *heap, struct allocation_stack stack)
{
    g_array_append_val(heap->allocation_stacks, stack);
    return (int32_t)heap->allocation_stacks->len;
}

void heap_clear_allocations(struct heap *heap)
{
    heap->allocation_count = 0;
    g_array_set_size(heap->allocation_stacks, 0);
    g_hash_table_remove_all(heap->line_numbers);
}

int32_t heap_allocation_line(struct heap *heap, struct frame frame)
{
    g_autofree char *key =
        g_strdup_printf("%s %s:%d", frame.function, frame.file ?: "", frame.line);
    int number = GPOINTER_TO_INT(g_hash_table_lookup(heap->line_numbers, key));
    if (!number) {
        GArray *frames = frames_create();
        frames_append(frames, frame);
        number = heap_add_allocation_stack(heap, (struct allocation_stack){frames});
        g_hash_table_insert(heap->line_numbers, g_steal_pointer(&key), GINT_TO_POINTER(number));
    }
    return number;
}

struct error *heap_add_fault(struct heap *heap, struct fault fault)
{
    TRY(SCRATCH_FIT(heap->faults, heap->fault_count + 1));
    heap->faults[heap->fault_count++] = fault;
    return NULL;
}
