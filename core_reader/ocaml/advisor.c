#include "core_reader/ocaml/advisor.h"

#include "core_reader/base/word.h"

#define PARAMETERS "OCAMLRUNPARAM"

enum {
    DEFAULT_MINOR_WORDS = 256 << 10,
    DEFAULT_OVERHEAD = 120,
    DEFAULT_CUSTOM_RATIO = 44,
    LARGEST_OVERHEAD = 400,
    LARGEST_MINOR_WORDS = 32 << 20,
    LARGE_CUSTOM_BLOCK = 1 << 20,
    NO_COMPACTION = 1000000,
    MANY_FORCED = 5,
};

/* The parameters that the program has already, which a suggestion must keep. */
static const char *given_parameters(const struct gc_activity *activity)
{
    if (activity->environment)
        return g_environ_getenv(activity->environment, PARAMETERS)
                   ?: g_environ_getenv(activity->environment, "CAMLRUNPARAM") ?: "";
    const char *given = "";
    for (size_t i = 0; i < activity->figures.setting_count; i++) {
        const struct setting *each = &activity->figures.settings[i];
        if (!g_strcmp0(each->origin, "environment") &&
            g_str_has_prefix(each->set_by, PARAMETERS "="))
            given = intern_printf("%s%s%c=%ld", given, *given ? "," : "",
                                  each->set_by[strlen(PARAMETERS "=")], each->value);
    }
    return given;
}

/* Replaces any earlier value of that letter. */
static void add_parameter(const struct gc_activity *activity, json_t *environment, char letter,
                          int64_t value)
{
    const char *earlier =
        json_string_value(json_object_get(environment, PARAMETERS)) ?: given_parameters(activity);
    g_auto(GStrv) parameters = g_strsplit(earlier, ",", 0);
    g_autoptr(GString) kept = g_string_new(NULL);
    for (char **each = parameters; *each; each++) {
        if (**each && **each != letter)
            g_string_append_printf(kept, "%s,", *each);
    }
    const char *unit = value % MIB == 0 ? "M" : value % 1024 == 0 ? "k" : "";
    int64_t number = *unit == 'M' ? value / MIB : *unit == 'k' ? value / 1024 : value;
    environment_set(environment, PARAMETERS, "%s%c=%ld%s", kept->str, letter, number, unit);
}

/* A custom block above custom_minor_max_size speeds the major collector up even if it dies young.
 */
static const char *relieve_custom_blocks(const struct gc_activity *activity, json_t *environment)
{
    if (activity_integer(activity, "custom_minor_max_size", 0) < LARGE_CUSTOM_BLOCK) {
        add_parameter(activity, environment, 'n', LARGE_CUSTOM_BLOCK);
        return "raise custom_minor_max_size, so that short-lived blocks of up to 1 MiB no longer "
               "drive "
               "the major collector";
    }
    add_parameter(activity, environment, 'M',
                  3 * activity_integer(activity, "custom_major_ratio", DEFAULT_CUSTOM_RATIO));
    return "raise custom_major_ratio, which lets dead blocks stay longer";
}

static struct finding *find_custom_blocks(const struct gc_activity *activity)
{
    struct finding *finding = finding_of_external(activity, "Bigarrays or other custom blocks");
    if (finding)
        finding->next_step = intern_printf("Reuse the blocks that this line makes, or %s.",
                                           relieve_custom_blocks(activity, finding->environment));
    return finding;
}

static struct gc_work automatic_compactions(const struct gc_activity *activity)
{
    for (size_t i = 0; i < MAX_MAJOR_GROUPS; i++) {
        if (activity->majors[i].has_compaction)
            return activity->majors[i].work;
    }
    return (struct gc_work){0};
}

static struct finding *find_compactions(const struct gc_activity *activity)
{
    struct gc_work work = automatic_compactions(activity);
    if (!activity_is_costly(activity, work.pause_ns))
        return NULL;
    struct finding *finding = finding_of_pauses("compaction", activity, &work,
                                                "Compactions that the runtime starts by itself");
    finding->next_step = "Turn them off with max_overhead. The heap then keeps its largest size.";
    add_parameter(activity, finding->environment, 'O', NO_COMPACTION);
    return finding;
}

