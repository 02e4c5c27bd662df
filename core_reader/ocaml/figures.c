#include "core_reader/ocaml/figures.h"

enum { OCAML4_PAGE_SIZE = 4096, MIN_MINOR_HEAP_WORDS = 4096, OF_VERSION = 0 };

static uint64_t words_in_double(uint64_t bits)
{
    double words = as_double(bits);
    return words >= 0 && words < 0x1p63 ? (uint64_t)words : 0;
}

struct counts counts_of_ocaml4(const struct ocaml_version *version, const uint64_t *state,
                               uint64_t allocated_words)
{
    const struct state_layout *layout = &version->state;
    return (struct counts){
        .minor_words = words_in_double(state[layout->minor_words / WORD]),
        .promoted_words = words_in_double(state[layout->promoted_words / WORD]),
        .major_words = words_in_double(state[layout->major_words / WORD]) + allocated_words,
        .forced_major_collections = state[layout->forced_major_collections / WORD],
        .minor_collections = state[STATE4_MINOR_COLLECTIONS / WORD],
        .major_collections = state[STATE4_MAJOR_COLLECTIONS / WORD],
        .compactions = state[STATE4_COMPACTIONS / WORD],
        .heap_words = state[STATE4_HEAP_WORDS / WORD],
        .top_heap_words = state[STATE4_TOP_HEAP_WORDS / WORD],
        .heap_chunks = state[STATE4_HEAP_CHUNKS / WORD],
    };
}

void counts_add_domain(struct counts *counts, const struct ocaml_version *version,
                       const uint64_t *state)
{
    const struct state_layout *layout = &version->state;
    counts->minor_words += state[layout->minor_words / WORD];
    counts->promoted_words += state[layout->promoted_words / WORD];
    counts->major_words +=
        state[layout->major_words / WORD] + state[layout->allocated_words / WORD];
    counts->forced_major_collections += state[layout->forced_major_collections / WORD];
}

void counts_add_minor_heap(struct counts *counts, const struct ocaml_version *version,
                           const uint64_t *state, uint64_t young_ptr)
{
    counts->minor_words += (state[version->state.young_end / WORD] - young_ptr) / WORD;
    counts->minor_heap_words += state[version->state.minor_heap_words / WORD];
}

static void add(struct figures *figures, const char *name, uint64_t value, const char *unit,
                const char *caveat)
{
    figures_add_counter(figures, (struct counter){name, (int64_t)value, unit, caveat});
}

void ocaml_add_counters(struct figures *figures, const struct ocaml_version *version,
                        const struct counts *counts, struct count_caveats caveats)
{
    const char *of_promotions = caveats.of_promotions ?: caveats.of_sums;
    const char *of_minor_words = of_promotions ?: caveats.of_minor_words;
    figures->heap_size = (int64_t)((counts->heap_words + counts->minor_heap_words) * WORD);
    add(figures, "minor_collections", counts->minor_collections, NULL, NULL);
    add(figures, "major_collections", counts->major_collections, NULL, NULL);
    add(figures, "forced_major_collections", counts->forced_major_collections, NULL,
        caveats.of_sums);
    add(figures, "compactions", counts->compactions, NULL, NULL);
    add(figures, "minor_words", counts->minor_words, "words", of_minor_words);
    add(figures, "promoted_words", counts->promoted_words, "words", of_promotions);
    add(figures, "major_words", counts->major_words, "words", of_promotions);
    add(figures, "heap_words", counts->heap_words, "words", caveats.of_sums);
    add(figures, "top_heap_words", counts->top_heap_words, "words", caveats.of_sums);
    if (!version->has_domains)
        add(figures, "heap_chunks", counts->heap_chunks, NULL, NULL);
}

#define LETTER(letter) "OCAMLRUNPARAM=" letter " or Gc.set"

/* The runtime also keeps each setting's initial value, which shows whether Gc.set changed it. */
struct setting_source {
    const char *name;
    const char *set_by;
    const char *unit;
    uint64_t default_value;
    const char *variable; /* NULL for the minor heap's size, which is each domain's */
    const char *initial4;
    unsigned initial5; /* an offset in caml_params, from exe_name */
    bool is_int;
};

static const struct setting_source ocaml4_settings[] = {
    {"minor_heap_size", LETTER("s"), "words", 262144, NULL, "caml_init_minor_heap_wsz"},
    {"space_overhead", LETTER("o"), "%", 120, "caml_percent_free", "caml_init_percent_free"},
    {"max_overhead", LETTER("O"), "%", 500, "caml_percent_max", "caml_init_max_percent_free"},
    {"major_heap_increment", LETTER("i"), NULL, 15, "caml_major_heap_increment",
     "caml_init_heap_chunk_sz"},
    {"allocation_policy", LETTER("a"), NULL, 2, "caml_allocation_policy", "caml_init_policy"},
    {"window_size", LETTER("w"), NULL, 1, "caml_major_window", "caml_init_major_window",
     .is_int = true},
    {"custom_major_ratio", LETTER("M"), "%", 44, "caml_custom_major_ratio",
     "caml_init_custom_major_ratio"},
    {"custom_minor_ratio", LETTER("m"), "%", 100, "caml_custom_minor_ratio",
     "caml_init_custom_minor_ratio"},
    {"custom_minor_max_size", LETTER("n"), "bytes", OF_VERSION, "caml_custom_minor_max_bsz",
     "caml_init_custom_minor_max_bsz"},
    {"stack_limit", LETTER("l"), "words", 1 << 20, "caml_max_stack_size",
     "caml_init_max_stack_wsz"},
    {NULL},
};

