/* Turns the words that the other files find into references and roots. */
#include "core_reader/ruby/graph.h"

static void check(struct graph *graph, struct error *error)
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

static void add_root(struct graph *graph, struct holder holder, object_id object)
{
    check(graph, heap_add_root(graph->heap, heap_add_holder(graph->heap, holder), object));
}

void link_value(struct graph *graph, uint64_t value, uint32_t label)
{
    if (!is_reference(graph->vm, value))
        return;
    struct heap *heap = graph->heap;
    object_id object = heap_find(heap, value);
    if (G_LIKELY(object != NO_OBJECT))
        check(graph, heap_add_ref(heap, object, label));
    else
        check(graph, heap_add_fault(heap, (struct fault){.at = heap->addresses[graph->current],
                                                         .object = graph->current,
                                                         .field = -1,
                                                         .word = value,
                                                         .problem = "it refers to no object",
                                                         .hides_objects = true}));
}

/* The runtime leaves stale words in fields that it no longer uses. */
static object_id find_living(const struct graph *graph, uint64_t word, uint8_t other_flags)
{
    object_id object = heap_find(graph->heap, word);
    bool is_of_use = object != NO_OBJECT && (graph->holder || object != graph->current) &&
                     !(graph->heap->flags[object] & (OBJECT_IS_DEAD | other_flags));
    return is_of_use ? object : NO_OBJECT;
}

void link_word(struct graph *graph, uint64_t word, const char *label)
{
    object_id object = find_living(graph, word, IS_NAMED_MODULE);
    if (object != NO_OBJECT && graph->holder)
        add_root(graph, *graph->holder, object);
    else if (object != NO_OBJECT)
        check(graph, heap_add_ref(graph->heap, object, graph_label(graph, label)));
}

struct row {
    struct graph *graph;
    word_linker *link;
    const char *label;
};

static void take_word(void *context, uint64_t index G_GNUC_UNUSED, uint64_t word)
{
    const struct row *row = context;
    row->link(row->graph, word, row->label);
}

void link_each(struct graph *graph, address from, uint64_t count, word_linker *link,
               const char *label)
{
    if (from)
        vm_each_word(graph->vm, from, count, take_word, &(struct row){graph, link, label});
}

void link_words(struct graph *graph, address from, uint64_t count, const char *label)
{
    link_each(graph, from, count, link_word, label);
}

void link_guess(struct graph *graph, uint64_t word, const char *label)
{
    object_id object = find_living(graph, word, IS_NAMED_MODULE);
    if (object != NO_OBJECT && graph->holder) {
        struct holder guess = *graph->holder;
        guess.is_exact = false;
        add_root(graph, guess, object);
    } else if (object != NO_OBJECT) {
        check(graph, heap_add_guess(graph->heap, object, graph_label(graph, label)));
    }
}

void link_root(struct graph *graph, struct holder holder, uint64_t word)
{
    object_id object = heap_find(graph->heap, word);
    holder.is_exact = true;
    if (object != NO_OBJECT)
        add_root(graph, holder, object);
}

void link_variable(struct graph *graph, uint32_t holder, uint64_t word, uint32_t label)
{
    object_id object = find_living(graph, word, 0);
    if (object == NO_OBJECT)
        return;
    check(graph, heap_add_ref(graph->heap, object, label));
    check(graph, heap_add_variable(graph->heap, (struct variable){holder, graph->current, object}));
}

void graph_take_failure(struct graph *graph, const char *what)
{
    snapshot_warn_roots(graph->snapshot, graph->heap, what, vm_take_failure(graph->vm));
}
