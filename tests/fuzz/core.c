/* The input is a core file, plain or compressed. */
#include "core_reader/target/target.h"
#include "tests/fuzz/harness.h"

enum { MOST_THREADS = 4, MOST_FRAMES = 64 };

static void look_around(struct target *target)
{
    g_ptr_array_unref(target_warnings(target));
    target_residence(target);
    const GArray *mappings = target_mappings(target);
    for (size_t i = 0; i < mappings->len; i++) {
        const struct mapping *mapping = &g_array_index(mappings, struct mapping, i);
        uint64_t words[2];
        const void *view = NULL;
        error_ignore(target_read(target, mapping->end - sizeof *words, words, sizeof words));
        if (succeeded(target_view(target, mapping->start, sizeof words, &view)))
            memcpy(words, view, sizeof words);
    }
    const GArray *threads = target_threads(target);
    for (size_t i = 0; i < MIN(threads->len, MOST_THREADS); i++)
        g_array_unref(
            target_native_stack(target, &g_array_index(threads, struct thread, i), MOST_FRAMES));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    CLEANUP(target) struct target *target = NULL;
    if (succeeded(target_open_core(input_file(bytes, size), NULL, &target)))
        look_around(target);
    return 0;
}
