/* libgc's settings. Those that it does not export are found through their accessors' code. */
#include "core_reader/boehm/gc.h"

#include "core_reader/frame.h"
#include "core_reader/instructions.h"

#include <signal.h>

enum { NO_TIME_LIMIT = 999999, NS_PER_MS = 1000000 };

static const struct source {
    const char *name;     /* its symbol's, after "GC_" */
    const char *variable; /* of the environment, or NULL */
    const char *call;
    uint64_t standard;
    const char *unit;
    const char *accessor; /* whose first operand it is, if it is not exported */
    size_t size;          /* then */
} SOURCES[] = {
    {"dont_gc", "GC_DONT_GC", "GC_disable, or gcwhy's --no-gc"},
    {"incremental", "GC_ENABLE_INCREMENTAL", "GC_enable_incremental, or gcwhy's --max-pause",
     .accessor = "GC_is_incremental_mode", .size = sizeof(int)},
    {"time_limit", "GC_PAUSE_TIME_TARGET", "GC_set_time_limit, or gcwhy's --max-pause",
     NO_TIME_LIMIT, "ms"},
    {"full_freq", "GC_FULL_FREQUENCY", "GC_set_full_freq", 19},
    {"rate", NULL, "GC_set_rate", 10, .accessor = "GC_get_rate", .size = sizeof(int)},
    {"free_space_divisor", "GC_FREE_SPACE_DIVISOR", "GC_set_free_space_divisor", 3},
    {"min_bytes_allocd", NULL, "GC_set_min_bytes_allocd", 1, "bytes", "GC_get_min_bytes_allocd",
     WORD},
    {"max_heapsize", "GC_MAXIMUM_HEAP_SIZE", "GC_set_max_heap_size", 0, "bytes",
     "GC_set_max_heap_size", WORD},
    {"dont_expand", NULL, "GC_set_dont_expand"},
    {"use_entire_heap", "GC_USE_ENTIRE_HEAP", "the variable GC_use_entire_heap"},
    {"force_unmap_on_gcollect", "GC_FORCE_UNMAP_ON_GCOLLECT", "GC_set_force_unmap_on_gcollect",
     .accessor = "GC_get_force_unmap_on_gcollect", .size = sizeof(int)},
    {"all_interior_pointers", "GC_ALL_INTERIOR_POINTERS", "GC_set_all_interior_pointers", 1},
    {"no_dls", NULL, "GC_set_no_dls"},
    {"find_leak", "GC_FIND_LEAK", "GC_set_find_leak"},
    {"finalize_on_demand", NULL, "GC_set_finalize_on_demand"},
};

/* As libgc reads a number, which may end in K, M or G. */
static uint64_t parse_number(const char *text)
{
    enum { UNIT_BITS = 10 };
    static const char units[] = "KMG";
    char *end = NULL;
    uint64_t number = g_ascii_strtoull(text, &end, 10);
    const char *unit = *end ? strchr(units, g_ascii_toupper(*end)) : NULL;
    return unit ? number << UNIT_BITS * (unit - units + 1) : number;
}

/* The names of its GC_ variables, with their numbers. */
static GHashTable *read_environment(const struct gc *gc)
{
    enum { MAX_VARIABLES = 4096, MAX_SIZE = 64 };
    GHashTable *names = g_hash_table_new(NULL, NULL);
    address list = 0;
    gc_variable(gc, "__environ", &list);
    for (size_t i = 0; i < MAX_VARIABLES && target_peek_word(gc->target, list + i * WORD); i++) {
        char text[MAX_SIZE + 1] = "";
        succeeded(
            target_read(gc->target, target_peek_word(gc->target, list + i * WORD), text, MAX_SIZE));
        char *equals = strchr(text, '=');
        if (!equals || !g_str_has_prefix(text, "GC_"))
            continue;
        *equals = '\0';
        g_hash_table_insert(names, (void *)intern_bytes(text),
                            GSIZE_TO_POINTER(parse_number(equals + 1)));
    }
    return names;
}

