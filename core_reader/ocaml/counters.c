/* The counters of Gc.quick_stat, summed over the domains, running or ended. */
#include "core_reader/ocaml/parts.h"

#include "core_reader/ocaml/instructions.h"
#include "core_reader/ocaml/regions.h"

struct counts {
    uint64_t minor_words, promoted_words, major_words, forced_major_collections;
    uint64_t minor_collections, major_collections, compactions;
    uint64_t heap_words, top_heap_words;
};

enum { WORD_COUNTS_SIZE = 3 * WORD }; /* alloc_stats begins as struct counts does */

static uint64_t words_in_double(uint64_t bits)
{
    double words = as_double(bits);
    return words >= 0 && words < 0x1p63 ? (uint64_t)words : 0;
}

static struct error *count_ocaml4(const struct ocaml *ocaml, const struct domain *domain,
                                  struct counts *counts)
{
    const struct state_layout *layout = &ocaml->version->state;
    uint64_t allocated_words;
    TRY(ocaml_global(ocaml->target, "caml_allocated_words", &allocated_words));
    *counts = (struct counts){
        .minor_words = words_in_double(state_word(domain, layout->minor_words)),
        .promoted_words = words_in_double(state_word(domain, layout->promoted_words)),
        .major_words = words_in_double(state_word(domain, layout->major_words)) + allocated_words,
        .forced_major_collections = state_word(domain, layout->forced_major_collections),
        .minor_collections = state_word(domain, STATE4_MINOR_COLLECTIONS),
        .major_collections = state_word(domain, STATE4_MAJOR_COLLECTIONS),
        .compactions = state_word(domain, STATE4_COMPACTIONS),
        .heap_words = state_word(domain, STATE4_HEAP_WORDS),
        .top_heap_words = state_word(domain, STATE4_TOP_HEAP_WORDS),
    };
    return NULL;
}

static void add_domain5(const struct ocaml *ocaml, const struct domain *domain,
                        struct counts *counts)
{
    const struct state_layout *layout = &ocaml->version->state;
    counts->minor_words += state_word(domain, layout->minor_words);
    counts->promoted_words += state_word(domain, layout->promoted_words);
    counts->major_words +=
        state_word(domain, layout->major_words) + STATE_FIELD(domain, allocated_words);
    counts->forced_major_collections += state_word(domain, layout->forced_major_collections);
}

static struct error *count_collections5(const struct ocaml *ocaml, struct counts *counts)
{
    struct target *target = ocaml->target;
    address minor_count = 0;
    TRY(ocaml->version->hides_minor_count
            ? ocaml_variable_of(target, MINOR_COUNT_USER, X86_FIRST_VARIABLE, &minor_count)
            : ocaml_symbol(target, "caml_minor_collections_count", &minor_count));
    TRY(target_read_word(target, minor_count, &counts->minor_collections));
    TRY(ocaml_global(target, "caml_major_cycles_completed", &counts->major_collections));
    return ocaml->version->compacts
               ? ocaml_global(target, "caml_compactions_count", &counts->compactions)
               : NULL;
}

static struct error *count_ocaml5(const struct world *world, struct counts *counts)
{
    struct target *target = world->ocaml->target;
    address of_ended_domains;
    TRY(ocaml_locked_static(target, "caml_accum_orphan_alloc_stats", &of_ended_domains));
    TRY(target_read(target, of_ended_domains, counts, WORD_COUNTS_SIZE));
    TRY(target_read_word(target, of_ended_domains + world->ocaml->version->forced_in_stats,
                         &counts->forced_major_collections));
    if (counts->promoted_words > counts->major_words + counts->minor_words ||
        counts->minor_words > INT64_MAX)
        return error_new("the counters of domains that have ended are not where gcwhy expects.");
    for (size_t i = 0; i < world->domains->len; i++)
        add_domain5(world->ocaml, world->domains->pdata[i], counts);
    struct heap_stats stats;
    TRY(shared_heap_stats(world, &stats));
    if (stats.pool_live_words > stats.pool_words)
        return error_new("the runtime's counters are damaged: its pools are smaller than their "
                         "contents.");
    counts->heap_words = stats.pool_words + stats.large_words;
    counts->top_heap_words = stats.pool_max_words + stats.large_max_words;
    return count_collections5(world->ocaml, counts);
}

