/* Fragments malloc's heap in argv[1] threads, and reports jemalloc's own totals: first as they are,
 * and then with the thread caches emptied. With a second argument, the threads never rest. */
#include "probe.h"

#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { BLOCKS = 16000, PAGE = 4096 };

__attribute__((weak)) int mallctl(const char *name, void *old, size_t *old_size, void *new,
                                  size_t new_size);

static pthread_barrier_t barrier;
static int thread_count, is_busy;
static void *blocks[BLOCKS];

static size_t random_size(unsigned *seed)
{
    int bits = rand_r(seed) % 100 ? 1 + rand_r(seed) % 12 : 18;
    return 1 + rand_r(seed) % (1U << bits);
}

static void churn(void **own, int count, unsigned *seed)
{
    for (int i = 0; i < count; i++) {
        size_t size = random_size(seed);
        own[i] = memset(realloc(own[i], size), 1, size);
    }
    for (int i = 0; i < count; i++) {
        if (rand_r(seed) % 2) {
            free(own[i]);
            own[i] = NULL;
        }
    }
}

static void *work(void *number)
{
    unsigned seed = (uintptr_t)number;
    int count = BLOCKS / thread_count;
    void **own = blocks + seed * count;
    churn(own, count, &seed);
    pthread_barrier_wait(&barrier);
    while (is_busy)
        churn(own, count, &seed);
    pthread_barrier_wait(&barrier);
    mallctl("thread.tcache.flush", NULL, NULL, NULL, 0);
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    return NULL;
}

static long statistic(const char *name)
{
    size_t value = 0;
    if (mallctl(name, &value, &(size_t){sizeof value}, NULL, 0) != 0)
        abort();
    return (long)value;
}

static void report(const char *subject)
{
    fact(subject, "threads", thread_count); /* allocates the buffer of stdout */
    if (!mallctl)
        return;
    mallctl("epoch", NULL, NULL, &(uint64_t){1}, sizeof(uint64_t));
    fact(subject, "allocated", statistic("stats.allocated"));
    fact(subject, "active", statistic("stats.active"));
    fact(subject, "retained", statistic("stats.retained"));
    fact(subject, "unpurged",
         PAGE * (statistic("stats.arenas.4096.pdirty") + statistic("stats.arenas.4096.pmuzzy")));
}

int main(int count, char **arguments)
{
    GC_INIT();
    thread_count = (int)strtol(arguments[1], NULL, 10);
    is_busy = count > 2;
    void *volatile huge = malloc(9 << 20); /* jemalloc has an arena for such sizes */
    pthread_barrier_init(&barrier, NULL, thread_count + 1);
    for (uintptr_t i = 0; i < (uintptr_t)thread_count; i++)
        pthread_create(&(pthread_t){0}, NULL, work, (void *)i);
    pthread_barrier_wait(&barrier);
    report("cached");
    ready();
    if (!mallctl)
        _exit(0);
    pthread_barrier_wait(&barrier);
    mallctl("thread.tcache.flush", NULL, NULL, NULL, 0);
    pthread_barrier_wait(&barrier);
    report("flushed");
    ready();
    free(huge);
}
