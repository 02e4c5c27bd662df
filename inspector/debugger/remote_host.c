#include "inspector/debugger/remote_host.h"

#include "inspector/recorder/base/clock.h"
#include "inspector/recorder/tracking/host.h"

struct remote_host remote;
bool host_is_late = true;

void *remote_thread_state(size_t size)
{
    void *id = GINT_TO_POINTER(host_thread_id());
    if (!g_hash_table_contains(remote.thread_states, id))
        g_hash_table_insert(remote.thread_states, id, g_malloc0(size));
    return g_hash_table_lookup(remote.thread_states, id);
}

void remote_start(struct program *program, bool takes_stacks)
{
    remote = (struct remote_host){program, takes_stacks,
                                  .thread_states = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
}

void remote_stop(void)
{
    g_hash_table_unref(remote.thread_states);
    remote = (struct remote_host){0};
}

void remote_enter(void)
{
    remote.entered_ns = clock_ns(CLOCK_MONOTONIC);
}

struct error *remote_leave(void)
{
    remote.handling_ns += clock_ns(CLOCK_MONOTONIC) - remote.entered_ns;
    return g_steal_pointer(&remote.failure);
}

bool remote_try(struct error *error)
{
    bool is_none = !error;
    error_keep_first(&remote.failure, error);
    return is_none;
}

void *host_symbol(const char *name)
{
    struct symbol symbol;
    int64_t offset = 0;
    if (target_thread_local(remote.program->target, name, &offset))
        return GSIZE_TO_POINTER((address)host_thread_pointer() + (address)offset);
    return target_symbol(remote.program->target, name, &symbol) ? GSIZE_TO_POINTER(symbol.start)
                                                                : NULL;
}

const char *host_thread_pointer(void)
{
    return GSIZE_TO_POINTER(stopped_registers(remote.program->target)->thread_pointer);
}

int32_t host_thread_id(void)
{
    return g_array_index(target_threads(remote.program->target), struct thread, 0).id;
}

uint64_t host_read_word(const void *base, size_t offset)
{
    uint64_t word = 0;
    remote_try(target_read_word(remote.program->target, (address)base + offset, &word));
    return word;
}

void host_start_clock(struct pause_clock *clock, G_GNUC_UNUSED enum ring_phase expected)
{
    clock->start_ns = remote.entered_ns;
    clock->stopped_ns = remote.handling_ns + remote.user_stopped_ns;
}

/* All the time that the debugger takes is left out of a pause already. */
void host_suspend_clock(G_GNUC_UNUSED struct pause_clock *clock)
{
}

void host_resume_clock(G_GNUC_UNUSED struct pause_clock *clock)
{
}

struct pause_times host_stop_clock(struct pause_clock *clock)
{
    int64_t handling_ns = remote.handling_ns + remote.user_stopped_ns - clock->stopped_ns;
    return (struct pause_times){clock->start_ns, remote.entered_ns - clock->start_ns - handling_ns};
}

bool host_open_ring(void)
{
    return false;
}

void host_refuse(const char *reason)
{
    remote_try(error_new("the program cannot be recorded: %s.", reason));
}
