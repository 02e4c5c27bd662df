/* The input is a file of Ruby's ObjectSpace.dump_all. */
#include "core_reader/model/runtime.h"
#include "inspector/analysis/analysis.h"
#include "tests/fuzz/harness.h"

static struct error *read_strings(struct program *program, const struct heap *heap)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (object_id object = 0; object < heap->count; object++)
        TRY(program->runtime->read_string(program, heap_address_of(heap, object), MAX_STRING_SIZE,
                                          text, &(int64_t){0}));
    return NULL;
}

static struct error *read_dump(const char *path)
{
    CLEANUP(input) struct input *input = NULL;
    CLEANUP(program) struct program *program = NULL;
    CLEANUP(snapshot) struct snapshot *snapshot = NULL;
    TRY(input_open(path, &input));
    TRY(program_open_dump(input, &program));
    if (!program)
        return NULL;
    TRY(program_snapshot(program, SNAPSHOT_WHOLE_HEAP | SNAPSHOT_PROGRAM_DATA | SNAPSHOT_STRINGS,
                         &snapshot));
    TRY(analyse_snapshot(snapshot));
    return read_strings(program, snapshot->heap);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    error_ignore(read_dump(input_file(bytes, size)));
    return 0;
}
