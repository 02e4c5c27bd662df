#include "inspector/debugger/remote_process.h"

#include "inspector/recorder/announce.h"
#include "inspector/recorder/clock.h"
#include "inspector/recorder/recorder.h"

struct stand_in stand_in;

/* The linker's names for the ends of the section of THREAD_LOCAL. */
extern char __start_thread_state[], __stop_thread_state[];

static size_t thread_state_size(void)
{
    return (uintptr_t)__stop_thread_state - (uintptr_t)__start_thread_state;
}

static void *saved_state(pid_t thread)
{
    void *state = g_hash_table_lookup(stand_in.thread_states, GINT_TO_POINTER(thread));
    if (!state) {
        state = g_malloc0(thread_state_size());
        g_hash_table_insert(stand_in.thread_states, GINT_TO_POINTER(thread), state);
    }
    return state;
}

void stand_in_start(struct program *program, bool takes_stacks)
{
    stand_in = (struct stand_in){program, takes_stacks,
                                 .thread_states = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
}

void stand_in_stop(void)
{
    g_hash_table_unref(stand_in.thread_states);
    stand_in = (struct stand_in){0};
}

void stand_in_enter(void)
{
    stand_in.entered_ns = clock_ns(CLOCK_MONOTONIC);
    stand_in.thread = g_array_index(target_threads(stand_in.program->target), struct thread, 0).id;
    memcpy(__start_thread_state, saved_state(stand_in.thread), thread_state_size());
}

struct error *stand_in_leave(void)
{
    memcpy(saved_state(stand_in.thread), __start_thread_state, thread_state_size());
    stand_in.own_ns += clock_ns(CLOCK_MONOTONIC) - stand_in.entered_ns;
    return g_steal_pointer(&stand_in.failure);
}

bool stand_in_try(struct error *error)
{
    bool is_none = !error;
    error_keep_first(&stand_in.failure, error);
    return is_none;
}

/* self.h */

void *self_symbol(const char *name)
{
    struct symbol symbol;
    int64_t offset = 0;
    if (target_thread_local(stand_in.program->target, name, &offset))
        return GSIZE_TO_POINTER((address)self_thread_pointer() + (address)offset);
    return target_symbol(stand_in.program->target, name, &symbol) ? GSIZE_TO_POINTER(symbol.start)
                                                                  : NULL;
}

const char *self_thread_pointer(void)
{
    return GSIZE_TO_POINTER(stopped_registers(stand_in.program->target)->thread_pointer);
}

int32_t self_thread_id(void)
{
    return stand_in.thread;
}

uint64_t load_word(const void *base, size_t offset)
{
    uint64_t word = 0;
    stand_in_try(target_read_word(stand_in.program->target, (address)base + offset, &word));
    return word;
}

/* clock.h. In place of the CPU clock it has the time that is left out. */

void pause_clock_start(struct pause_clock *clock, G_GNUC_UNUSED enum ring_phase expected)
{
    clock->start_ns = stand_in.entered_ns;
    clock->cpu_ns = stand_in.own_ns + stand_in.held_ns;
}

struct pause_times pause_clock_stop(struct pause_clock *clock)
{
    int64_t own_ns = stand_in.own_ns + stand_in.held_ns - clock->cpu_ns;
    return (struct pause_times){clock->start_ns, stand_in.entered_ns - clock->start_ns - own_ns};
}

/* recorder.h and announce.h */

struct recorder_options recorder_options;
bool recorder_is_late = true;

bool recorder_is_active(void)
{
    return true;
}

bool recorder_restart(void)
{
    return false;
}

void announce_refusal(const char *reason)
{
    stand_in_try(error_new("the program cannot be recorded: %s.", reason));
}