/* The accessor's first operand that is no entry of the offset table, nor an exported variable. */
bool gc_read_through(struct target *target, const char *accessor, size_t size, uint64_t *value)
{
    g_autoptr(GArray) code = instructions_of(target, accessor);
    struct symbol limit = {0};
    target_symbol(target, "GC_time_limit", &limit);
    *value = 0;
    for (size_t i = 0; i < code->len; i++) {
        const struct instruction *each = &g_array_index(code, struct instruction, i);
        if ((each->opcode == X86_LOAD || each->opcode == X86_STORE) && each->target &&
            each->target != limit.start && !target_import_at(target, each->target))
            return succeeded(target_read(target, each->target, value, size));
    }
    return false;
}

/* Until libgc starts, a variable of -1 stands for the default. */
void boehm_read_stop_signals(struct target *target, int signals[2])
{
    static const char *const getters[] = {"GC_get_suspend_signal", "GC_get_thr_restart_signal"};
    static const int defaults[] = {SIGPWR, SIGXCPU};
    for (size_t i = 0; i < G_N_ELEMENTS(getters); i++) {
        uint64_t number = 0;
        gc_read_through(target, getters[i], sizeof(int), &number);
        signals[i] = number > 0 && number < NSIG ? (int)number : defaults[i];
    }
}

static void add(struct snapshot *snapshot, const struct source *source, GHashTable *environment,
                struct setting setting)
{
    g_autofree char *set_by =
        g_strconcat(source->variable ?: "", source->variable ? " or " : "", source->call, NULL);
    setting.name = source->name;
    setting.unit = setting.value == NO_TIME_LIMIT && setting.value == (int64_t)source->standard
                       ? "(no limit)"
                       : source->unit;
    setting.set_by = intern_bytes(set_by);
    void *given = NULL;
    bool is_switched_on = source->standard <= 1 && !source->unit && setting.value == 1;
    if (g_hash_table_lookup_extended(environment, intern_bytes(source->variable ?: ""), NULL,
                                     &given) &&
        (is_switched_on || GPOINTER_TO_SIZE(given) == (uint64_t)setting.value))
        setting.origin = "environment";
    g_array_append_val(snapshot->settings, setting);
}

static void add_variable(const struct gc *gc, const struct source *source, GHashTable *environment,
                         struct snapshot *snapshot)
{
    enum { TIME_LIMIT_WITHOUT_MARKERS = 50 };
    g_autofree char *symbol = g_strconcat("GC_", source->name, NULL);
    uint64_t value = 0;
    if (!(source->accessor ? gc_read_through(gc->target, source->accessor, source->size, &value)
                           : gc_variable(gc, symbol, &value)))
        return;
    struct setting setting = {.value = (int64_t)value};
    bool is_standard = value == source->standard;
    uint64_t ns = 0;
    if (source->standard == NO_TIME_LIMIT && !is_standard) {
        if (gc_read_through(gc->target, "GC_get_time_limit_tv", WORD, &ns) && ns)
            setting.fraction = (double)value + (double)ns / NS_PER_MS;
        is_standard = value == TIME_LIMIT_WITHOUT_MARKERS && !ns;
    }
    setting.origin = is_standard ? "default" : "program";
    add(snapshot, source, environment, setting);
}

/* The defaults of these two depend on the machine and the build. */
void boehm_read_settings(const struct gc *gc, struct snapshot *snapshot)
{
    static const struct source requested = {"requested_heapsize", "GC_INITIAL_HEAP_SIZE",
                                            "GC_expand_hp", .unit = "bytes"};
    static const struct source markers = {"markers", "GC_MARKERS", "GC_set_markers_count",
                                          .standard = UINT64_MAX};
    g_autoptr(GHashTable) environment = read_environment(gc);
    for (size_t i = 0; i < G_N_ELEMENTS(SOURCES); i++)
        add_variable(gc, &SOURCES[i], environment, snapshot);
    add(snapshot, &requested, environment,
        (struct setting){.value = (int64_t)gc_word(gc, gc->layout->requested)});
    uint64_t helpers = 0;
    if (gc_variable(gc, "GC_parallel", &helpers))
        add(snapshot, &markers, environment, (struct setting){.value = (int64_t)helpers + 1});
}
