/* Threads allocate, while the main one loads, runs and unloads the given plugins in turn. */
#include "probe.h"

#include <dlfcn.h>
#include <pthread.h>

enum { THREADS = 3, ROUNDS = 10 };

static volatile int is_done;
void *volatile last;

static void *churn(void *unused)
{
    while (!is_done)
        last = GC_malloc(200);
    return unused;
}

int main(int count, char **arguments)
{
    GC_INIT();
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, churn, NULL);
    for (int i = 0; i < ROUNDS * (count - 1); i++) {
        void *plugin = dlopen(arguments[1 + i % (count - 1)], RTLD_NOW);
        if (!plugin)
            return 1;
        ((void (*)(void))dlsym(plugin, "run"))();
        GC_disable(); /* or libgc itself may scan the plugin's data as that is unmapped */
        dlclose(plugin);
        GC_enable();
    }
    is_done = 1;
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    fact("total", "gc_no", (long)GC_get_gc_no());
    ready();
}
