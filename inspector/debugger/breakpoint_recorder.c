#include "inspector/debugger/breakpoint_recorder.h"

#include "core_reader/base/word.h"
#include "inspector/debugger/remote_process.h"
#include "inspector/recorder/clock.h"
#include "inspector/recorder/ring_writer.h"

static const struct runtime_follower *const runtimes[] = {&ocaml_follower, &ruby_follower,
                                                          &boehm_follower};

struct trap {
    size_t size;
    trap_handler *handler; /* NULL where only calls return */
    uint64_t argument;
};

struct open_call {
    address return_address, sp;
    trap_handler *handler;
    uint64_t argument;
};

struct follower {
    struct traps *traps;
    bool is_on;
    GHashTable *own_traps; /* of struct trap, by address */
    GArray *open_calls;    /* the innermost last */
    struct history_reader *reader;
    struct history history;
};

static struct follower *current;

static struct trap *own_trap(address at, size_t size)
{
    struct trap *trap = g_hash_table_lookup(current->own_traps, GSIZE_TO_POINTER(at));
    if (trap)
        return trap;
    trap = g_memdup2(&(struct trap){size}, sizeof *trap);
    g_hash_table_insert(current->own_traps, GSIZE_TO_POINTER(at), trap);
    if (current->is_on)
        traps_add(current->traps, at, size);
    return trap;
}

void follow_at(address at, size_t size, trap_handler *handler, uint64_t argument)
{
    *own_trap(at, size) = (struct trap){size, handler, argument};
}

void follow_no_longer(address at)
{
    if (g_hash_table_remove(current->own_traps, GSIZE_TO_POINTER(at)) && current->is_on)
        traps_remove(current->traps, at, 0);
}

/* The trap stays, since the collector's functions have few callers. */
void follow_return(trap_handler *handler, uint64_t argument)
{
    struct target *target = stand_in.program->target;
    address sp = stopped_registers(target)->sp;
    struct open_call call = {0, sp + WORD, handler, argument};
    if (!stand_in_try(target_read_word(target, sp, &call.return_address)))
        return;
    own_trap(call.return_address, 0);
    g_array_append_val(current->open_calls, call);
}

static void end_calls(struct follower *follower, address at)
{
    address sp = stopped_registers(stand_in.program->target)->sp;
    for (size_t i = follower->open_calls->len; i-- > 0;) {
        struct open_call call = g_array_index(follower->open_calls, struct open_call, i);
        if (call.return_address != at || call.sp != sp)
            continue;
        g_array_remove_index(follower->open_calls, i);
        call.handler(call.argument);
    }
}

/* New stacks are named at once, while their program is there. The ring took us for that. */
static struct error *read_history(struct follower *follower)
{
    const struct history *history = NULL;
    if (!follower->reader)
        return NULL;
    TRY(history_read(follower->reader, &history));
    follower->history = *history;
    follower->history.process = stand_in.program->process;
    return NULL;
}

static struct error *start(struct follower *follower, const struct runtime_follower *runtime,
                           bool keeps_history)
{
    const struct process *process = &stand_in.program->process;
    struct ring_identity identity = {process->runtime, process->runtime_version, process->mode,
                                     runtime->ring_flags | RING_TIMES_ARE_DISTURBED};
    int descriptor = ring_open(&identity, clock_ns(CLOCK_MONOTONIC), 0);
    if (descriptor < 0)
        return error_new("cannot map a ring, under the debugger's limits on memory and file size.");
    struct error *error =
        keeps_history ? history_reader_open_ring(descriptor, stand_in.program, &follower->reader)
                      : NULL;
    close(descriptor);
    TRY(error);
    stand_in_enter();
    stand_in_try(runtime->start());
    TRY(stand_in_leave());
    return read_history(follower);
}

struct error *follower_create(struct program *program, struct traps *traps, bool keeps_history,
                              struct follower **follower)
{
    const struct runtime_follower *runtime = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(runtimes); i++)
        runtime = g_str_equal(runtimes[i]->name, program->process.runtime) ? runtimes[i] : runtime;
    if (!runtime)
        return error_new("%s cannot be recorded through breakpoints.", program->process.runtime);
    if (current)
        return error_new("another inferior is being recorded through breakpoints.");
    current = *follower = g_new(struct follower, 1);
    *current = (struct follower){traps, false, g_hash_table_new_full(NULL, NULL, NULL, g_free),
                                 g_array_new(false, false, sizeof(struct open_call))};
    stand_in_start(program, keeps_history);
    struct error *error = start(current, runtime, keeps_history);
    if (error)
        g_clear_pointer(follower, follower_destroy);
    return error;
}

void follower_retire(struct follower *follower)
{
    follower->is_on = false;
    if (follower != current)
        return;
    ring_close();
    stand_in_stop();
    current = NULL;
}

void follower_destroy(struct follower *follower)
{
    follower_retire(follower);
    g_clear_pointer(&follower->reader, history_reader_destroy);
    g_hash_table_unref(follower->own_traps);
    g_array_unref(follower->open_calls);
    g_free(follower);
}

void follower_turn(struct follower *follower, bool is_on)
{
    if (follower->is_on == is_on)
        return;
    follower->is_on = is_on;
    GHashTableIter each;
    g_hash_table_iter_init(&each, follower->own_traps);
    for (void *at = NULL, *trap = NULL; g_hash_table_iter_next(&each, &at, &trap);)
        (is_on ? traps_add : traps_remove)(follower->traps, GPOINTER_TO_SIZE(at),
                                           ((struct trap *)trap)->size);
    /* Other threads may be in the middle of pauses whose ends will not be seen. */
    g_array_set_size(follower->open_calls, 0);
    g_hash_table_remove_all(stand_in.thread_states);
}

struct error *follower_hit(struct follower *follower, address at, int64_t held_ns)
{
    const struct trap *found = g_hash_table_lookup(follower->own_traps, GSIZE_TO_POINTER(at));
    if (!found || !follower->is_on)
        return NULL;
    struct trap trap = *found;
    stand_in.held_ns = held_ns;
    stand_in_enter();
    end_calls(follower, at);
    if (trap.handler)
        trap.handler(trap.argument);
    stand_in_try(read_history(follower));
    return stand_in_leave();
}

const struct history *follower_history(const struct follower *follower)
{
    return follower->reader ? &follower->history : NULL;
}

int64_t follower_pause_ns(const struct follower *follower)
{
    return follower == current ? ring_pause_ns() : 0;
}
