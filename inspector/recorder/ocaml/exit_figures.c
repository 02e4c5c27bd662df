#include "inspector/recorder/ocaml/exit_figures.h"

#include "core_reader/ocaml/figures.h"
#include "inspector/recorder/ocaml/runtime.h"
#include "inspector/recorder/unwind.h"

static bool find_variable(void *program, const char *symbol, uint64_t *at)
{
    (void)program;
    *at = (uintptr_t)self_symbol(symbol);
    return *at != 0;
}

static bool read_variable(void *program, uint64_t at, uint64_t *word)
{
    (void)program;
    *word = load_word((const void *)at, 0);
    return true;
}

static bool count_ocaml4(const uint64_t *state, struct counts *counts)
{
    const uint64_t *allocated_words = self_symbol("caml_allocated_words");
    if (allocated_words)
        *counts = counts_of_ocaml4(ocaml.version, state, *allocated_words);
    return allocated_words;
}

/* The runtime keeps the figures of the domains that have ended in static variables, and has
 * functions that add them to a sum. */
static bool count_ocaml5(const uint64_t *state, struct counts *counts)
{
    void (*add_allocations)(void *sum) = self_symbol("caml_accum_orphan_alloc_stats");
    void (*add_heap)(struct heap_stats * sum) = self_symbol("caml_accum_orphan_heap_stats");
    if (!add_allocations || !add_heap)
        return false;
    uint64_t ended[16] = {0}; /* more than an alloc_stats */
    add_allocations(ended);
    struct heap_stats heap;
    const char *shared_heap = load_pointer(state, ocaml.version->state.shared_heap);
    memcpy(&heap, shared_heap + SHARED_HEAP_STATS, sizeof heap);
    add_heap(&heap);

    struct gc_counts collections = runtime_counts();
    *counts = (struct counts){
        .forced_major_collections = load_word(ended, ocaml.version->forced_in_stats),
        .minor_collections = collections.minor,
        .major_collections = collections.major,
        .compactions = collections.compactions,
        .heap_words = heap.pool_words + heap.large_words,
        .top_heap_words = heap.pool_max_words + heap.large_max_words,
    };
    memcpy(counts, ended, offsetof(struct counts, forced_major_collections));
    counts_add_domain(counts, ocaml.version, state);
    return true;
}

/* Under OCAMLRUNPARAM=c, or after caml_shutdown, the runtime has freed its state by now. */
static bool has_state(const char *state)
{
    return state && memory_is_readable((uintptr_t)state) &&
           memory_is_readable((uintptr_t)state + STATE4_HEAP_CHUNKS) && runtime_is_sound();
}

void ocaml_gather_figures(struct figures *figures)
{
    const uint64_t *state = (const void *)runtime_state();
    struct counts counts;
    if (!has_state(runtime_state()) ||
        !(ocaml.version->has_domains ? count_ocaml5 : count_ocaml4)(state, &counts))
        return;
    counts_add_minor_heap(&counts, ocaml.version, state,
                          load_word(state, ocaml.version->state.young_ptr));
    struct count_caveats caveats = {
        .of_sums = runtime_has_one_domain() ? NULL : "domains that still ran are left out"};
    ocaml_add_counters(figures, ocaml.version, &counts, caveats);
    ocaml_add_settings(figures, ocaml.version, state,
                       &(struct ocaml_variables){NULL, find_variable, read_variable});
}
