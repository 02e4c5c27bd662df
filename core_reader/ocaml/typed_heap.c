/* Spreads source types from the top-level values over the graph, breadth first. A block that fits
 * its type gets that type's name, and its references get the names of their fields. */
#include "core_reader/base/intern.h"
#include "core_reader/base/progress.h"
#include "core_reader/ocaml/graph.h"
#include "core_reader/ocaml/typed_modules.h"

enum { LOOK_AHEAD = 16, WORD_BITS = 64, MAX_MODULE_DEPTH = 16 };
enum { CACHE_SLOTS = 1 << 14, BYTES_PER_SLOT = 1 << 15 /* the size of OCaml 5's pools */ };

struct visit {
    address at;
    const unaligned_word *fields;
    const struct source_type *type;
};

struct spread {
    struct graph *graph;
    struct heap *heap;
    struct visit *queue; /* the visits from `next` up to `end` are still to be made */
    size_t next, end;
    uint64_t *is_typed;            /* a bit for each object */
    const struct region **regions; /* a cache of recent regions, by address */
    GArray *type_numbers; /* by source_type_number: one more than an index of heap->type_names */
    GHashTable *labels;   /* by struct source_field */
};

static const unaligned_word *fields_at(const struct region *region, address block)
{
    return region->words + (block - region->range.start) / WORD;
}

static inline struct error *offer(struct spread *spread, uint64_t value,
                                  const struct source_type *type)
{
    /* Strings, floats and closures keep their names, and lead to no other type. */
    if (value & 1 || !type || type->kind < TYPE_ARRAY)
        return NULL;
    const struct region **region = &spread->regions[value / BYTES_PER_SLOT % CACHE_SLOTS];
    if (!*region || !range_holds((*region)->range, value))
        *region = range_find(spread->graph->regions, value);
    if (!*region || !(*region)->words)
        return NULL;
    TRY(SCRATCH_FIT(spread->queue, spread->end + 1));
    spread->queue[spread->end++] = (struct visit){value, fields_at(*region, value), type};
    return NULL;
}

static void name_block(struct spread *spread, object_id object, const struct source_type *type)
{
    uint32_t number = source_type_number(type);
    if (number >= spread->type_numbers->len)
        g_array_set_size(spread->type_numbers, number + 1);
    uint32_t *known = &g_array_index(spread->type_numbers, uint32_t, number);
    if (!*known)
        *known = heap_type_number(spread->heap, type->name) + 1;
    spread->heap->types[object] = *known - 1;
}

static uint32_t label_of(struct spread *spread, const struct source_field *field)
{
    uint32_t label = GPOINTER_TO_UINT(g_hash_table_lookup(spread->labels, field));
    if (!label) {
        g_autofree char *name = g_strconcat(".", field->name, NULL);
        label = heap_label(spread->heap, name);
        g_hash_table_insert(spread->labels, (void *)field, GUINT_TO_POINTER(label));
    }
    return label;
}

static void name_references(struct spread *spread, object_id object,
                            const struct source_constructor *constructor)
{
    struct heap *heap = spread->heap;
    uint32_t end = object + 1 < heap->count ? heap->first_ref[object + 1] : heap->ref_count;
    for (uint32_t ref = heap->first_ref[object]; ref < end; ref++) {
        if (heap->labels[ref] < constructor->field_count)
            heap->labels[ref] = label_of(spread, &constructor->fields[heap->labels[ref]]);
    }
}

static struct error *visit_block(struct spread *spread, struct visit visit)
{
    object_id object = heap_find(spread->heap, visit.at);
    uint64_t bit = UINT64_C(1) << object % WORD_BITS;
    if (object == NO_OBJECT || spread->is_typed[object / WORD_BITS] & bit)
        return NULL;
    uint64_t count = heap_units_of(spread->heap, object) - 1;
    unsigned tag = header_tag(visit.fields[-1]);
    const struct source_constructor *constructor = NULL;
    const struct source_type *type =
        count == header_fields(visit.fields[-1])
            ? typed_block_check(visit.type, visit.fields, count, &constructor)
            : NULL;
    if (!type || type->kind < TYPE_ARRAY)
        return NULL;
    spread->is_typed[object / WORD_BITS] |= bit;
    if (tag < FORCING_TAG || type->is_flat)
        name_block(spread, object, type);
    if (spread->heap->keeps_labels && constructor && constructor->is_record)
        name_references(spread, object, constructor);
    for (uint64_t i = 0; i < count && tag < ABSTRACT_TAG; i++)
        TRY(offer(spread, visit.fields[i], source_type_of_field(type, constructor, tag, i)));
    return NULL;
}

