/* Reads libgc's counters (those of GC_get_prof_stats) and settings from its variables. */
#include "core_reader/target/variables.h"
#include "core_reader/boehm/figures.h"
#include "core_reader/boehm/gc.h"
#include "core_reader/target/instructions.h"

#include <signal.h>

/* The variables that libgc does not export, by the exported function that reads or sets each. */
static const struct private_variable {
    const char *accessor, *name;
    int max; /* of an int whose values are limited; else 0 */
} PRIVATE_VARIABLES[] = {
    {"GC_is_incremental_mode", "GC_incremental", 1},
    {"GC_get_rate", "GC_rate"},
    {"GC_get_min_bytes_allocd", "min_bytes_allocd_minimum"},
    {"GC_set_max_heap_size", "GC_max_heapsize"},
    {"GC_get_force_unmap_on_gcollect", "GC_force_unmap_on_gcollect"},
    {"GC_get_time_limit_tv", "GC_time_lim_nsec"},
    {"GC_get_suspend_signal", "GC_sig_suspend", NSIG - 1},
    {"GC_get_thr_restart_signal", "GC_sig_thr_restart", NSIG - 1},
};

/* Maps the name of each GC_ environment variable of the program to its value. */
static GHashTable *read_environment(const struct gc *gc)
{
    enum { MAX_VARIABLES = 4096, MAX_SIZE = 64 };
    GHashTable *names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    address list = 0;
    gc_variable(gc, "__environ", &list);
    for (size_t i = 0; i < MAX_VARIABLES && target_peek_word(gc->target, list + i * WORD); i++) {
        char text[MAX_SIZE + 1] = "";
        target_peek(gc->target, target_peek_word(gc->target, list + i * WORD), text, MAX_SIZE);
        char *equals = strchr(text, '=');
        if (!equals || !g_str_has_prefix(text, "GC_"))
            continue;
        *equals = '\0';
        g_hash_table_insert(names, g_strdup(text), g_strdup(equals + 1));
    }
    return names;
}

/* The first address that the accessor loads or stores, apart from GOT entries and GC_time_limit. */
static address infer_from_accessor(struct target *target, const struct variable_search *search)
{
    g_autoptr(GArray) code = instructions_of(target, search->function);
    struct symbol limit = {0};
    target_symbol(target, "GC_time_limit", &limit);
    for (size_t i = 0; i < code->len; i++) {
        const struct instruction *each = &g_array_index(code, struct instruction, i);
        bool is_access = each->operation == OP_LOAD || each->operation == OP_STORE ||
                         each->operation == OP_OTHER; /* such as the load of one byte */
        if (is_access && each->target && each->target != limit.start &&
            !target_import_at(target, each->target))
            return each->target;
    }
    return 0;
}

/* A flag is an int in the source, but clang shrinks it to a byte. */
static size_t size_to_read(const struct private_variable *variable, size_t declared)
{
    return variable->max == 1 ? 1 : declared;
}

/* A signal's variable is -1 until libgc starts. */
static bool is_in_range(struct target *target, address at, const struct variable_search *search)
{
    const struct private_variable *variable = search->context;
    int value = 0;
    target_peek(target, at, &value, size_to_read(variable, sizeof value));
    return !variable->max || (value >= -1 && value <= variable->max);
}

bool gc_read_static(struct target *target, const char *accessor, size_t size, uint64_t *value)
{
    *value = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(PRIVATE_VARIABLES); i++) {
        struct private_variable variable = PRIVATE_VARIABLES[i];
        struct variable_search search = {variable.name, accessor, infer_from_accessor, is_in_range,
                                         &variable};
        address at = 0;
        if (g_str_equal(variable.accessor, accessor))
            return succeeded(target_find_variable(target, &search, &at)) &&
                   succeeded(target_read(target, at, value, size_to_read(&variable, size)));
    }
    return false;
}

void boehm_read_stop_signals(struct target *target, int signals[2])
{
    static const char *const getters[] = {"GC_get_suspend_signal", "GC_get_thr_restart_signal"};
    static const int defaults[] = {SIGPWR, SIGXCPU};
    for (size_t i = 0; i < G_N_ELEMENTS(getters); i++) {
        uint64_t number = 0;
        gc_read_static(target, getters[i], sizeof(int), &number);
        signals[i] = number > 0 && number < NSIG ? (int)number : defaults[i];
    }
}

static bool read_setting(const struct gc *gc, const struct boehm_setting *source, uint64_t *value)
{
    if (source->access == IN_ARRAYS) {
        *value = gc_word(gc, gc->layout->requested);
        return true;
    }
    return source->access == BY_VARIABLE
               ? gc_variable(gc, source->symbol, value)
               : gc_read_static(gc->target, source->symbol, source->size, value);
}

void boehm_read_settings(const struct gc *gc, struct snapshot *snapshot)
{
    g_autoptr(GHashTable) environment = read_environment(gc);
    struct figures figures = {0};
    uint64_t time_limit_ns = 0;
    gc_read_static(gc->target, "GC_get_time_limit_tv", WORD, &time_limit_ns);
    for (size_t i = 0; i < BOEHM_SETTING_COUNT; i++) {
        const struct boehm_setting *source = &BOEHM_SETTINGS[i];
        uint64_t value = 0;
        if (read_setting(gc, source, &value))
            boehm_add_setting(&figures, source, value, time_limit_ns,
                              g_hash_table_lookup(environment, source->variable ?: ""));
    }
    snapshot_add_figures(snapshot, &figures);
}

static uint64_t variable_or_unknown(const struct gc *gc, const char *name)
{
    uint64_t value = 0;
    return gc_variable(gc, name, &value) ? value : BOEHM_UNKNOWN;
}

void boehm_read_counters(const struct gc *gc, struct snapshot *snapshot)
{
    const struct arrays_layout *layout = gc->layout;
    struct boehm_stats stats = {
        .heapsize_full = gc_word(gc, 0),
        .free_bytes_full = gc_word(gc, layout->free_bytes),
        .unmapped_bytes = gc->has_unmapped ? gc_word(gc, layout->unmapped) : 0,
        .bytes_allocd_since_gc = gc_word(gc, layout->allocated),
        .allocd_bytes_before_gc = gc_word(gc, layout->allocated_before),
        .non_gc_bytes = variable_or_unknown(gc, "GC_non_gc_bytes"),
        .gc_no = variable_or_unknown(gc, "GC_gc_no"),
        .expl_freed_bytes_since_gc = gc_word(gc, layout->freed),
        .obtained_from_os_bytes = layout->obtained ? gc_word(gc, layout->obtained) : BOEHM_UNKNOWN,
    };
    struct figures figures = {0};
    boehm_add_counters(&figures, &stats);
    snapshot_add_figures(snapshot, &figures);
}
