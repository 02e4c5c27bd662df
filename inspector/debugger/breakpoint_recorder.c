#include "inspector/debugger/breakpoint_recorder.h"

#include "core_reader/base/word.h"
#include "inspector/debugger/entry.h"
#include "inspector/debugger/remote_host.h"
#include "inspector/recorder/base/clock.h"
#include "inspector/recorder/ring/writer.h"

#include <unistd.h>

/* The runtimes that can be recorded through breakpoints. Any other is refused. */
extern const struct runtime_breakpoints ocaml_breakpoints, ruby_breakpoints, boehm_breakpoints;
static const struct runtime_breakpoints *const runtimes[] = {&ocaml_breakpoints, &ruby_breakpoints,
                                                             &boehm_breakpoints};

struct breakpoint {
    size_t size;
    breakpoint_handler *handler; /* NULL if the breakpoint only catches returns */
    uint64_t argument;
};

struct open_call {
    address return_address, sp;
    breakpoint_handler *handler;
    uint64_t argument;
};

struct breakpoint_recorder {
    struct breakpoint_set *breakpoints;
    bool is_on;
    GHashTable *handlers; /* of struct breakpoint, by address */
    GArray *open_calls;   /* the innermost last */
    struct history_reader *reader;
    struct history history;
};

static struct breakpoint_recorder *current;

static struct breakpoint *ensure_breakpoint(address at, size_t size)
{
    struct breakpoint *breakpoint = g_hash_table_lookup(current->handlers, GSIZE_TO_POINTER(at));
    if (breakpoint)
        return breakpoint;
    breakpoint = g_memdup2(&(struct breakpoint){size}, sizeof *breakpoint);
    g_hash_table_insert(current->handlers, GSIZE_TO_POINTER(at), breakpoint);
    if (current->is_on)
        breakpoints_add(current->breakpoints, at, size);
    return breakpoint;
}

void break_at(address at, size_t size, breakpoint_handler *handler, uint64_t argument)
{
    *ensure_breakpoint(at, size) = (struct breakpoint){size, handler, argument};
}

void remove_break_at(address at)
{
    if (g_hash_table_remove(current->handlers, GSIZE_TO_POINTER(at)) && current->is_on)
        breakpoints_remove(current->breakpoints, at, 0);
}

/* The breakpoint is never removed, since the collector's functions have few callers. */
void break_on_return(breakpoint_handler *handler, uint64_t argument)
{
    struct target *target = remote.program->target;
    address sp = stopped_registers(target)->sp;
    struct open_call call = {0, sp + entry_pushed_bytes(target), handler, argument};
    if (!remote_try(entry_return_address(target, &call.return_address)))
        return;
    ensure_breakpoint(call.return_address, 0);
    g_array_append_val(current->open_calls, call);
}

static void end_calls(struct breakpoint_recorder *recorder, address at)
{
    address sp = stopped_registers(remote.program->target)->sp;
    for (size_t i = recorder->open_calls->len; i-- > 0;) {
        struct open_call call = g_array_index(recorder->open_calls, struct open_call, i);
        if (call.return_address != at || call.sp != sp)
            continue;
        g_array_remove_index(recorder->open_calls, i);
        call.handler(call.argument);
    }
}

/* Names new stacks at once, while the process exists. The ring's header describes GDB's process, so
 * the inferior's description replaces it. */
static struct error *read_history(struct breakpoint_recorder *recorder)
{
    const struct history *history = NULL;
    if (!recorder->reader)
        return NULL;
    TRY(history_read(recorder->reader, &history));
    recorder->history = *history;
    recorder->history.process = remote.program->process;
    return NULL;
}

