#include "inspector/process/leases.h"

#include "inspector/process/attach.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

enum { NS_PER_US = 1000, RENEWAL_INTERVAL_US = SAMPLING_LEASE_NS / NS_PER_US / 10 };

struct lease {
    int memory; /* /proc/PID/mem, which cannot reach the program that follows an exec */
    address deadline;
};

struct leases {
    GMutex mutex;
    GCond is_ending;
    GArray *all; /* NULL tells the thread to end */
    GThread *thread;
};

static bool set_deadline(const struct lease *lease, int64_t deadline_ns)
{
    return pwrite(lease->memory, &deadline_ns, sizeof deadline_ns, (off_t)lease->deadline) ==
           sizeof deadline_ns;
}

static bool renew(const struct lease *lease)
{
    return set_deadline(lease, g_get_monotonic_time() * NS_PER_US + SAMPLING_LEASE_NS);
}

static void close_lease(void *lease)
{
    close(((struct lease *)lease)->memory);
}

static void *keep_renewing(void *argument)
{
    struct leases *leases = argument;
    g_mutex_lock(&leases->mutex);
    while (leases->all) {
        for (size_t i = leases->all->len; i-- > 0;) {
            if (!renew(&g_array_index(leases->all, struct lease, i)))
                g_array_remove_index_fast(leases->all, i);
        }
        g_cond_wait_until(&leases->is_ending, &leases->mutex,
                          g_get_monotonic_time() + RENEWAL_INTERVAL_US);
    }
    g_mutex_unlock(&leases->mutex);
    return NULL;
}

struct leases *leases_create(void)
{
    struct leases *leases = g_new0(struct leases, 1);
    g_mutex_init(&leases->mutex);
    g_cond_init(&leases->is_ending);
    leases->all = g_array_new(false, false, sizeof(struct lease));
    g_array_set_clear_func(leases->all, close_lease);
    /* The drain and ptrace wait for signals, which the new thread must not take. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    leases->thread = g_thread_new("leases", keep_renewing, leases);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return leases;
}

/* Takes the deadline that is longest past, so that another gcwhy keeps its own. */
static bool choose_deadline(struct lease *lease, address deadlines)
{
    int64_t all[MAX_LEASES];
    if (pread(lease->memory, all, sizeof all, (off_t)deadlines) != sizeof all)
        return false;
    size_t earliest = 0;
    for (size_t i = 1; i < MAX_LEASES; i++)
        earliest = all[i] < all[earliest] ? i : earliest;
    lease->deadline = deadlines + earliest * sizeof *all;
    return true;
}

/* The memory is opened before the control page is looked up, so an exec in between is harmless. */
static struct error *open_lease(struct target *target, struct lease *lease)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/mem", target_info(target)->pid);
    lease->memory = open(path, O_RDWR | O_CLOEXEC);
    if (lease->memory < 0)
        return error_new("cannot open %s: %s.", path, g_strerror(errno));
    TRY(target_refresh(target));
    address control = attach_find_control(target);
    if (control &&
        choose_deadline(lease, control + offsetof(struct control, sampling.deadlines_ns)) &&
        renew(lease))
        return NULL;
    return error_new("it has ended, or called exec.");
}

struct error *leases_grant(struct leases *leases, struct target *target)
{
    struct lease lease;
    struct error *error = open_lease(target, &lease);
    if (error) {
        if (lease.memory >= 0)
            close_lease(&lease);
        return error;
    }
    g_mutex_lock(&leases->mutex);
    g_array_append_val(leases->all, lease);
    g_mutex_unlock(&leases->mutex);
    return NULL;
}

void leases_destroy(struct leases *leases)
{
    g_mutex_lock(&leases->mutex);
    g_autoptr(GArray) all = g_steal_pointer(&leases->all);
    g_cond_signal(&leases->is_ending);
    g_mutex_unlock(&leases->mutex);
    g_thread_join(leases->thread);
    for (size_t i = 0; i < all->len; i++)
        set_deadline(&g_array_index(all, struct lease, i), 0);
    g_mutex_clear(&leases->mutex);
    g_cond_clear(&leases->is_ending);
    g_free(leases);
}
