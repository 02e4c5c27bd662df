#include "inspector/recorder/tracking/ocaml/runtime.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

struct local_runtime ocaml;

/* The addresses of variables. */
static struct {
    const void *state, *phase, *free_words, *external_resources, *script;
} ocaml4;

static struct {
    ptrdiff_t state_offset; /* from the thread pointer */
    const void *minor_count, *major_count, *compaction_count, *domain_count;
    const void *parameters; /* caml_params, which has the bytecode file's name */
    const char *main_state;
} ocaml5;

/* Each domain's share of the major heap, with the minor collection at which it was current. */
static struct {
    int64_t words;
    uint64_t minor_count;
} shares[MAX_DOMAINS];
static int share_count;

static char first_directory[PATH_MAX];

static bool defines(void *program, const char *symbol)
{
    (void)program;
    return host_symbol(symbol);
}

void *runtime_symbol(const char *symbol, bool *found_all)
{
    void *found = host_symbol(symbol);
    *found_all &= found != NULL;
    return found;
}

#define FIND(variable, symbol) ((variable) = host_symbol(symbol))

static bool find_ocaml4(void)
{
    FIND(ocaml4.script, "caml_exe_name");
    return FIND(ocaml4.state, "Caml_state") && FIND(ocaml4.phase, "caml_gc_phase") &&
           FIND(ocaml4.free_words, "caml_fl_cur_wsz") &&
           FIND(ocaml4.external_resources, "caml_extra_heap_resources");
}

const void *runtime_variable_of(const char *function, enum variable_choice which)
{
    uint64_t opening[PROLOGUE_SIZE / WORD];
    const void *code = host_symbol(function);
    if (!code)
        return NULL;
    for (size_t i = 0; i < PROLOGUE_SIZE / WORD; i++)
        opening[i] = host_read_word(code, i * WORD);
    return (const void *)arch_find_variable(HOST_ARCH, (const uint8_t *)opening, (uintptr_t)code,
                                            which);
}

static bool find_ocaml5(void)
{
    ocaml5.state_offset = (char *)host_symbol("caml_state") - host_thread_pointer();
    ocaml5.minor_count = ocaml.version->has_static_minor_count
                             ? runtime_variable_of(MINOR_COUNT_FUNCTION, FIRST_LOADED_VARIABLE)
                             : host_symbol("caml_minor_collections_count");
    return ocaml5.minor_count && FIND(ocaml5.major_count, "caml_major_cycles_completed") &&
           (FIND(ocaml5.compaction_count, "caml_compactions_count") || !ocaml.version->compacts) &&
           FIND(ocaml5.domain_count, "caml_num_domains_running") &&
           FIND(ocaml5.parameters, "caml_params");
}

void runtime_refuse_version(const char *name)
{
    char reason[128];
    (void)snprintf(reason, sizeof reason,
                   "it runs OCaml %s, and gcwhy knows " OCAML_SUPPORTED_VERSIONS, name);
    host_refuse(reason);
}

bool runtime_find(void)
{
    const char *unsupported;
    ocaml.version = ocaml_detect(defines, NULL, &unsupported);
    if (unsupported)
        runtime_refuse_version(unsupported);
    if (!ocaml.version)
        return false;
    ocaml.is_native = defines(NULL, "caml_frametable");
    ocaml.has_dynlink = defines(NULL, "camlDynlink");
    if (!ocaml.is_native && !getcwd(first_directory, sizeof first_directory))
        first_directory[0] = '\0';
    return ocaml.version->has_domains ? find_ocaml5() : find_ocaml4();
}

const char *runtime_state(void)
{
    if (!ocaml.version->has_domains)
        return host_read_pointer(ocaml4.state, 0);
    return host_read_pointer(host_thread_pointer() + ocaml5.state_offset, 0);
}

const char *runtime_main_state(void)
{
    return ocaml5.main_state;
}

bool runtime_layout_matches(const char *state)
{
    const struct state_layout *layout = &ocaml.version->state;
    return minor_heap_is_valid(host_read_word(state, layout->young_start),
                               host_read_word(state, layout->young_end),
                               host_read_word(state, layout->minor_heap_words));
}

bool runtime_has_counts(void)
{
    return ocaml.version->has_domains || runtime_state();
}

struct gc_counts runtime_counts(void)
{
    if (ocaml.version->has_domains)
        return (struct gc_counts){
            host_read_word(ocaml5.minor_count, 0), host_read_word(ocaml5.major_count, 0),
            ocaml5.compaction_count ? host_read_word(ocaml5.compaction_count, 0) : 0};
    const char *state = runtime_state();
    return (struct gc_counts){host_read_word(state, STATE4_MINOR_COLLECTIONS),
                              host_read_word(state, STATE4_MAJOR_COLLECTIONS),
                              host_read_word(state, STATE4_COMPACTIONS)};
}

uint64_t runtime_domain_count(void)
{
    return ocaml.version->has_domains ? host_read_word(ocaml5.domain_count, 0) : 1;
}

