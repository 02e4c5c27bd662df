#include "inspector/process/process_tree.h"

#include "core_reader/model/runtime.h"
#include "core_reader/target/procfs.h"
#include "inspector/process/recorded.h"
#include "inspector/process/warnings.h"
#include "inspector/recorder/control.h"

#include <unistd.h>

enum {
    US_PER_MS = 1000,
    LOOK_INTERVAL_US = 100 * US_PER_MS,
    FIRST_TIMEOUT_US = 5000 * US_PER_MS,
    LATER_TIMEOUT_US = 200 * US_PER_MS, /* no ring is drained meanwhile */
    /* A runtime takes time to start, so the waits between them double, to 6 s in all. */
    ATTEMPTS = 6,
};

/* A process of the tree. An exec replaces it with a new member. */
struct member {
    int memory_watch;
    bool is_new; /* it started during the recording */
    bool is_recorded;
    bool lacks_sampling;
    int attempts;
    int64_t next_attempt;
};

struct process_tree {
    pid_t first;
    bool ignores_children;
    struct attach_options options;
    struct drain *drain;
    struct listener *listener;
    GPtrArray *warnings;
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

/* A first process that cannot be sampled is not recorded either. */
static struct error *record_first(struct process_tree *tree, struct program *program)
{
    bool wants_samples = tree->options.sampling_interval;
    if (wants_samples && !attach_find_control(program->target))
        TRY(attach_check_sampling(program));
    TRY(attach_recorder(program, &tree->options, &(int64_t){0}));
    if (wants_samples)
        TRY(attach_sampling(program, &tree->options));
    return drain_add(tree->drain, tree->listener, tree->first);
}

static struct error *record(struct process_tree *tree, struct program *program,
                            struct member *member, int64_t *missed)
{
    pid_t pid = target_info(program->target)->pid;
    bool is_drained = drain_has(tree->drain, pid);
    if (!is_drained)
        TRY(attach_recorder(program, &tree->options, missed));
    struct error *error = member->lacks_sampling ? attach_sampling(program, &tree->options) : NULL;
    member->lacks_sampling = error;
    if (!is_drained)
        error_keep_first(&error, drain_add(tree->drain, tree->listener, pid));
    return error;
}

static void attempt(struct process_tree *tree, pid_t pid, struct member *member)
{
    member->next_attempt = g_get_monotonic_time() + (LOOK_INTERVAL_US << ++member->attempts);
    struct program *program = NULL;
    if (!succeeded(live_program_open(pid, &program)))
        return; /* most programs have no runtime */
    int64_t missed = 0;
    CLEANUP(error) struct error *error = record(tree, program, member, &missed);
    live_program_close(program);
    g_autofree char *warning = g_strdup_printf(
        "it was found only after its exec, so its first collections are missing: %ld or more.",
        missed);
    if (member->is_new && missed > 0)
        drain_warn(tree->drain, pid, warning);
    /* The first failure may be that of a runtime which is only starting. */
    if (member->attempts == 3 && procfs_is_alive(pid))
        warnings_add(tree->warnings, g_steal_pointer(&error));
}

static void visit(struct process_tree *tree, pid_t pid, int64_t delay_us)
{
    struct member *member = g_hash_table_lookup(tree->members, GINT_TO_POINTER(pid));
    if (!member || !procfs_has_same_memory(member->memory_watch)) {
        member = g_new(struct member, 1);
        *member = (struct member){procfs_watch_memory(pid), tree->next_look != 0,
                                  .lacks_sampling = tree->options.sampling_interval,
                                  .next_attempt = g_get_monotonic_time() + delay_us};
        g_hash_table_insert(tree->members, GINT_TO_POINTER(pid), member);
        tree->unrecorded += member->is_new;
    }
    bool lacks_ring = !member->is_recorded && !drain_has(tree->drain, pid);
    if ((lacks_ring || member->lacks_sampling) && member->attempts < ATTEMPTS &&
        g_get_monotonic_time() >= member->next_attempt)
        attempt(tree, pid, member);
    if (!member->is_recorded && drain_has(tree->drain, pid)) {
        member->is_recorded = true;
        tree->unrecorded -= member->is_new;
    }
}

static gboolean has_ended(void *pid, void *member, G_GNUC_UNUSED void *data)
{
    int watch = ((const struct member *)member)->memory_watch;
    return (watch < 0 || !procfs_has_same_memory(watch)) && !procfs_is_alive(GPOINTER_TO_INT(pid));
}

/* A new child is left alone for a while, since most go on to exec or to end at once. */
static void look(struct process_tree *tree, int64_t delay_us)
{
    g_hash_table_foreach_remove(tree->members, has_ended, NULL);
    g_autoptr(GArray) pids = g_array_new(false, false, sizeof(pid_t));
    GHashTableIter each;
    g_hash_table_iter_init(&each, tree->members);
    for (void *pid = NULL; g_hash_table_iter_next(&each, &pid, NULL);)
        g_array_append_val(pids, (pid_t){GPOINTER_TO_INT(pid)});
    size_t known = pids->len;
    for (size_t i = 0; i < pids->len; i++) {
        pid_t pid = g_array_index(pids, pid_t, i);
        bool is_known = g_hash_table_contains(tree->members, GINT_TO_POINTER(pid));
        if ((i >= known && is_known) || pid == getpid())
            continue;
        visit(tree, pid, delay_us);
        if (!tree->ignores_children)
            procfs_add_children(pid, pids);
    }
    tree->next_look = g_get_monotonic_time() + LOOK_INTERVAL_US;
}

struct error *process_tree_create(const struct recording_options *options, struct drain *drain,
                                  struct listener *listener, struct leases *leases,
                                  GPtrArray *warnings, struct process_tree **tree)
{
    struct program *program = NULL;
    TRY(live_program_open(options->pid, &program));
    struct subscriber subscriber = {*listener_address(listener), options->drain.wants_last_heap};
    *tree = g_new(struct process_tree, 1);
    **tree = (struct process_tree){
        target_info(program->target)->pid,
        options->drain.only_process,
        {subscriber, FIRST_TIMEOUT_US, options->is_forced, options->sampling_interval, leases},
        drain,
        listener,
        warnings,
        g_hash_table_new_full(NULL, NULL, NULL, member_destroy)};
    struct error *error = record_first(*tree, program);
    live_program_close(program);
    (*tree)->options.timeout_us = LATER_TIMEOUT_US;
    visit(*tree, (*tree)->first, FIRST_TIMEOUT_US);
    struct member *first = g_hash_table_lookup((*tree)->members, GINT_TO_POINTER((*tree)->first));
    first->lacks_sampling = false;
    if (error)
        g_clear_pointer(tree, process_tree_destroy);
    else
        look(*tree, 0);
    return error;
}

bool process_tree_has_unrecorded(const struct process_tree *tree)
{
    return tree->unrecorded > 0;
}

void process_tree_destroy(struct process_tree *tree)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, tree->members);
    for (void *pid = NULL; g_hash_table_iter_next(&each, &pid, NULL);) {
        CLEANUP(target) struct target *target = NULL;
        if (succeeded(target_open_process(GPOINTER_TO_INT(pid), NULL, &target)))
            attach_disconnect(target, &tree->options.subscriber.address);
    }
    g_hash_table_unref(tree->members);
    g_free(tree);
}

int process_tree_poll(struct process_tree *tree)
{
    if (g_get_monotonic_time() >= tree->next_look)
        look(tree, LOOK_INTERVAL_US / 2);
    if (!g_hash_table_contains(tree->members, GINT_TO_POINTER(tree->first)) &&
        drain_poll(tree->drain) < 0)
        return -1;
    return (int)(MAX(tree->next_look - g_get_monotonic_time(), 0) / US_PER_MS + 1);
}
