/* Resolves OCaml pointers that do not point to the start of a heap block. Such a pointer may be an
 * infix pointer, point to a promoted block or to static data, or dangle. */
#include "core_reader/ocaml/graph.h"

static object_id report_dangling(struct fault *fault, const char *description, bool hides_objects)
{
    if (fault) {
        fault->problem = description;
        fault->hides_objects = hides_objects;
    }
    return NO_OBJECT;
}

/* Handles an infix pointer into a closure, and a pointer to a block that was just promoted. */
static object_id resolve_in(const struct graph *graph, const struct region *region, address at)
{
    if (at % WORD || at == region->range.start)
        return NO_OBJECT;
    const unaligned_word *fields = region->words + (at - region->range.start) / WORD;
    uint64_t back = header_tag(fields[-1]) == INFIX_TAG ? header_fields(fields[-1]) : 0;
    if (back >= (uint64_t)(fields - region->words))
        return NO_OBJECT;
    fields -= back;
    if (!fields[-1] && region->kind == REGION_YOUNG && graph->mutators->phase == IN_MINOR)
        return heap_find(graph->heap, fields[0]);
    bool is_infix = header_tag(fields[-1]) == CLOSURE_TAG && back < header_fields(fields[-1]);
    return is_infix ? heap_find(graph->heap, at - back * WORD) : NO_OBJECT;
}

static bool is_in_minor_heap(const struct mutators *mutators, address at)
{
    for (size_t i = 0; i < mutators->domains->len; i++) {
        const struct domain *domain = domain_at(mutators, i);
        if (at >= STATE_FIELD(domain, young_start) && at < STATE_FIELD(domain, young_end))
            return true;
    }
    return false;
}

/* OCaml 4 allows any pointer outside the heap. OCaml 5 requires a NOT_MARKABLE header. */
static bool is_foreign_block(const struct graph *graph, address at)
{
    return !graph->ocaml->version->has_domains ||
           (target_peek_word(graph->target, at - WORD) & COLOUR_MASK) == STATIC_COLOUR;
}

object_id pointer_resolve_slowly(struct graph *graph, uint64_t word, struct fault *fault)
{
    if (word < SMALLEST_PAGE || range_holds(graph->static_data, word) ||
        word == graph->foreign_block)
        return NO_OBJECT;
    const struct region *region = range_find(graph->regions, word);
    if (region) {
        object_id object = region->words ? resolve_in(graph, region, word) : NO_OBJECT;
        return object != NO_OBJECT || !region->words
                   ? object
                   : report_dangling(fault, "points to no block", true);
    }
    if (is_in_minor_heap(graph->mutators, word))
        return report_dangling(fault, "points to the free part of a minor heap", true);
    const struct mapping *mapping = target_mapping_at(graph->target, word);
    if (!mapping)
        return report_dangling(fault, "points to no memory", false);
    if (mapping->path && !mapping_is_huge_pages(mapping))
        graph->static_data = (struct range){mapping->start, mapping->end};
    else if (fault && is_foreign_block(graph, word))
        graph->foreign_block = word;
    else
        return report_dangling(fault, "points to no block", true);
    return NO_OBJECT;
}
