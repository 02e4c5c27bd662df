/* Reads the counters, summed over the domains that are running or have ended, and the settings. */
#include "core_reader/ocaml/parts.h"

#include "core_reader/ocaml/figures.h"
#include "core_reader/ocaml/instructions.h"
#include "core_reader/ocaml/regions.h"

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
    TRY(ocaml->version->hides_minor_count
            ? ocaml_variable_of(target, MINOR_COUNT_USER, FIRST_LOADED_VARIABLE, &minor_count)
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
    TRY(target_read(target, of_ended_domains, counts,
                    offsetof(struct counts, forced_major_collections)));
    TRY(target_read_word(target, of_ended_domains + world->ocaml->version->forced_in_stats,
                         &counts->forced_major_collections));
    if (counts->promoted_words > counts->major_words + counts->minor_words ||
        counts->minor_words > INT64_MAX)
        return error_new("the counters of domains that have ended are not where gcwhy expects.");
    for (size_t i = 0; i < world->domains->len; i++)
        counts_add_domain(counts, world->ocaml->version,
                          ((struct domain *)world->domains->pdata[i])->state);
    struct heap_stats stats;
    TRY(shared_heap_stats(world, &stats));
    if (stats.pool_live_words > stats.pool_words)
        return error_new("the runtime's counters are damaged: its pools are smaller than their "
                         "contents.");
    counts->heap_words = stats.pool_words + stats.large_words;
    counts->top_heap_words = stats.pool_max_words + stats.large_max_words;
    return count_collections5(world->ocaml, counts);
}

struct error *read_counters(const struct world *world, struct snapshot *snapshot)
{
    const struct ocaml_version *version = world->ocaml->version;
    struct counts counts = {0};
    TRY(version->has_domains ? count_ocaml5(world, &counts)
                             : count_ocaml4(world->ocaml, world->domains->pdata[0], &counts));

    struct count_caveats caveats = {
        .of_sums = world->lacks_domains ? "a domain was starting or ending" : NULL,
        .of_promotions = world->phase == IN_MINOR ? "a minor collection was in progress" : NULL};
    for (size_t i = 0; i < world->domains->len; i++) {
        const struct domain *domain = world->domains->pdata[i];
        counts_add_minor_heap(&counts, version, domain->state, domain->young_ptr);
        caveats.of_minor_words = caveats.of_minor_words ?: domain->young_ptr_caveat;
    }
    struct figures figures = {0};
    ocaml_add_counters(&figures, version, &counts, caveats);
    snapshot_add_figures(snapshot, &figures);
    /* OCaml 5 has too many pools to visit for this. */
    if (version->has_domains || world->phase || !target_info(world->ocaml->target)->is_core)
        return NULL;
    return error_context(chunks_check_size(world), "the heap's size cannot be confirmed");
}

static bool find_variable(void *target, const char *name, uint64_t *at)
{
    struct symbol symbol = {0};
    bool is_found = target_symbol(target, name, &symbol);
    *at = symbol.start;
    return is_found;
}

static bool read_variable(void *target, uint64_t at, uint64_t *word)
{
    return succeeded(target_read_word(target, at, word));
}

struct error *read_settings(const struct world *world, struct snapshot *snapshot)
{
    const struct domain *main_domain = world->domains->pdata[0];
    struct ocaml_variables variables = {world->ocaml->target, find_variable, read_variable};
    struct figures figures = {0};
    bool is_whole =
        ocaml_add_settings(&figures, world->ocaml->version, main_domain->state, &variables);
    snapshot_add_figures(snapshot, &figures);
    return is_whole ? NULL : error_new("the variables of some settings cannot be read.");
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
        counts_add_domain(&counts, ocaml->version, domain->state);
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
