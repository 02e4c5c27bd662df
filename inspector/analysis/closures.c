/* Finds the user's commonest closure under each holder. When callbacks pile up in a library's
 * queue, the holder is the library's, and only the closures point at the user's code. */
#include "inspector/analysis/analysis.h"

/* `counts` maps a holder's index and a type's, in one word, to a number of objects. */
static void count_closure(struct heap *heap, object_id object, GHashTable *counts)
{
    struct holder *holder = heap_holder(heap, heap->holder_of[object]);
    void *key = GSIZE_TO_POINTER((uint64_t)heap->holder_of[object] * heap->type_names->len +
                                 heap->types[object]);
    uint32_t count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, key)) + 1;
    g_hash_table_insert(counts, key, GUINT_TO_POINTER(count));
    if (count > holder->closure_count) {
        holder->closure = heap_type_of(heap, object);
        holder->closure_count = count;
    }
}

void closures_count(struct heap *heap)
{
    if (!heap->origin_of)
        return;
    g_autofree bool *is_users = g_new0(bool, heap->type_names->len + 1);
    for (size_t i = 0; i < heap->type_names->len; i++)
        is_users[i] = heap_origin_of_type(heap, heap->type_names->pdata[i]) == ORIGIN_USER;
    g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);
    for (object_id object = 0; object < heap->count; object++) {
        if (is_users[heap->types[object]] && heap->flags[object] & OBJECT_IS_REACHED)
            count_closure(heap, object, counts);
    }
}
