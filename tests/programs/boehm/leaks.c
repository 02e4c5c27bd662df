/* Leaks of different sizes, each held in another way. Nothing else holds them. */
#include "probe.h"

#include <gc/gc_inline.h>
#include <gc/gc_typed.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>

struct entry {
    long id;
    char *name;
    struct entry *next;
    double weight;
};

struct entry *cache;
char *cursor;       /* into the middle of its object */
void *excluded[64]; /* from the roots */
void *typed;
void *volatile last;
static __thread void *volatile of_thread;
static sem_t started;

/* A chain of objects that take `size` bytes each. GC_malloc would make a few of them larger. */
KEPT static void **chain(int count, size_t size)
{
    void **head = NULL;
    for (int i = 0; i < count; i++) {
        void **cell = GC_malloc_kind_global(size - 1, GC_I_NORMAL);
        *cell = head;
        head = cell;
    }
    return head;
}

KEPT static void fill_cache(int count)
{
    for (int i = 0; i < count; i++) {
        struct entry *entry = GC_malloc(sizeof *entry);
        *entry = (struct entry){i, GC_strdup("secret"), cache, 0.5};
        cache = entry;
    }
}

KEPT static void *serve(void *unused)
{
    void *volatile batch = chain(3000, 80);
    clear_stack();
    sem_post(&started);
    while (batch)
        pause();
    return unused;
}

/* Only its second word is a pointer. */
KEPT static void fill_typed(void)
{
    GC_word bitmap = 2;
    void **object = GC_malloc_explicitly_typed(16, GC_make_descriptor(&bitmap, 2));
    object[0] = chain(100, 176);
    object[1] = chain(500, 160);
    typed = object;
}

KEPT static void plant(void)
{
    fill_cache(20000);
    void **big = GC_malloc(20000);
    *big = chain(4000, 64);
    cursor = (char *)big + 10000;
    *(void *volatile *)GC_malloc_uncollectable(200) = chain(2000, 96);
    void **added = malloc(sizeof *added);
    GC_add_roots(added, added + 1);
    *added = chain(1000, 112);
    fill_typed();
}

KEPT static void make_garbage(void)
{
    GC_disable();
    excluded[0] = chain(300, 128);
    of_thread = chain(200, 144);
    for (int i = 0; i < 50; i++)
        GC_free(GC_malloc(191));
}

static void finalize(void *object, void *data)
{
    (void)object;
    (void)data;
}

/* libgc never frees a cycle that has a finalizer. */
KEPT static void make_cycles(void)
{
    for (int i = 0; i < 100; i++) {
        void **cycle = chain(2, 224);
        *(void *volatile *)*cycle = cycle;
        GC_register_finalizer(cycle, finalize, NULL, NULL, NULL);
    }
}

KEPT static void write_after_free(void)
{
    long *volatile object = GC_malloc(500);
    GC_free(object);
    *object = 123456789;
    fact("freed", "address", (long)object);
}

void oracle_count(void);

int main(int count, char **arguments)
{
    GC_INIT();
    GC_set_warn_proc(GC_ignore_warn_proc); /* of the cycles */
    GC_expand_hp(8 << 20); /* libgc's variables hold what lies at the start of a new section */
    last = GC_malloc(10000);
    GC_exclude_static_roots(excluded, excluded + 64);
    pthread_t thread;
    sem_init(&started, 0, 0);
    pthread_create(&thread, NULL, serve, NULL);
    while (sem_wait(&started) != 0) {
    }
    plant();
    make_cycles();
    clear_stack();
    oracle_count();
    const char *variant = count > 1 ? arguments[1] : "";
    if (strcmp(variant, "garbage") == 0)
        make_garbage();
    if (strcmp(variant, "broken") == 0)
        write_after_free();
    if (strcmp(variant, "busy") == 0) {
        announce();
        for (;;)
            GC_gcollect();
    }
    clear_stack();
    struct GC_prof_stats_s stats;
    GC_get_prof_stats(&stats, sizeof stats);
    fact("stats", "gc_no", (long)stats.gc_no);
    fact("stats", "heapsize_full", (long)stats.heapsize_full);
    fact("stats", "free_bytes_full", (long)stats.free_bytes_full);
    fact("stats", "unmapped_bytes", (long)stats.unmapped_bytes);
    fact("stats", "bytes_allocd_since_gc", (long)stats.bytes_allocd_since_gc);
    fact("stats", "allocd_bytes_before_gc", (long)stats.allocd_bytes_before_gc);
    fact("stats", "total_bytes", (long)GC_get_total_bytes());
    ready();
}
