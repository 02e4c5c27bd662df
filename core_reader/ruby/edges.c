/* Adds the words that the heap walk finds to the graph, as references or as roots. */
#include "core_reader/ruby/graph.h"

static void keep_error(struct graph *graph, struct error *error)
{
    if (G_UNLIKELY(error))
        error_keep_first(&graph->error, error);
}

uint32_t graph_label(struct graph *graph, const char *text)
{
    if (!graph->heap->keeps_labels)
        return 0;
    uint32_t label = GPOINTER_TO_UINT(g_hash_table_lookup(graph->labels, text));
    if (!label) {
        label = heap_label(graph->heap, text ?: "(unnamed)");
        g_hash_table_insert(graph->labels, (void *)text, GUINT_TO_POINTER(label));
    }
    return label;
}

static void add_root(struct graph *graph, struct holder holder, bool is_exact, object_id object)
{
    holder.is_exact = is_exact;
    keep_error(graph, heap_add_root(graph->heap, heap_add_holder(graph->heap, holder), object));
}

void link_value(struct graph *graph, uint64_t value, uint32_t label)
{
    if (!is_reference(graph->vm, value))
        return;
    struct heap *heap = graph->heap;
    object_id object = heap_find(heap, value);
    if (G_LIKELY(object != NO_OBJECT))
        keep_error(graph, heap_add_ref(heap, object, label));
    else
        keep_error(graph,
                   heap_add_fault(heap, (struct fault){.at = heap_address_of(heap, graph->current),
                                                       .object = graph->current,
                                                       .field = -1,
                                                       .word = value,
                                                       .problem = "it refers to no object",
                                                       .hides_objects = true}));
}

/* Skips dead objects, since Ruby leaves stale words in fields that it no longer uses. */
static object_id find_live(const struct graph *graph, uint64_t word, uint8_t other_flags)
{
    object_id object = heap_find(graph->heap, word);
    bool is_wanted = object != NO_OBJECT && (graph->holder || object != graph->current) &&
                     !(graph->heap->flags[object] & (OBJECT_IS_DEAD | other_flags));
    return is_wanted ? object : NO_OBJECT;
}

void link_word(struct graph *graph, uint64_t word, const char *label)
{
    object_id object = find_live(graph, word, IS_NAMED_MODULE);
    if (object != NO_OBJECT && graph->holder)
        add_root(graph, *graph->holder, graph->holder->is_exact, object);
    else if (object != NO_OBJECT)
        keep_error(graph, heap_add_ref(graph->heap, object, graph_label(graph, label)));
}

void link_element(void *graph, uint64_t index, uint64_t value)
{
    link_value(graph, value, MIN(index, LABEL_NUMBER));
}

void link_table_value(void *graph, uint64_t key G_GNUC_UNUSED, uint64_t value)
{
    link_word(graph, value, UNNAMED_KEY);
}

struct linking {
    struct graph *graph;
    word_linker *link;
    const char *label;
};

static void visit_word(void *context, uint64_t index G_GNUC_UNUSED, uint64_t word)
{
    const struct linking *linking = context;
    linking->link(linking->graph, word, linking->label);
}

void link_each(struct graph *graph, address from, uint64_t count, word_linker *link,
               const char *label)
{
    if (from)
        vm_each_word(graph->vm, from, count, visit_word, &(struct linking){graph, link, label});
}

void link_words(struct graph *graph, address from, uint64_t count, const char *label)
{
    link_each(graph, from, count, link_word, label);
}

void link_guess(struct graph *graph, uint64_t word, const char *label)
{
    object_id object = find_live(graph, word, IS_NAMED_MODULE);
    if (object != NO_OBJECT && graph->holder)
        add_root(graph, *graph->holder, false, object);
    else if (object != NO_OBJECT)
        keep_error(graph, heap_add_guess(graph->heap, object, graph_label(graph, label)));
}

void link_root(struct graph *graph, struct holder holder, uint64_t word)
{
    object_id object = heap_find(graph->heap, word);
    if (object != NO_OBJECT)
        add_root(graph, holder, true, object);
}

void link_variable(struct graph *graph, uint32_t holder, uint64_t word, uint32_t label)
{
    object_id object = find_live(graph, word, 0);
    if (object == NO_OBJECT)
        return;
    keep_error(graph, heap_add_ref(graph->heap, object, label));
    keep_error(graph,
               heap_add_variable(graph->heap, (struct variable){holder, graph->current, object}));
}

void graph_warn_on_failure(struct graph *graph, const char *what)
{
    snapshot_warn_roots(graph->snapshot, graph->heap, what, vm_take_failure(graph->vm));
}
