/* The fields of Gc.control. The runtime keeps each one's value at start-up too, which tells who
 * set it. */
#include "core_reader/ocaml/parts.h"

enum { PAGE_WORDS = 512, MIN_MINOR_HEAP_WORDS = 4096, OF_VERSION = 0 };

struct setting_source {
    const char *name;
    char letter; /* in OCAMLRUNPARAM */
    const char *unit;
    uint64_t standard;
    const char *variable; /* NULL for the minor heap's size, which is each domain's */
    const char *initial4;
    unsigned initial5; /* an offset in caml_params */
    bool is_int;
};

static const struct setting_source ocaml4_settings[] = {
    {"minor_heap_size", 's', "words", 262144, NULL, "caml_init_minor_heap_wsz"},
    {"space_overhead", 'o', "%", 120, "caml_percent_free", "caml_init_percent_free"},
    {"max_overhead", 'O', "%", 500, "caml_percent_max", "caml_init_max_percent_free"},
    {"major_heap_increment", 'i', NULL, 15, "caml_major_heap_increment", "caml_init_heap_chunk_sz"},
    {"allocation_policy", 'a', NULL, 2, "caml_allocation_policy", "caml_init_policy"},
    {"window_size", 'w', NULL, 1, "caml_major_window", "caml_init_major_window", .is_int = true},
    {"custom_major_ratio", 'M', "%", 44, "caml_custom_major_ratio", "caml_init_custom_major_ratio"},
    {"custom_minor_ratio", 'm', "%", 100, "caml_custom_minor_ratio",
     "caml_init_custom_minor_ratio"},
    {"custom_minor_max_size", 'n', "bytes", OF_VERSION, "caml_custom_minor_max_bsz",
     "caml_init_custom_minor_max_bsz"},
    {"stack_limit", 'l', "words", 1 << 20, "caml_max_stack_size", "caml_init_max_stack_wsz"},
    {NULL},
};

static const struct setting_source ocaml5_settings[] = {
    {"minor_heap_size", 's', "words", 262144, NULL, .initial5 = 88},
    {"space_overhead", 'o', "%", 120, "caml_percent_free", .initial5 = 80},
    {"custom_major_ratio", 'M', "%", 44, "caml_custom_major_ratio", .initial5 = 96},
    {"custom_minor_ratio", 'm', "%", 100, "caml_custom_minor_ratio", .initial5 = 104},
    {"custom_minor_max_size", 'n', "bytes", OF_VERSION, "caml_custom_minor_max_bsz",
     .initial5 = 112},
    {"stack_limit", 'l', "words", 1 << 27, "caml_max_stack_wsize", .initial5 = 120},
    {NULL},
};

static struct error *read_initial(struct target *target, const struct setting_source *source,
                                  uint64_t *initial)
{
    if (source->initial4)
        return ocaml_global(target, source->initial4, initial);
    address parameters;
    TRY(ocaml_global(target, "caml_params", &parameters));
    return target_read_word(target, parameters + source->initial5, initial);
}

static const char *find_origin(const struct ocaml *ocaml, const struct setting_source *source,
                               uint64_t value)
{
    uint64_t standard = source->standard ?: ocaml->version->default_custom_minor_max_size;
    uint64_t initial;
    if (ocaml->version->is_untested)
        return NULL;
    if (!succeeded(read_initial(ocaml->target, source, &initial)))
        return value == standard ? "default" : NULL;
    bool was_rounded = !source->variable && value > initial &&
                       value <= MAX(initial + PAGE_WORDS - 1, MIN_MINOR_HEAP_WORDS);
    if (value != initial && !was_rounded)
        return "program";
    return initial == standard ? "default" : "environment";
}

struct error *read_settings(const struct world *world, struct snapshot *snapshot)
{
    const struct ocaml *ocaml = world->ocaml;
    const struct setting_source *source =
        ocaml->version->has_domains ? ocaml5_settings : ocaml4_settings;
    for (; source->name; source++) {
        uint64_t value =
            state_word(world->domains->pdata[0], ocaml->version->state.minor_heap_words);
        struct symbol variable;
        /* Native code before OCaml 5 has no stack limit of its own. */
        if (source->variable && !target_symbol(ocaml->target, source->variable, &variable))
            continue;
        if (source->variable)
            TRY(target_read_word(ocaml->target, variable.start, &value));
        value = source->is_int ? (uint32_t)value : value;
        g_autofree char *set_by = g_strdup_printf("OCAMLRUNPARAM=%c or Gc.set", source->letter);
        struct setting setting = {.name = source->name,
                                  .value = (int64_t)value,
                                  .unit = source->unit,
                                  .origin = find_origin(ocaml, source, value),
                                  .set_by = intern_bytes(set_by)};
        g_array_append_val(snapshot->settings, setting);
    }
    return NULL;
}
