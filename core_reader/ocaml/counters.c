/* Reads OCaml's GC settings, and its counters summed over running and ended domains. */
#include "core_reader/ocaml/figures.h"
#include "core_reader/ocaml/regions.h"
#include "core_reader/ocaml/snapshot.h"
#include "core_reader/ocaml/variables.h"

static struct error *count_ocaml4(const struct ocaml *ocaml, const struct domain *domain,
                                  struct counts *counts)
{
    uint64_t allocated_words;
    TRY(ocaml_global(ocaml->target, "caml_allocated_words", &allocated_words));
    *counts = counts_of_ocaml4(ocaml->version, domain->state, allocated_words);
    return NULL;
}

static struct error *count_collections5(const struct ocaml *ocaml, struct counts *counts)
{
    struct target *target = ocaml->target;
    address minor_count = 0;
    TRY(ocaml->version->has_static_minor_count
            ? ocaml_find_static(ocaml, MINOR_CYCLES_STARTED, &minor_count)
            : ocaml_symbol(target, "caml_minor_collections_count", &minor_count));
    TRY(target_read_word(target, minor_count, &counts->minor_collections));
    TRY(ocaml_global(target, "caml_major_cycles_completed", &counts->major_collections));
    return ocaml->version->compacts
               ? ocaml_global(target, "caml_compactions_count", &counts->compactions)
               : NULL;
}

static struct error *count_ocaml5(const struct mutators *mutators, struct counts *counts)
{
    struct target *target = mutators->ocaml->target;
    address orphaned;
    TRY(ocaml_find_static(mutators->ocaml, ORPHANED_ALLOC_STATS, &orphaned));
    TRY(target_read(target, orphaned, counts, offsetof(struct counts, forced_major_collections)));
    TRY(target_read_word(target, orphaned + mutators->ocaml->version->forced_in_stats,
                         &counts->forced_major_collections));
    for (size_t i = 0; i < mutators->domains->len; i++)
        counts_add_domain(counts, mutators->ocaml->version, domain_at(mutators, i)->state);
    struct heap_stats stats;
    TRY(shared_heap_stats(mutators, &stats));
    if (stats.pool_live_words > stats.pool_words)
        return error_new("the runtime's counters are damaged: its pools are smaller than their "
                         "contents.");
    counts->heap_words = stats.pool_words + stats.large_words;
    counts->top_heap_words = stats.pool_max_words + stats.large_max_words;
    return count_collections5(mutators->ocaml, counts);
}

static bool find_variable(void *target, const char *name, uint64_t *at)
{
    return succeeded(ocaml_symbol(target, name, at));
}

static bool read_variable(void *target, uint64_t at, uint64_t *word)
{
    return succeeded(target_read_word(target, at, word));
}

static struct ocaml_variables variables_of(struct target *target)
{
    return (struct ocaml_variables){target, find_variable, read_variable, target_page_size(target)};
}

static const char *count_ended_domains(const struct ocaml *ocaml, struct counts *counts)
{
    address all_domains = 0;
    if (ocaml->version->leaves_ended_counters &&
        !succeeded(ocaml_find_static(ocaml, ALL_DOMAINS, &all_domains)))
        all_domains = 0;
    struct ocaml_variables variables = variables_of(ocaml->target);
    return counts_add_ended_domains(counts, ocaml->version, all_domains, &variables);
}

struct error *read_counters(const struct mutators *mutators, struct snapshot *snapshot)
{
    const struct ocaml_version *version = mutators->ocaml->version;
    struct counts counts = {0};
    TRY(version->has_domains ? count_ocaml5(mutators, &counts)
                             : count_ocaml4(mutators->ocaml, domain_at(mutators, 0), &counts));

    const char *of_ended = count_ended_domains(mutators->ocaml, &counts);
    struct count_caveats caveats = {
        .of_sums = mutators->lacks_domains ? "a domain was starting or ending" : of_ended,
        .of_promotions = mutators->phase == IN_MINOR ? "a minor collection was in progress" : NULL};
    for (size_t i = 0; i < mutators->domains->len; i++) {
        const struct domain *domain = domain_at(mutators, i);
        counts_add_minor_heap(&counts, version, domain->state, domain->young_ptr);
        caveats.of_minor_words = caveats.of_minor_words ?: domain->young_ptr_caveat;
    }
    struct figures figures = {0};
    ocaml_add_counters(&figures, version, &counts, caveats);
    snapshot_add_figures(snapshot, &figures);
    /* Only OCaml 4's size is checked: OCaml 5 has too many pools to visit here. */
    if (version->has_domains || mutators->phase || !target_info(mutators->ocaml->target)->is_core)
        return NULL;
    return error_context(chunks_check_size(mutators), "the heap's size cannot be confirmed");
}

struct error *read_settings(const struct mutators *mutators, struct snapshot *snapshot)
{
    struct ocaml_variables variables = variables_of(mutators->ocaml->target);
    struct figures figures = {0};
    bool is_whole = ocaml_add_settings(&figures, mutators->ocaml->version,
                                       domain_at(mutators, 0)->state, &variables);
    snapshot_add_figures(snapshot, &figures);
    return is_whole ? NULL : error_new("the variables of some settings cannot be read.");
}

struct error *read_collection_counts(const struct ocaml *ocaml, const struct domain *domain,
                                     struct gc_totals *totals)
{
    struct counts counts = {0};
    if (ocaml->version->has_domains)
        TRY(count_collections5(ocaml, &counts));
    else if (domain)
        TRY(count_ocaml4(ocaml, domain, &counts));
    totals->minor = (int64_t)counts.minor_collections;
    totals->major = (int64_t)counts.major_collections;
    totals->compactions = (int64_t)counts.compactions;
    totals->collections = (int64_t)(counts.minor_collections + counts.major_collections);
    return NULL;
}

struct error *read_allocation_counts(const struct ocaml *ocaml, const struct domain *domain,
                                     struct gc_totals *totals)
{
    struct counts counts = {0};
    if (ocaml->version->has_domains) {
        struct heap_stats stats;
        TRY(target_read(ocaml->target, STATE_FIELD(domain, shared_heap) + SHARED_HEAP_STATS, &stats,
                        sizeof stats));
        counts.heap_words = stats.pool_words + stats.large_words;
        counts_add_domain(&counts, ocaml->version, domain->state);
    } else {
        TRY(count_ocaml4(ocaml, domain, &counts));
    }
    uint64_t young_bytes = STATE_FIELD(domain, young_end) - domain->young_ptr;
    uint64_t words = counts.minor_words + counts.major_words - counts.promoted_words;
    totals->allocated_bytes = (int64_t)(words * WORD + young_bytes);
    totals->heap_size = (int64_t)(counts.heap_words * WORD);
    totals->domain = ocaml->version->has_domains ? domain->at : 0;
    return NULL;
}