static struct error *start(struct breakpoint_recorder *recorder,
                           const struct runtime_breakpoints *runtime, bool keeps_history)
{
    const struct process *process = &remote.program->process;
    struct ring_identity identity = {process->runtime, process->runtime_version, process->mode,
                                     runtime->ring_flags | RING_TIMES_ARE_DISTURBED};
    int descriptor = ring_open(&identity, clock_ns(CLOCK_MONOTONIC), 0);
    if (descriptor < 0)
        return error_new("cannot map a ring buffer for the events, under the debugger's limits on "
                         "memory and file size.");
    struct error *error =
        keeps_history ? history_reader_open_ring(descriptor, 0, remote.program, &recorder->reader)
                      : NULL;
    close(descriptor);
    TRY(error);
    remote_enter();
    remote_try(runtime->start());
    TRY(remote_leave());
    return read_history(recorder);
}

struct error *breakpoint_recorder_create(struct program *program,
                                         struct breakpoint_set *breakpoints, bool keeps_history,
                                         struct breakpoint_recorder **recorder)
{
    const struct runtime_breakpoints *runtime = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(runtimes); i++)
        runtime = g_str_equal(runtimes[i]->name, program->process.runtime) ? runtimes[i] : runtime;
    if (!runtime)
        return error_new("%s cannot be recorded through breakpoints.", program->process.runtime);
    if (current)
        return error_new("another inferior is being recorded through breakpoints.");
    current = *recorder = g_new(struct breakpoint_recorder, 1);
    *current = (struct breakpoint_recorder){breakpoints, false,
                                            g_hash_table_new_full(NULL, NULL, NULL, g_free),
                                            g_array_new(false, false, sizeof(struct open_call))};
    remote_start(program, keeps_history);
    struct error *error = start(current, runtime, keeps_history);
    if (error)
        g_clear_pointer(recorder, breakpoint_recorder_destroy);
    return error;
}

void breakpoint_recorder_end(struct breakpoint_recorder *recorder)
{
    recorder->is_on = false;
    if (recorder != current)
        return;
    ring_close();
    remote_stop();
    current = NULL;
}

void breakpoint_recorder_destroy(struct breakpoint_recorder *recorder)
{
    breakpoint_recorder_end(recorder);
    g_clear_pointer(&recorder->reader, history_reader_destroy);
    g_hash_table_unref(recorder->handlers);
    g_array_unref(recorder->open_calls);
    g_free(recorder);
}

void breakpoint_recorder_enable(struct breakpoint_recorder *recorder, bool is_on)
{
    if (recorder->is_on == is_on)
        return;
    recorder->is_on = is_on;
    GHashTableIter each;
    g_hash_table_iter_init(&each, recorder->handlers);
    for (void *at = NULL, *breakpoint = NULL; g_hash_table_iter_next(&each, &at, &breakpoint);)
        (is_on ? breakpoints_add : breakpoints_remove)(recorder->breakpoints, GPOINTER_TO_SIZE(at),
                                                       ((struct breakpoint *)breakpoint)->size);
    /* Other threads may be in the middle of pauses whose ends will not be seen. */
    g_array_set_size(recorder->open_calls, 0);
    g_hash_table_remove_all(remote.thread_states);
}

struct error *breakpoint_recorder_hit(struct breakpoint_recorder *recorder, address at,
                                      int64_t user_stopped_ns)
{
    const struct breakpoint *found = g_hash_table_lookup(recorder->handlers, GSIZE_TO_POINTER(at));
    if (!found || !recorder->is_on)
        return NULL;
    struct breakpoint breakpoint = *found;
    remote.user_stopped_ns = user_stopped_ns;
    remote_enter();
    end_calls(recorder, at);
    if (breakpoint.handler)
        breakpoint.handler(breakpoint.argument);
    remote_try(read_history(recorder));
    return remote_leave();
}

const struct history *breakpoint_recorder_history(const struct breakpoint_recorder *recorder)
{
    return recorder->reader ? &recorder->history : NULL;
}

int64_t breakpoint_recorder_pause_ns(const struct breakpoint_recorder *recorder)
{
    return recorder == current ? ring_pause_ns() : 0;
}