/* In OCaml 5, the work of a forced collection counts towards later cycles, which then do none. */
static void blame_forced_collections(const struct gc_activity *activity, struct finding *finding)
{
    const char *site = activity->requested.site.name;
    finding_add_evidence(finding,
                         "The program forced %ld major collections%s%s. OCaml 5 counts their work "
                         "towards later cycles, and so puts those off.",
                         activity_integer(activity, "forced_major_collections", 0),
                         site ? ", at " : "", site ?: "");
    finding->next_step =
        "Remove the calls of Gc.compact, Gc.full_major, Gc.major or Gc.stat, or make them rare.";
}

static struct finding *find_garbage(const struct gc_activity *activity)
{
    int64_t live_size = MAX(activity->reachable_size, activity->last_major_heap_size);
    double overhead = (double)activity_integer(activity, "space_overhead", DEFAULT_OVERHEAD) / 100;
    double allowed = (double)live_size * (1 + 2 * overhead) +
                     (double)activity_integer(activity, "minor_heap_size", 0) * WORD;
    bool has_stalled = g_str_has_prefix(activity->version, "5.") &&
                       activity_integer(activity, "forced_major_collections", 0) >= MANY_FORCED;
    int64_t garbage_size = activity->garbage_size;
    if (has_stalled && !activity->reachable_size && activity->last_major_heap_size) {
        garbage_size = activity->figures.heap_size - live_size;
        allowed = MAX(2 * allowed, 64 * MIB); /* without a heap, free space counts too */
    }
    struct finding *finding = finding_of_garbage(
        activity, garbage_size, allowed,
        has_stalled ? "probably because forced collections have stalled the collector"
                    : "far more than space_overhead allows for");
    if (!finding)
        return NULL;
    if (has_stalled) {
        blame_forced_collections(activity, finding);
    } else {
        finding->next_step = "See what the garbage is. If it stays, call Gc.full_major where the "
                             "program drops that data.";
        finding->command = "heap";
    }
    return finding;
}

/* Leaves the minor heap alone, since one that outgrows the processor's cache can cost time. */
static void propose_for_major_heap(const struct gc_activity *activity, int64_t spare,
                                   json_t *environment)
{
    int64_t overhead = activity_integer(activity, "space_overhead", DEFAULT_OVERHEAD);
    double growth = share_of(spare, MAX(activity->peak_heap_size, MIB));
    int64_t higher =
        (int64_t)MIN((double)overhead + (double)(100 + overhead) * growth, LARGEST_OVERHEAD);
    if (higher / 20 * 20 > overhead)
        add_parameter(activity, environment, 'o', higher / 20 * 20);

    if (automatic_compactions(activity).collections > 0)
        add_parameter(activity, environment, 'O', NO_COMPACTION);
    if (activity->external.pause_ns > activity->all.pause_ns / 10)
        relieve_custom_blocks(activity, environment);
}

/* Half of the memory goes to the minor heap, which promotes less, and half to the major heap. */
static void propose(const struct gc_activity *activity, int64_t spare, json_t *environment)
{
    int64_t minor_words = activity_integer(activity, "minor_heap_size", DEFAULT_MINOR_WORDS);
    int64_t more_words = MIN(minor_words + spare / 2 / WORD, LARGEST_MINOR_WORDS);
    more_words -= more_words % (more_words > 4 * MIB ? MIB : DEFAULT_MINOR_WORDS / 2);
    if (more_words > minor_words)
        add_parameter(activity, environment, 's', more_words);
    propose_for_major_heap(activity, spare / 2, environment);
}

static struct counted_totals count(const struct gc_activity *activity)
{
    int64_t minor = activity_integer(activity, "minor_words", -1);
    int64_t major = activity_integer(activity, "major_words", -1);
    int64_t promoted = activity_integer(activity, "promoted_words", -1);
    bool has_words = minor >= 0 && major >= 0 && promoted >= 0;
    return (struct counted_totals){.minor = activity_integer(activity, "minor_collections", -1),
                                   .major = activity_integer(activity, "major_collections", -1),
                                   .compactions = activity_integer(activity, "compactions", -1),
                                   .allocated_bytes =
                                       has_words ? (minor + major - promoted) * WORD : -1,
                                   .promoted_bytes = has_words ? promoted * WORD : -1};
}

const struct advisor ocaml_advisor = {
    .rules = (finding_rule *const[]){find_custom_blocks, find_compactions, find_garbage, NULL},
    .propose = propose,
    .propose_otherwise = propose_for_major_heap,
    .count = count,
};
