/* Scans the fields of each OCaml block, and adds its references and any corruption to the graph. */
#include "core_reader/base/progress.h"
#include "core_reader/ocaml/graph.h"

static struct error *add_fault(struct graph *graph, object_id object, uint64_t field,
                               struct fault fault)
{
    struct heap *heap = graph->heap;
    fault.at = heap_address_of(heap, object);
    fault.object = object;
    fault.field = (int32_t)MIN(field, INT32_MAX);
    /* Keep one fault for each object, which bounds their number. */
    bool is_repeat = heap->fault_count && heap->faults[heap->fault_count - 1].object == object;
    if (!is_repeat)
        return heap_add_fault(heap, fault);
    heap->faults[heap->fault_count - 1].hides_objects |= fault.hides_objects;
    return NULL;
}

/* OCaml 4 allows null pointers, and a block that is being filled ends in zeros. But a whole page of
 * zeros with values after it has been overwritten. Advances *field to the last zero of the run. */
static struct error *skip_zeros(struct graph *graph, object_id object, const unaligned_word *fields,
                                uint64_t *field)
{
    uint64_t first = *field;
    uint64_t count = header_fields(fields[-1]);
    while (*field + 1 < count && !fields[*field + 1])
        ++*field;
    bool is_zeroed_page = *field + 1 < count && *field + 1 - first >= SMALLEST_PAGE / WORD;
    bool may_be_null = !graph->ocaml->version->has_domains || may_be_allocating(graph->mutators);
    if (may_be_null && !is_zeroed_page)
        return NULL;
    return add_fault(
        graph, object, first,
        (struct fault){.problem = "has been overwritten with zeros", .hides_objects = true});
}

static inline struct error *add_fields(struct graph *graph, object_id object,
                                       const unaligned_word *fields, uint64_t first)
{
    struct heap *heap = graph->heap;
    for (uint64_t i = first, count = header_fields(fields[-1]); i < count; i++) {
        if (fields[i] & 1)
            continue;
        object_id target = heap_find(heap, fields[i]);
        if (G_UNLIKELY(target == NO_OBJECT && !fields[i])) {
            TRY(skip_zeros(graph, object, fields, &i));
        } else if (G_UNLIKELY(target == NO_OBJECT)) {
            struct fault fault = {.word = fields[i]};
            target = pointer_resolve_slowly(graph, fields[i], &fault);
            if (fault.problem)
                TRY(add_fault(graph, object, i, fault));
        }
        if (target != NO_OBJECT)
            TRY(heap_add_ref(heap, target, (uint32_t)MIN(i, LABEL_NUMBER)));
    }
    return NULL;
}

static struct error *add_closure(struct graph *graph, object_id object,
                                 const unaligned_word *fields)
{
    uint64_t count = header_fields(fields[-1]);
    uint64_t first = count > CLOSURE_INFO ? closure_environment(fields[CLOSURE_INFO]) : UINT64_MAX;
    if (first > count)
        return add_fault(graph, object, 0,
                         (struct fault){.word = fields[0],
                                        .problem = "does not begin a closure",
                                        .hides_objects = true});
    return add_fields(graph, object, fields, first);
}

/* A string's last byte is the length of its padding. A buffer overrun in C overwrites that byte. */
static struct error *check_string(struct graph *graph, object_id object,
                                  const unaligned_word *fields)
{
    uint64_t last = header_fields(fields[-1]) - 1;
    uint64_t padding = string_padding(fields[last]);
    if (padding < WORD && (fields[last] << 8 >> 8 >> (WORD - 1 - padding) * 8 & 0xff) == 0)
        return NULL;
    return add_fault(graph, object, last,
                     (struct fault){.word = fields[last], .problem = "does not end a string"});
}

static struct error *add_special(struct graph *graph, object_id object,
                                 const unaligned_word *fields)
{
    switch (header_tag(fields[-1])) {
    case CLOSURE_TAG:
        return add_closure(graph, object, fields);
    case CONTINUATION_TAG:
        if (graph->ocaml->version->has_domains)
            return continuation_add_refs(graph, object, fields[0]);
        return add_fields(graph, object, fields, 0);
    case ABSTRACT_TAG:
        TRY(graph_add_wrapper(graph, object, fields));
        return ephemeron_add_ref(graph, object, fields);
    case STRING_TAG:
        return check_string(graph, object, fields);
    case CUSTOM_TAG:
        return custom_add_external(graph, object, fields);
    case DOUBLE_TAG:
    case DOUBLE_ARRAY_TAG:
        return NULL;
    default:
        return add_fields(graph, object, fields, 0);
    }
}

/* A minor collection copies a block's first field at once and the rest later, so this takes the
 * rest from the original. The case is common: OCaml runs out of memory while it promotes blocks. */
static const unaligned_word *promoted_fields(const struct graph *graph, address block,
                                             const unaligned_word *fields,
                                             uint64_t buffer[MAX_YOUNG_WORDS + 1])
{
    const unaligned_word *original = g_hash_table_lookup(graph->originals, GSIZE_TO_POINTER(block));
    uint64_t count = header_fields(fields[-1]);
    if (!original || count > MAX_YOUNG_WORDS || header_tag(fields[-1]) >= ABSTRACT_TAG ||
        header_tag(fields[-1]) == CONTINUATION_TAG)
        return fields;
    buffer[0] = fields[-1];
    buffer[1] = fields[0];
    memcpy(buffer + 2, original + 1, (count - 1) * WORD);
    return buffer + 1;
}

static struct error *add_region(struct graph *graph, const struct region *region)
{
    struct heap *heap = graph->heap;
    bool has_modules = g_hash_table_size(graph->module_blocks) > 0;
    bool has_originals = g_hash_table_size(graph->originals) > 0;
    uint64_t buffer[MAX_YOUNG_WORDS + 1];
    for (object_id object = region->first_object; object < region->end_object; object++) {
        TRY(progress_step("Following the references", object, heap->count));
        heap_begin_refs(heap, object);
        const unaligned_word *fields =
            region->words + (heap_address_of(heap, object) - region->range.start) / WORD;
        if (G_UNLIKELY(has_originals))
            fields = promoted_fields(graph, heap_address_of(heap, object), fields, buffer);
        unsigned tag = header_tag(fields[-1]);
        /* A dead block's fields may dangle, but a dead custom block still owns its memory. */
        if ((heap->flags[object] & OBJECT_IS_DEAD && tag != CUSTOM_TAG) ||
            (has_modules && g_hash_table_contains(graph->module_blocks, GUINT_TO_POINTER(object))))
            continue;
        TRY(tag < CONTINUATION_TAG ? add_fields(graph, object, fields, 0)
                                   : add_special(graph, object, fields));
    }
    return NULL;
}

struct error *fields_add_refs(struct graph *graph)
{
    for (size_t i = 0; i < graph->regions->len; i++)
        TRY(add_region(graph, &g_array_index(graph->regions, struct region, i)));
    return NULL;
}