static const struct setting_source ocaml5_settings[] = {
    {"minor_heap_size", LETTER("s"), "words", 262144, NULL, .initial5 = 88},
    {"space_overhead", LETTER("o"), "%", 120, "caml_percent_free", .initial5 = 80},
    {"custom_major_ratio", LETTER("M"), "%", 44, "caml_custom_major_ratio", .initial5 = 96},
    {"custom_minor_ratio", LETTER("m"), "%", 100, "caml_custom_minor_ratio", .initial5 = 104},
    {"custom_minor_max_size", LETTER("n"), "bytes", OF_VERSION, "caml_custom_minor_max_bsz",
     .initial5 = 112},
    {"stack_limit", LETTER("l"), "words", 1 << 27, "caml_max_stack_wsize", .initial5 = 120},
    {NULL},
};

static bool read_variable(const struct ocaml_variables *variables, const char *symbol,
                          uint64_t *word)
{
    uint64_t at = 0;
    return variables->find(variables->program, symbol, &at) &&
           variables->read(variables->program, at, word);
}

/* The size of dom_internal depends on the C library. Its last two words are the bounds of its part
 * of the memory for minor heaps, which is split equally. */
static bool measure_all_domains(const struct ocaml_variables *variables, uint64_t first,
                                uint64_t *size, uint64_t *count)
{
    enum { MAX_SIZE = 1024 };
    uint64_t start = 0;
    uint64_t end = 0;
    uint64_t word = 0;
    if (!read_variable(variables, "caml_minor_heaps_start", &start) ||
        !read_variable(variables, "caml_minor_heaps_end", &end))
        return false;
    for (*size = WORD; *size < MAX_SIZE; *size += WORD) {
        uint64_t previous = word;
        if (!variables->read(variables->program, first + *size - WORD, &word))
            return false;
        if (previous == start && word > start && word <= end) {
            *count = (end - start) / (word - start);
            return true;
        }
    }
    return false;
}

static bool add_if_ended(struct counts *counts, const struct state_layout *layout, uint64_t state,
                         const struct ocaml_variables *variables)
{
    const struct {
        unsigned offset;
        uint64_t *sum;
    } counters[] = {{layout->minor_words, &counts->minor_words},
                    {layout->promoted_words, &counts->promoted_words},
                    {layout->major_words, &counts->major_words},
                    {layout->forced_major_collections, &counts->forced_major_collections}};
    uint64_t heap = 0;
    if (!variables->read(variables->program, state + layout->shared_heap, &heap))
        return false;
    for (size_t i = 0; !heap && i < sizeof counters / sizeof *counters; i++) {
        uint64_t word = 0;
        if (!variables->read(variables->program, state + counters[i].offset, &word))
            return false;
        *counters[i].sum += word;
    }
    return true;
}

const char *counts_add_ended_domains(struct counts *counts, const struct ocaml_version *version,
                                     uint64_t all_domains, const struct ocaml_variables *variables)
{
    enum { MAX_SLOTS = 4096 }; /* Max_domains_max */
    static const char caveat[] = "the counts of domains that have ended cannot be found";
    uint64_t first = 0;
    uint64_t size = 0;
    uint64_t count = 0;
    if (!version->leaves_ended_counters)
        return NULL;
    if (!all_domains || !variables->read(variables->program, all_domains, &first) ||
        !measure_all_domains(variables, first, &size, &count) || count > MAX_SLOTS)
        return caveat;
    for (uint64_t slot = first; slot < first + count * size; slot += size) {
        uint64_t state = 0;
        if (!variables->read(variables->program, slot + version->internal_state, &state) ||
            (state && !add_if_ended(counts, &version->state, state, variables)))
            return caveat;
        if (!state) /* slots are first used in order */
            break;
    }
    return NULL;
}

static bool read_initial(const struct ocaml_version *version,
                         const struct ocaml_variables *variables,
                         const struct setting_source *source, uint64_t *initial)
{
    if (source->initial4)
        return read_variable(variables, source->initial4, initial);
    uint64_t parameters = 0;
    return read_variable(variables, "caml_params", &parameters) &&
           variables->read(variables->program, parameters + version->parameters + source->initial5,
                           initial);
}

static const char *find_origin(const struct ocaml_version *version,
                               const struct ocaml_variables *variables,
                               const struct setting_source *source, uint64_t value)
{
    uint64_t default_value = source->default_value ?: version->default_custom_minor_max_size;
    uint64_t initial = 0;
    if (version->is_untested)
        return NULL;
    if (!read_initial(version, variables, source, &initial))
        return value == default_value ? "default" : NULL;
    uint64_t page_words = (version->has_domains ? variables->page_size : OCAML4_PAGE_SIZE) / WORD;
    bool was_rounded = !source->variable && value > initial &&
                       (value < initial + page_words || value <= MIN_MINOR_HEAP_WORDS);
    if (value != initial && !was_rounded)
        return "program";
    return initial == default_value ? "default" : "environment";
}

bool ocaml_add_settings(struct figures *figures, const struct ocaml_version *version,
                        const uint64_t *state, const struct ocaml_variables *variables)
{
    const struct setting_source *source = version->has_domains ? ocaml5_settings : ocaml4_settings;
    for (; source->name; source++) {
        uint64_t value = state[version->state.minor_heap_words / WORD];
        uint64_t at = 0;
        /* Native code before OCaml 5 has no stack limit of its own. */
        if (source->variable && !variables->find(variables->program, source->variable, &at))
            continue;
        if (source->variable && !variables->read(variables->program, at, &value))
            return false;
        value = source->is_int ? (uint32_t)value : value;
        struct setting setting = {.name = source->name,
                                  .value = (int64_t)value,
                                  .unit = source->unit,
                                  .origin = find_origin(version, variables, source, value),
                                  .set_by = source->set_by};
        figures_add_setting(figures, setting);
    }
    return true;
}
