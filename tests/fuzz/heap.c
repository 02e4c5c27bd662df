/* Reads the counters, stacks and heap of a core with edits, on whichever runtime it has. */
#include "core_reader/model/sampled_objects.h"
#include "inspector/analysis/analysis.h"
#include "tests/fuzz/edits.h"
#include "tests/fuzz/harness.h"

static struct error *read_all(struct program *program)
{
    CLEANUP(snapshot) struct snapshot *snapshot = NULL;
    TRY(program_snapshot(program, SNAPSHOT_STACKS | SNAPSHOT_WHOLE_HEAP | SNAPSHOT_PROGRAM_DATA,
                         &snapshot));
    sampled_objects_add(snapshot, program, NULL);
    if (!snapshot->heap)
        return error_new("there is no heap.");
    return analyse_snapshot(snapshot);
}

int LLVMFuzzerInitialize(G_GNUC_UNUSED int *count, G_GNUC_UNUSED char ***arguments)
{
    edits_prepare(read_all);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    edits_try(bytes, size, read_all);
    return 0;
}
