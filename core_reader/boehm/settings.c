/* libgc's settings. Those that it does not export are found through their accessors' code. */
#include "core_reader/boehm/gc.h"

#include "core_reader/boehm/figures.h"
#include "core_reader/target/instructions.h"

#include <signal.h>

/* Maps the name of each of its GC_ variables to the value. */
static GHashTable *read_environment(const struct gc *gc)
{
    enum { MAX_VARIABLES = 4096, MAX_SIZE = 64 };
    GHashTable *names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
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
        g_hash_table_insert(names, g_strdup(text), g_strdup(equals + 1));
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
        if ((each->operation == OP_LOAD || each->operation == OP_STORE) && each->target &&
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

static bool read_setting(const struct gc *gc, const struct boehm_setting *source, uint64_t *value)
{
    if (source->access == IN_ARRAYS) {
        *value = gc_word(gc, gc->layout->requested);
        return true;
    }
    return source->access == BY_VARIABLE
               ? gc_variable(gc, source->symbol, value)
               : gc_read_through(gc->target, source->symbol, source->size, value);
}

void boehm_read_settings(const struct gc *gc, struct snapshot *snapshot)
{
    g_autoptr(GHashTable) environment = read_environment(gc);
    struct figures figures = {0};
    uint64_t time_limit_ns = 0;
    gc_read_through(gc->target, "GC_get_time_limit_tv", WORD, &time_limit_ns);
    for (size_t i = 0; i < BOEHM_SETTING_COUNT; i++) {
        const struct boehm_setting *source = &BOEHM_SETTINGS[i];
        uint64_t value = 0;
        if (read_setting(gc, source, &value))
            boehm_add_setting(&figures, source, value, time_limit_ns,
                              g_hash_table_lookup(environment, source->variable ?: ""));
    }
    snapshot_add_figures(snapshot, &figures);
}
