/* Finds OCaml's ephemerons and weak arrays, and adds the references to their data. They look like
 * any abstract block, so they are found through the runtime's lists. */
#include "core_reader/ocaml/graph.h"
#include "core_reader/ocaml/variables.h"

enum { LINK = 0, DATA = 1, FIRST_KEY = 2 };
enum { INFO_TO_DO = 0, INFO_LIVE = 8 }; /* caml_ephe_info */

static struct error *add_list(struct graph *graph, address head)
{
    for (address link = head, ephemeron = 0;; link = ephemeron + LINK * WORD) {
        TRY(target_read_word(graph->target, link, &ephemeron));
        if (!ephemeron)
            return NULL;
        object_id object = heap_find(graph->heap, ephemeron);
        if (object == NO_OBJECT)
            return error_new("their list leads to %#" PRIx64 ", which is no block.", ephemeron);
        if (!g_hash_table_add(graph->ephemerons, GUINT_TO_POINTER(object)))
            return NULL;
    }
}

struct error *ephemerons_find(struct graph *graph)
{
    address at = 0;
    if (!graph->ocaml->version->has_domains) {
        TRY(ocaml_symbol(graph->target, "caml_ephe_list_head", &at));
        return add_list(graph, at);
    }
    for (size_t i = 0; i < graph->mutators->domains->len; i++) {
        address info = STATE_FIELD(domain_at(graph->mutators, i), ephemerons);
        TRY(add_list(graph, info + INFO_TO_DO));
        TRY(add_list(graph, info + INFO_LIVE));
    }
    TRY(ocaml_find_static(graph->ocaml, ORPH_STRUCTS, &at));
    return add_list(graph, at + ORPHANED_EPHEMERONS);
}

/* As in the collector, a key that is a forced lazy value stands for its result. */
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
    graph->heap->types[object] =
        heap_type_number(graph->heap, intern_text("weak array or ephemeron"));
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
