/* Reads the recorder's ring from a core with edits, and stores its history. */
#include "sql/database.h"
#include "tests/fuzz/edits.h"
#include "tests/fuzz/harness.h"

static struct error *read_history(struct program *program)
{
    CLEANUP(history_reader) struct history_reader *reader = NULL;
    CLEANUP(database) struct database *database = NULL;
    const struct history *history = NULL;
    int64_t process_id = 0;
    TRY(history_reader_open(program, &reader));
    if (!reader)
        return error_new("there is no ring.");
    TRY(history_read(reader, &history));
    TRY(database_create_temporary(&database));
    TRY(database_add_process(database, &history->process, &process_id));
    return database_add_history(database, process_id, history);
}

int LLVMFuzzerInitialize(G_GNUC_UNUSED int *count, G_GNUC_UNUSED char ***arguments)
{
    edits_prepare(read_history);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    edits_try(bytes, size, read_history);
    return 0;
}