bool runtime_has_one_domain(void)
{
    return runtime_domain_count() <= 1;
}

int runtime_domain(void)
{
    if (!ocaml.version->has_domains)
        return -1;
    int number = (int)host_read_word(runtime_state(), ocaml.version->state.unique_id);
    if (number == 0)
        ocaml5.main_state = runtime_state();
    return number;
}

uint64_t runtime_young_bytes(void)
{
    const char *state = runtime_state();
    return host_read_word(state, ocaml.version->state.young_end) -
           host_read_word(state, ocaml.version->state.young_ptr);
}

/* Every running domain takes part in every minor collection. So an older share belongs to a domain
 * that has ended, whose blocks the other domains have adopted. */
static int64_t major_words_of_all_domains(const char *state)
{
    const char *stats =
        host_read_pointer(state, ocaml.version->state.shared_heap) + SHARED_HEAP_STATS;
    int64_t words = (int64_t)(host_read_word(stats, offsetof(struct heap_stats, pool_live_words)) +
                              host_read_word(stats, offsetof(struct heap_stats, large_words)));
    int id = (int)(host_read_word(state, ocaml.version->state.id) % MAX_DOMAINS);
    uint64_t minor_count = runtime_counts().minor;
    __atomic_store_n(&shares[id].words, words, __ATOMIC_RELAXED);
    __atomic_store_n(&shares[id].minor_count, minor_count, __ATOMIC_RELAXED);
    if (runtime_has_one_domain())
        return words;
    if (id >= __atomic_load_n(&share_count, __ATOMIC_RELAXED))
        __atomic_store_n(&share_count, id + 1, __ATOMIC_RELAXED);
    for (int other = __atomic_load_n(&share_count, __ATOMIC_RELAXED) - 1; other >= 0; other--) {
        if (other != id &&
            __atomic_load_n(&shares[other].minor_count, __ATOMIC_RELAXED) + 1 >= minor_count)
            words += __atomic_load_n(&shares[other].words, __ATOMIC_RELAXED);
    }
    return words;
}

int64_t runtime_heap_size(void)
{
    const char *state = runtime_state();
    int64_t words = ocaml.version->has_domains
                        ? major_words_of_all_domains(state)
                        : (int64_t)(host_read_word(state, STATE4_HEAP_WORDS) -
                                    host_read_word(ocaml4.free_words, 0));
    return words * WORD + (int64_t)runtime_young_bytes();
}

static bool table_overflowed(const char *state, size_t which)
{
    const char *table =
        ocaml.version->has_domains
            ? host_read_pointer(state, ocaml.version->state.minor_tables) + which * TABLE_SIZE
            : host_read_pointer(state, STATE4_MINOR_TABLES + which * WORD);
    return host_read_word(table, TABLE_LIMIT) != host_read_word(table, TABLE_THRESHOLD);
}

bool runtime_young_is_at_trigger(void)
{
    const struct state_layout *layout = &ocaml.version->state;
    const char *state = runtime_state();
    uint64_t room =
        (host_read_word(state, layout->young_ptr) - host_read_word(state, layout->young_start)) /
        WORD;
    uint64_t half = host_read_word(state, layout->minor_heap_words) / 2;
    return room <= MAX_YOUNG_WORDS || room - half <= MAX_YOUNG_WORDS;
}

void runtime_minor_evidence(struct gc_evidence *evidence)
{
    const struct state_layout *layout = &ocaml.version->state;
    const char *state = runtime_state();
    evidence->free_young_words =
        (host_read_word(state, layout->young_ptr) - host_read_word(state, layout->young_start)) /
        WORD;
    evidence->references_overflowed =
        table_overflowed(state, REF_TABLE) || table_overflowed(state, EPHEMERON_TABLE);
    evidence->custom_blocks_overflowed = table_overflowed(state, CUSTOM_TABLE);
    evidence->minor_external_resources =
        as_double(host_read_word(state, layout->minor_external_resources));
    evidence->starts_major_cycle =
        !ocaml.version->has_domains && (int)host_read_word(ocaml4.phase, 0) == PHASE4_IDLE;
}

void runtime_major_evidence(struct gc_evidence *evidence)
{
    double used =
        ocaml.version->has_domains
            ? as_double(host_read_word(runtime_state(), ocaml.version->state.external_resources))
            : as_double(host_read_word(ocaml4.external_resources, 0));
    evidence->external_resources_ran_out = used >= ocaml.version->external_slice_threshold;
}

void runtime_add_script(void)
{
    /* When recording starts late, the name may already refer to a different file. */
    if (ocaml.is_native || host_is_late)
        return;
    const void *name = ocaml.version->has_domains
                           ? host_read_pointer(ocaml5.parameters, 0) + ocaml.version->parameters
                           : ocaml4.script;
    if (name && host_read_pointer(name, 0))
        ring_add_script(first_directory, host_read_pointer(name, 0));
}
