/* Ephemerons, of which weak arrays are those without data. They look like any abstract block, but
 * the runtime keeps them in lists. */
#include "core_reader/ocaml/graph.h"

enum { LINK = 0, DATA = 1, FIRST_KEY = 2 };
enum { INFO_TO_DO = 0, INFO_LIVE = 8 }; /* caml_ephe_info */

static struct error *add_list(struct graph *graph, address ephemeron)
{
    while (ephemeron) {
        object_id object = heap_find(graph->heap, ephemeron);
        if (object == NO_OBJECT)
            return error_new("their list leads to %#" PRIx64 ", which is no block.", ephemeron);
        if (!g_hash_table_add(graph->ephemerons, GUINT_TO_POINTER(object)))
            return NULL;
        TRY(target_read_word(graph->target, ephemeron + LINK * WORD, &ephemeron));
    }
    return NULL;
}

static struct error *add_list_at(struct graph *graph, address head)
{
    address first = 0;
    TRY(target_read_word(graph->target, head, &first));
    return add_list(graph, first);
}

struct error *ephemerons_find(struct graph *graph)
{
    const struct world *world = graph->world;
    address first = 0;
    if (!world->ocaml->version->has_domains) {
        TRY(ocaml_global(graph->target, "caml_ephe_list_head", &first));
        return add_list(graph, first);
    }
    for (size_t i = 0; i < world->domains->len; i++) {
        address info = STATE_FIELD((struct domain *)world->domains->pdata[i], ephemerons);
        TRY(add_list_at(graph, info + INFO_TO_DO));
        TRY(add_list_at(graph, info + INFO_LIVE));
    }
    TRY(graph_read_orphaned(graph, ORPHANED_EPHEMERONS, &first));
    return add_list(graph, first);
}

/* The collector looks through a forced lazy value that is a key. */
static object_id resolve_key(struct graph *graph, uint64_t key)
{
    object_id object = pointer_resolve(graph, key, NULL);
    uint64_t block[2] = {0};
    uint64_t inner_header = 0;
    if (object == NO_OBJECT ||
        !succeeded(target_read(graph->target, key - WORD, block, sizeof block)) ||
        header_tag(block[0]) != FORWARD_TAG || block[1] & 1 ||
        !succeeded(target_read_word(graph->target, block[1] - WORD, &inner_header)))
        return object;
    unsigned tag = header_tag(inner_header);
    bool is_kept = tag == FORWARD_TAG || tag == LAZY_TAG || tag == DOUBLE_TAG;
    return is_kept ? object : pointer_resolve(graph, block[1], NULL);
}

struct error *ephemeron_add_ref(struct graph *graph, object_id object, const unaligned_word *fields)
{
    uint64_t count = header_fields(fields[-1]);
    if (count < FIRST_KEY || !g_hash_table_contains(graph->ephemerons, GUINT_TO_POINTER(object)))
        return NULL;
    graph->heap->types[object] = type_named(graph->types, "weak array or ephemeron");
    object_id data = pointer_resolve(graph, fields[DATA], NULL);
    if (data == NO_OBJECT)
        return NULL;
    g_autoptr(GArray) keys = g_array_new(false, false, sizeof(object_id));
    for (uint64_t i = FIRST_KEY; i < count; i++) {
        object_id key = resolve_key(graph, fields[i]);
        if (key != NO_OBJECT)
            g_array_append_val(keys, key);
    }
    return heap_add_conditional_ref(graph->heap, object, data, heap_label(graph->heap, "data"),
                                    keys);
}
