/* Uses malloc in many ways, and reports glibc's own figures.
 * usage: mallocs THREADS BLOCKS [exit | busy | sbrk | blocked_brk | zeros]
 * THREADS counts the main thread. BLOCKS is for each thread. */
#include "probe.h"

#include <malloc.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#if !__GLIBC_PREREQ(2, 33)
#define mallinfo2 mallinfo
#endif

enum { KIB = 1 << 10, MIB = 1 << 20, PAGE = 4096 };
enum { CACHED_SIZES = 64, CACHE_DEPTH = 7 }; /* the test sets the depth with a tunable */

static const char *mode = "";
static long block_count;
static pthread_barrier_t barrier;
static void *volatile last_block;

static bool is_mode(const char *name)
{
    return strcmp(mode, name) == 0;
}

/* The fuzzer edits the words that are not zero, which should be malloc's own. */
KEPT static void *filled(size_t size)
{
    return last_block = memset(malloc(size), is_mode("zeros") ? 0 : 'x', size);
}

/* Leaves every bin of this thread's cache full, and returns the size of the chunks in it. */
static long fill_cache(void)
{
    long total = 0;
    void *blocks[CACHED_SIZES][4 * CACHE_DEPTH];
    for (size_t bin = 0; bin < CACHED_SIZES; bin++) {
        for (size_t i = 0; i < sizeof blocks[0] / sizeof(void *); i++)
            blocks[bin][i] = filled(24 + 16 * bin);
    }
    for (size_t bin = 0; bin < CACHED_SIZES; bin++) {
        for (size_t i = 0; i < sizeof blocks[0] / sizeof(void *); i++)
            free(blocks[bin][i]);
        total += CACHE_DEPTH * (long)(32 + 16 * bin);
    }
    return total;
}

static void fragment(unsigned seed)
{
    void **blocks = calloc(block_count, sizeof *blocks);
    for (long i = 0; i < block_count; i++)
        blocks[i] = filled(1 + rand_r(&seed) % (i % 64 ? 120 : 4000));
    for (long i = 0; i < block_count; i++) {
        if (rand_r(&seed) % 3 == 0)
            free(blocks[i]);
    }
}

static void churn(unsigned seed)
{
    enum { SLOTS = 512 };
    void *blocks[SLOTS] = {0};
    for (;;) {
        void **slot = &blocks[rand_r(&seed) % SLOTS];
        size_t size = 1 + rand_r(&seed) % (rand_r(&seed) % 50 ? 2000 : 4 * MIB);
        if (rand_r(&seed) % 8 == 0) {
            *slot = realloc(*slot, size);
        } else {
            free(*slot);
            *slot = rand_r(&seed) % 8 ? malloc(size) : memalign(256, size);
        }
        if (rand_r(&seed) % 1000 == 0)
            malloc_trim(0);
    }
}

static void *work(void *number)
{
    fragment((uintptr_t)number);
    if ((uintptr_t)number == 1) { /* more than one heap of an arena holds */
        for (int i = 0; i < 700; i++)
            last_block = malloc(100 * (size_t)KIB);
    }
    fill_cache();
    pthread_barrier_wait(&barrier);
    if (is_mode("busy"))
        churn((uintptr_t)number);
    while (!is_mode("exit"))
        pause();
    return NULL;
}

static void map_chunks(void)
{
    fact("mapped", "address", (long)filled(2 * (size_t)MIB));
    for (size_t alignment = 32; alignment <= MIB; alignment *= 8)
        last_block = memalign(alignment, MIB);
    last_block = realloc(memalign(PAGE, MIB), 3 * (size_t)MIB);
}

/* Takes memory after the main arena's, and returns how much of that malloc will count. */
static long interrupt_main_arena(void)
{
    enum { SIZE = 3 * MIB + 8 };
    if (is_mode("blocked_brk"))
        last_block = mmap(sbrk(0), PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    if (!is_mode("sbrk"))
        return 0;
    memset(sbrk(SIZE), '1', SIZE);
    return SIZE;
}

int main(int count, char **arguments)
{
    long thread_count = strtol(arguments[1], NULL, 10);
    block_count = strtol(arguments[2], NULL, 10);
    mode = count > 3 ? arguments[3] : "";
    GC_INIT();
    last_block = GC_MALLOC(100);
    map_chunks();
    fact("run", "address", (long)filled(5000));
    for (int i = 0; i < 600; i++)
        filled(5000);
    fact("malloc", "foreign", interrupt_main_arena());

    pthread_t threads[thread_count];
    pthread_barrier_init(&barrier, NULL, thread_count);
    for (long i = 1; i < thread_count; i++)
        pthread_create(&threads[i], NULL, work, (void *)i); // NOLINT(performance-no-int-to-ptr)
    pthread_barrier_wait(&barrier);
    for (long i = 1; is_mode("exit") && i < thread_count; i++)
        pthread_join(threads[i], NULL);
    fragment(0);
    fact("malloc", "cached", fill_cache() * (is_mode("exit") ? 1 : thread_count));

    struct mallinfo2 info = mallinfo2();
    fact("malloc", "used", (long)info.uordblks + (long)info.hblkhd);
    fact("malloc", "free", (long)info.fordblks);
    fact("malloc", "mapped", (long)info.hblkhd);
    if (is_mode("busy")) {
        announce();
        churn(0);
    }
    ready();
    return 0;
}
