#include "inspector/process/family.h"

#include "core_reader/runtime.h"
#include "core_reader/stops.h"
#include "core_reader/target/procfs.h"
#include "inspector/process/problems.h"
#include "inspector/process/recorded.h"
#include "inspector/recorder/control.h"

#include <unistd.h>

enum {
    US_PER_MS = 1000,
    LOOK_INTERVAL_US = 100 * US_PER_MS,
    FIRST_PATIENCE_US = 5000 * US_PER_MS,
    LATER_PATIENCE_US = 200 * US_PER_MS, /* no ring is drained meanwhile */
    /* A runtime takes time to start, so the waits between them double, to 6 s in all. */
    ATTEMPTS = 6,
};

/* One program of a process. */
struct member {
    int memory_watch;
    bool is_new; /* it started during the recording */
    bool is_recorded;
    int attempts;
    int64_t next_attempt;
};

struct family {
    pid_t first;
    bool ignores_children;
    struct attach_options options;
    struct collector *collector;
    struct listener *listener;
    GPtrArray *problems;
    GHashTable *members; /* by pid */
    int64_t next_look;
    size_t unrecorded; /* of the new members */
};

static void member_destroy(void *argument)
{
    struct member *member = argument;
    if (member->memory_watch >= 0)
        close(member->memory_watch);
    g_free(member);
}

static struct error *record(struct family *family, struct program *program)
{
    pid_t pid = target_info(program->target)->pid;
    TRY(attach_recorder(program, &family->options));
    return collector_add(family->collector, family->listener, pid);
}

/* Those of a program that has not had a recorder from its start. */
static int64_t count_missed(struct program *program)
{
    struct meter meter = UNKNOWN_METER;
    if (!target_mapping_named(program->target, "/memfd:" CONTROL_NAME))
        succeeded(program->runtime->stops->read_meter(program, 0, &meter));
    return meter.collections;
}

static void attempt(struct family *family, pid_t pid, struct member *member)
{
    member->next_attempt = g_get_monotonic_time() + (LOOK_INTERVAL_US << ++member->attempts);
    struct program *program = NULL;
    if (!succeeded(live_program_open(pid, &program)))
        return; /* most have no runtime */
    int64_t missed = member->is_new ? count_missed(program) : 0;
    CLEANUP(error) struct error *error = record(family, program);
    live_program_close(program);
    g_autofree char *warning = g_strdup_printf(
        "it was found only after its exec, so its first collections are missing: %ld or more.",
        missed);
    if (!error && missed > 0)
        collector_warn(family->collector, pid, warning);
    /* The first failure may be that of a runtime which is only starting. */
    if (member->attempts == 3 && procfs_is_alive(pid))
        problems_add(family->problems, g_steal_pointer(&error));
}

static void visit(struct family *family, pid_t pid, int64_t delay_us)
{
    struct member *member = g_hash_table_lookup(family->members, GINT_TO_POINTER(pid));
    if (!member || !procfs_has_same_memory(member->memory_watch)) {
        member = g_new(struct member, 1);
        *member = (struct member){procfs_watch_memory(pid), family->next_look != 0,
                                  .next_attempt = g_get_monotonic_time() + delay_us};
        g_hash_table_insert(family->members, GINT_TO_POINTER(pid), member);
        family->unrecorded += member->is_new;
    }
    if (!member->is_recorded && !collector_has(family->collector, pid) &&
        member->attempts < ATTEMPTS && g_get_monotonic_time() >= member->next_attempt)
        attempt(family, pid, member);
    if (!member->is_recorded && collector_has(family->collector, pid)) {
        member->is_recorded = true;
        family->unrecorded -= member->is_new;
    }
}

static gboolean has_ended(void *pid, void *member, G_GNUC_UNUSED void *data)
{
    int watch = ((const struct member *)member)->memory_watch;
    return (watch < 0 || !procfs_has_same_memory(watch)) && !procfs_is_alive(GPOINTER_TO_INT(pid));
}

/* A new child is left alone for a while, since most go on to exec or to end at once. */
static void look(struct family *family, int64_t delay_us)
{
    g_hash_table_foreach_remove(family->members, has_ended, NULL);
    g_autoptr(GArray) pids = g_array_new(false, false, sizeof(pid_t));
    GHashTableIter each;
    g_hash_table_iter_init(&each, family->members);
    for (void *pid = NULL; g_hash_table_iter_next(&each, &pid, NULL);)
        g_array_append_val(pids, (pid_t){GPOINTER_TO_INT(pid)});
    size_t known = pids->len;
    for (size_t i = 0; i < pids->len; i++) {
        pid_t pid = g_array_index(pids, pid_t, i);
        bool is_known = g_hash_table_contains(family->members, GINT_TO_POINTER(pid));
        if ((i >= known && is_known) || pid == getpid())
            continue;
        visit(family, pid, delay_us);
        if (!family->ignores_children)
            procfs_add_children(pid, pids);
    }
    family->next_look = g_get_monotonic_time() + LOOK_INTERVAL_US;
}

struct error *family_create(const struct recording_options *options, struct collector *collector,
                            struct listener *listener, GPtrArray *problems, struct family **family)
{
    struct program *program = NULL;
    TRY(live_program_open(options->pid, &program));
    struct guest guest = {*listener_address(listener), options->collector.wants_last_heap};
    *family = g_new(struct family, 1);
    **family = (struct family){target_info(program->target)->pid,
                               options->collector.only_process,
                               {guest, FIRST_PATIENCE_US, options->is_forced},
                               collector,
                               listener,
                               problems,
                               g_hash_table_new_full(NULL, NULL, NULL, member_destroy)};
    struct error *error = record(*family, program);
    live_program_close(program);
    (*family)->options.patience_us = LATER_PATIENCE_US;
    visit(*family, (*family)->first, FIRST_PATIENCE_US);
    if (error)
        g_clear_pointer(family, family_destroy);
    else
        look(*family, 0);
    return error;
}

bool family_has_strangers(const struct family *family)
{
    return family->unrecorded > 0;
}

void family_destroy(struct family *family)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, family->members);
    for (void *pid = NULL; g_hash_table_iter_next(&each, &pid, NULL);) {
        CLEANUP(target) struct target *target = NULL;
        if (succeeded(target_open_process(GPOINTER_TO_INT(pid), NULL, &target)))
            attach_take_leave(target, &family->options.guest.address);
    }
    g_hash_table_unref(family->members);
    g_free(family);
}

int family_poll(struct family *family)
{
    if (g_get_monotonic_time() >= family->next_look)
        look(family, LOOK_INTERVAL_US / 2);
    if (!g_hash_table_contains(family->members, GINT_TO_POINTER(family->first)) &&
        collector_poll(family->collector) < 0)
        return -1;
    return (int)(MAX(family->next_look - g_get_monotonic_time(), 0) / US_PER_MS + 1);
}