/* In two stages, since an object's number is known only once its index entry has been loaded. */
static PREFETCHING void prefetch(const struct heap *heap, const struct visit *next)
{
    const struct visit *near = next + LOOK_AHEAD;
    const struct visit *far = near + LOOK_AHEAD;
    if (far->at >> INDEX_ADDRESS_BITS == 0)
        __builtin_prefetch(heap_index_entry(heap, far->at));
    __builtin_prefetch(far->fields - 1);
    __builtin_prefetch(far->fields + 2);
    object_id object = heap_find(heap, near->at);
    if (object != NO_OBJECT) {
        __builtin_prefetch(&heap->types[object], 1);
        __builtin_prefetch(&heap->small_units[object]);
    }
}

static struct error *visit_all(struct spread *spread)
{
    for (uint64_t done = 0; spread->next < spread->end; done++) {
        TRY(progress_step("Naming the types", done, spread->heap->count));
        size_t waiting = spread->end - spread->next;
        if (waiting > (size_t)2 * LOOK_AHEAD)
            prefetch(spread->heap, &spread->queue[spread->next]);
        if (spread->next > waiting + SMALLEST_PAGE) { /* reuses the start of the queue */
            memcpy(spread->queue, spread->queue + spread->next, waiting * sizeof *spread->queue);
            spread->next = 0;
            spread->end = waiting;
        }
        TRY(visit_block(spread, spread->queue[spread->next++]));
    }
    return NULL;
}

struct error *typed_heap_spread(struct graph *graph)
{
    const GArray *values = graph->typed_modules->values;
    if (values->len == 0)
        return NULL;
    g_autoptr(GArray) type_numbers = g_array_new(false, true, sizeof(uint32_t));
    g_autoptr(GHashTable) labels = g_hash_table_new(NULL, NULL);
    g_autofree const struct region **regions = g_new0(const struct region *, CACHE_SLOTS);
    struct spread spread = {graph, graph->heap, .regions = regions, .type_numbers = type_numbers,
                            .labels = labels};
    struct error *error = SCRATCH_NEW(spread.is_typed, graph->heap->count / WORD_BITS + 1);
    for (size_t i = 0; i < values->len && !error; i++) {
        const struct typed_value *value = &g_array_index(values, struct typed_value, i);
        error = offer(&spread, target_peek_word(graph->target, value->slot), value->type);
    }
    error = error ?: visit_all(&spread);
    scratch_clear(&spread.queue);
    scratch_clear(&spread.is_typed);
    return error;
}

/* NOLINTNEXTLINE(misc-no-recursion): the depth is limited */
static struct error *add_members(struct graph *graph, struct holder holder, address block,
                                 const struct source_type *type, int depth)
{
    object_id owner = heap_find(graph->heap, block);
    const struct region *region = range_find(graph->regions, block);
    const struct source_constructor *module = NULL;
    if (type->kind != TYPE_MODULE || owner == NO_OBJECT || !region || depth > MAX_MODULE_DEPTH)
        return NULL;
    const unaligned_word *fields = fields_at(region, block);
    if (!typed_block_check(type, fields, heap_units_of(graph->heap, owner) - 1, &module))
        return NULL;
    for (size_t i = 0; i < module->field_count; i++) {
        object_id object = pointer_resolve(graph, fields[i], NULL);
        if (object == NO_OBJECT)
            continue;
        g_autofree char *name = g_strconcat(holder.name, ".", module->fields[i].name, NULL);
        struct holder member = holder;
        member.name = name;
        TRY(heap_add_variable(
            graph->heap, (struct variable){heap_add_holder(graph->heap, member), owner, object}));
        TRY(add_members(graph, member, fields[i], module->fields[i].type, depth + 1));
    }
    return NULL;
}

struct error *typed_heap_add_members(struct graph *graph)
{
    for (size_t i = 0; i < graph->submodules->len; i++) {
        const struct submodule *each = &g_array_index(graph->submodules, struct submodule, i);
        struct holder holder = {HOLDER_GLOBAL, each->value->name, each->lasting_name,
                                .is_exact = true};
        TRY(add_members(graph, holder, target_peek_word(graph->target, each->value->slot),
                        each->value->type, 0));
    }
    return NULL;
}
