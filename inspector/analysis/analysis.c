#include "inspector/analysis/analysis.h"

#include <inttypes.h>

struct error *analyse_heap(struct heap *heap, unsigned parts)
{
    AUTO_SCRATCH uint64_t *explained = NULL;
    TRY(guesses_settle(heap, &explained));
    TRY(parts & SNAPSHOT_HOLDERS ? dominators_compute(heap) : reach_compute(heap, NULL));
    guesses_flag(heap, explained);
    if (parts & SNAPSHOT_HOLDERS) {
        variables_assign(heap);
        TRY(sharing_resolve(heap));
        if (!heap->keeps_labels) { /* makes room for the retained sizes */
            scratch_clear(&heap->first_ref);
            scratch_clear(&heap->refs);
        }
        TRY(retained_compute(heap));
        closures_count(heap);
    }
    if (parts & SNAPSHOT_OBJECT_ROWS)
        TRY(retainers_find(heap, WHOLE_HEAP, 0, &heap->retainers));
    return parts & SNAPSHOT_PATHS ? paths_compute(heap) : NULL;
}

static struct error *describe_faults(const struct heap *heap)
{
    for (size_t i = 0; i < heap->fault_count; i++) {
        if (heap->faults[i].hides_objects)
            return error_advise(error_new("the heap is broken at %#" PRIx64
                                          ", or was being changed there, so "
                                          "objects may be missing.",
                                          heap->faults[i].at),
                                "The verify command lists what is broken.");
    }
    return NULL;
}

struct error *analyse_snapshot(struct snapshot *snapshot)
{
    TRY(analyse_heap(snapshot->heap, snapshot->parts));
    snapshot_warn(snapshot, SNAPSHOT_HEAP, describe_faults(snapshot->heap));
    return census_compute(snapshot->heap, 0, snapshot->types, snapshot->spaces);
}
