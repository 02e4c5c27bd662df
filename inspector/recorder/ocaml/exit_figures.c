/* Reads the counters and settings of the OCaml runtime when the program exits. */
#include "core_reader/ocaml/figures.h"
#include "inspector/recorder/base/memory.h"
#include "inspector/recorder/ocaml/install.h"
#include "inspector/recorder/tracking/ocaml/runtime.h"

#include <unistd.h>

static bool find_variable(void *program, const char *symbol, uint64_t *at)
{
    (void)program;
    *at = (uintptr_t)host_symbol(symbol);
    return *at != 0;
}

static bool read_variable(void *program, uint64_t at, uint64_t *word)
{
    (void)program;
    if (!memory_is_readable(at))
        return false;
    *word = host_read_word((const void *)at, 0);
    return true;
}

static bool count_ocaml4(const uint64_t *state, struct counts *counts)
{
    const uint64_t *allocated_words = host_symbol("caml_allocated_words");
    if (allocated_words)
        *counts = counts_of_ocaml4(ocaml.version, state, *allocated_words);
    return allocated_words;
}

/* OCaml 5's struct gc_stats: an alloc_stats, whose size varies by version, then a heap_stats. */
struct gc_stats {
    uint64_t words[32];
};

static struct heap_stats *heap_part(struct gc_stats *stats)
{
    return (struct heap_stats *)&stats->words[ocaml.version->forced_in_stats / WORD + 1];
}

/* Adds up this domain's heap and the statistics of the domains that have ended. */
static bool sum_with_ended_domains(const uint64_t *state, struct gc_stats *stats)
{
    void (*add_allocations)(void *sum) = host_symbol("caml_accum_orphan_alloc_stats");
    void (*add_heap)(struct heap_stats * sum) = host_symbol("caml_accum_orphan_heap_stats");
    if (!add_allocations || !add_heap)
        return false;
    const char *shared_heap = host_read_pointer(state, ocaml.version->state.shared_heap);
    memcpy(heap_part(stats), shared_heap + SHARED_HEAP_STATS, sizeof(struct heap_stats));
    add_allocations(stats);
    add_heap(heap_part(stats));
    return true;
}

/* Like Gc.quick_stat, this has each other domain's figures as of its last minor collection. */
static bool sum_all_domains(struct gc_stats *stats)
{
    void (*compute)(struct gc_stats * stats) = host_symbol("caml_compute_gc_stats");
    if (compute && runtime_state())
        compute(stats);
    return compute && runtime_state();
}

static bool count_ocaml5(const uint64_t *state, struct counts *counts)
{
    struct gc_stats stats = {0};
    uint64_t domains = runtime_domain_count();
    if (!(domains > 1 ? sum_all_domains(&stats) : sum_with_ended_domains(state, &stats)))
        return false;
    const struct heap_stats *heap = heap_part(&stats);
    struct gc_counts collections = runtime_counts();
    *counts = (struct counts){
        .forced_major_collections = host_read_word(&stats, ocaml.version->forced_in_stats),
        .minor_collections = collections.minor,
        .major_collections = collections.major,
        .compactions = collections.compactions,
        .heap_words = heap->pool_words + heap->large_words,
        .top_heap_words = heap->pool_max_words + heap->large_max_words,
    };
    memcpy(counts, &stats, offsetof(struct counts, forced_major_collections));
    if (domains > 1) /* all minor heaps are taken to be as large as this one */
        counts->minor_heap_words =
            (domains - 1) * host_read_word(state, ocaml.version->state.minor_heap_words);
    else
        counts_add_domain(counts, ocaml.version, state);
    return true;
}

/* Since 5.4, caml_shutdown frees the table of each domain's statistics and the domain's share of
 * the heap, but can leave the state. Where the table cannot be found, it counts as freed. */
static bool has_freed_statistics(void)
{
    static const char function[] = "caml_free_gc_stats";
    const void *table = runtime_variable_of(function, FIRST_LOADED_VARIABLE);
    return host_symbol(function) && !(table && host_read_word(table, 0));
}

/* Under OCAMLRUNPARAM=c, or after caml_shutdown, the runtime has freed its state by now. */
static bool has_state(const char *state)
{
    return state && memory_is_readable((uintptr_t)state) &&
           memory_is_readable((uintptr_t)state + STATE4_HEAP_CHUNKS) &&
           runtime_layout_matches(state) && !has_freed_statistics();
}

void ocaml_gather_figures(struct figures *figures)
{
    /* A thread that C created has no domain, and may still call exit. */
    const uint64_t *state = (const void *)(runtime_state() ?: runtime_main_state());
    struct counts counts;
    if (!has_state((const char *)state) ||
        !(ocaml.version->has_domains ? count_ocaml5 : count_ocaml4)(state, &counts))
        return;
    counts_add_minor_heap(&counts, ocaml.version, state,
                          host_read_word(state, ocaml.version->state.young_ptr));
    struct ocaml_variables variables = {NULL, find_variable, read_variable,
                                        (uint64_t)getpagesize()};
    const void *all_domains = runtime_variable_of(ALL_DOMAINS_FUNCTION, LOWEST_VARIABLE);
    const char *of_ended =
        counts_add_ended_domains(&counts, ocaml.version, (uintptr_t)all_domains, &variables);
    struct count_caveats caveats = {
        .of_sums = runtime_has_one_domain() ? of_ended : "other domains were still running"};
    ocaml_add_counters(figures, ocaml.version, &counts, caveats);
    ocaml_add_settings(figures, ocaml.version, state, &variables);
}
