/* Counts objects and bytes by type and by space. */
#include "inspector/analysis/analysis.h"

static inline struct tally *tally_for(struct census_row *row, uint8_t flags)
{
    if (!(flags & OBJECT_IS_REACHED))
        return &row->garbage;
    return flags & OBJECT_IS_UNCERTAIN ? &row->uncertain : &row->certain;
}

static void add_tally(struct tally *sum, const struct tally *tally)
{
    sum->count += tally->count;
    sum->size += tally->size;
    sum->external_size += tally->external_size;
}

static void add_row(struct census_row *sum, const struct census_row *row)
{
    add_tally(&sum->certain, &row->certain);
    add_tally(&sum->uncertain, &row->uncertain);
    add_tally(&sum->garbage, &row->garbage);
}

static void append_unless_empty(GArray *rows, const struct census_row *row)
{
    if (row->certain.count || row->uncertain.count || row->garbage.count)
        g_array_append_vals(rows, row, 1);
}

struct error *census_compute(const struct heap *heap, uint8_t flags, GArray *types, GArray *spaces)
{
    AUTO_SCRATCH struct census_row(*rows)[2] = NULL; /* by type, and then old or young */
    TRY(SCRATCH_NEW(rows, heap->type_names->len));
    const struct external *external = heap->externals;
    for (object_id object = 0; object < heap->count; object++) {
        uint8_t own = heap->flags[object];
        uint64_t external_size = own & OBJECT_HAS_EXTERNAL ? external++->size : 0;
        if ((own & flags) == flags)
            add_tally(tally_for(&rows[heap->types[object]][own & OBJECT_IS_YOUNG], own),
                      &(struct tally){1, heap_size_of(heap, object), external_size});
    }
    struct census_row by_space[] = {{"major"}, [OBJECT_IS_YOUNG] = {"minor"}};
    for (size_t type = 0; type < heap->type_names->len; type++) {
        struct census_row row = {heap->type_names->pdata[type]};
        for (size_t space = 0; space < G_N_ELEMENTS(by_space); space++) {
            add_row(&row, &rows[type][space]);
            add_row(&by_space[space], &rows[type][space]);
        }
        append_unless_empty(types, &row);
    }
    for (size_t space = 0; space < G_N_ELEMENTS(by_space); space++)
        append_unless_empty(spaces, &by_space[space]);
    return NULL;
}