static void add(struct snapshot *snapshot, const char *name, uint64_t value, const char *caveat)
{
    struct counter counter = {.name = name,
                              .value = (int64_t)value,
                              .unit = g_str_has_suffix(name, "_words") ? "words" : NULL,
                              .caveat = caveat};
    g_array_append_val(snapshot->counters, counter);
}

struct error *read_counters(const struct world *world, struct snapshot *snapshot)
{
    const struct ocaml_version *version = world->ocaml->version;
    struct counts counts = {0};
    TRY(version->has_domains ? count_ocaml5(world, &counts)
                             : count_ocaml4(world->ocaml, world->domains->pdata[0], &counts));

    const char *sum_doubt = world->lacks_domains ? "a domain was starting or ending" : NULL;
    const char *promotion_doubt =
        world->phase == IN_MINOR ? "a minor collection was in progress" : sum_doubt;
    const char *young_doubt = promotion_doubt;
    uint64_t heap_words = counts.heap_words;
    for (size_t i = 0; i < world->domains->len; i++) {
        const struct domain *domain = world->domains->pdata[i];
        counts.minor_words +=
            (state_word(domain, version->state.young_end) - domain->young_ptr) / WORD;
        heap_words += state_word(domain, version->state.minor_heap_words);
        young_doubt = young_doubt ? young_doubt : domain->young_doubt;
    }
    snapshot->heap_size = (int64_t)(heap_words * WORD);

    add(snapshot, "minor_collections", counts.minor_collections, NULL);
    add(snapshot, "major_collections", counts.major_collections, NULL);
    add(snapshot, "forced_major_collections", counts.forced_major_collections, sum_doubt);
    add(snapshot, "compactions", counts.compactions, NULL);
    add(snapshot, "minor_words", counts.minor_words, young_doubt);
    add(snapshot, "promoted_words", counts.promoted_words, promotion_doubt);
    add(snapshot, "major_words", counts.major_words, promotion_doubt);
    add(snapshot, "heap_words", counts.heap_words, sum_doubt);
    add(snapshot, "top_heap_words", counts.top_heap_words, sum_doubt);
    if (!version->has_domains)
        add(snapshot, "heap_chunks", state_word(world->domains->pdata[0], STATE4_HEAP_CHUNKS),
            NULL);
    /* OCaml 5 has too many pools to visit for this. */
    if (version->has_domains || world->phase || !target_info(world->ocaml->target)->is_core)
        return NULL;
    return error_context(chunks_check_size(world), "the heap's size cannot be confirmed");
}

struct error *read_collection_counts(const struct ocaml *ocaml, const struct domain *domain,
                                     struct meter *meter)
{
    struct counts counts = {0};
    if (ocaml->version->has_domains)
        TRY(count_collections5(ocaml, &counts));
    else if (domain)
        TRY(count_ocaml4(ocaml, domain, &counts));
    meter->minor = (int64_t)counts.minor_collections;
    meter->major = (int64_t)counts.major_collections;
    meter->compactions = (int64_t)counts.compactions;
    meter->collections = (int64_t)(counts.minor_collections + counts.major_collections);
    return NULL;
}

/* As Gc.allocated_bytes. */
struct error *read_allocation_counts(const struct ocaml *ocaml, const struct domain *domain,
                                     struct meter *meter)
{
    struct counts counts = {0};
    if (ocaml->version->has_domains) {
        struct heap_stats stats;
        TRY(target_read(ocaml->target, STATE_FIELD(domain, shared_heap) + SHARED_HEAP_STATS, &stats,
                        sizeof stats));
        counts.heap_words = stats.pool_words + stats.large_words;
        add_domain5(ocaml, domain, &counts);
    } else {
        TRY(count_ocaml4(ocaml, domain, &counts));
    }
    uint64_t young_bytes = state_word(domain, ocaml->version->state.young_end) - domain->young_ptr;
    uint64_t words = counts.minor_words + counts.major_words - counts.promoted_words;
    meter->allocated_bytes = (int64_t)(words * WORD + young_bytes);
    meter->heap_size = (int64_t)(counts.heap_words * WORD);
    meter->domain = ocaml->version->has_domains ? domain->at : 0;
    return NULL;
}
