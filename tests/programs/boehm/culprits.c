/* Functions that trigger known numbers of collections, each on one line. */
#include "probe.h"

#include <pthread.h>
#include <string.h>

enum { ROUNDS = 12, THREADS = 3 };

void *volatile last;
static long events, starts;

#define BLAME(statement)                                                                           \
    do {                                                                                           \
        GC_word before = GC_get_gc_no();                                                           \
        while (GC_get_gc_no() < before + ROUNDS)                                                   \
            (statement);                                                                           \
        fact(__func__, "collections", (long)(GC_get_gc_no() - before));                            \
        fact(__func__, "line", __LINE__);                                                          \
    } while (0)

KEPT static void parse(void)
{
    BLAME(last = GC_malloc(48));
}

KEPT static void load(void)
{
    BLAME(last = GC_malloc_atomic(20000));
}

__attribute__((always_inline)) static inline void inlined(void)
{
    BLAME(last = GC_strdup("a string"));
}

KEPT static void render(void)
{
    inlined();
}

/* The compiler makes this a jump, so that it is on no stack. */
KEPT static void tidy(void)
{
    GC_gcollect_and_unmap();
}

static void *churn(void *unused)
{
    for (int i = 0; i < 40000; i++)
        last = GC_malloc(64);
    return unused;
}

static void run_threads(void)
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, churn, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static void on_event(GC_EventType event)
{
    events += event == GC_EVENT_RECLAIM_END;
}

static void on_start(void)
{
    starts++;
}

int main(int count, char **arguments)
{
    fact("callbacks", "were_set", GC_get_on_collection_event() || GC_get_start_callback());
    GC_set_on_collection_event(on_event);
    GC_set_start_callback(on_start);
    if (count > 1 && strcmp(arguments[1], "incremental") == 0)
        GC_enable_incremental();
    GC_INIT();
    parse();
    load();
    render();
    tidy();
    if (count > 1)
        run_threads();
    fact("callbacks", "are_kept",
         GC_get_on_collection_event() == on_event && GC_get_start_callback() == on_start);
    fact("callbacks", "events", events);
    fact("callbacks", "starts", starts);
    fact("total", "gc_no", (long)GC_get_gc_no());
    ready();
}
