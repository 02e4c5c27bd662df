/* Allocates in each of libgc's ways, and tells the bytes that each line got and keeps. */
#include "probe.h"

#include <gc/gc_gcj.h>
#include <gc/gc_inline.h>
#include <gc/gc_typed.h>
#include <stdlib.h>

enum { UNCOLLECTABLE = 2 };

static long count;
static void **kept; /* a root, so that its own size is no site's */
static long kept_count;
static GC_descr descriptor;
static GC_word gcj_type[2];

/* libgc clears `hidden` when the object dies. A stale word may keep one that was dropped. */
static struct link {
    void *hidden;
    const char *site;
    long size;
} * links, *next_link;

/* Returns its size. Every fourth object stays. */
static long watch(const char *site, void *object, long number)
{
    void *base = GC_base(object);
    long size = (long)GC_size(base);
    if (number % 4 == 0) {
        kept[kept_count++] = object;
    } else if (GC_get_kind_and_size(base, NULL) == UNCOLLECTABLE) {
        GC_free(object);
        return size;
    }
    *next_link = (struct link){(void *)GC_HIDE_POINTER(base), site, size};
    GC_general_register_disappearing_link(&next_link++->hidden, base);
    return size;
}

static void tell_live_bytes(void)
{
    for (const struct link *link = links; link < next_link;) {
        const char *site = link->site;
        long live = 0;
        for (; link < next_link && link->site == site; link++)
            live += link->hidden ? link->size : 0;
        fact(site, "live", live);
    }
}

#define SITE(name, call)                                                                           \
    KEPT static void name(void)                                                                    \
    {                                                                                              \
        long bytes = 0;                                                                            \
        for (long i = 1; i <= count; i++)                                                          \
            bytes += watch(#name, call, i);                                                        \
        fact(#name, "bytes", bytes);                                                               \
        fact(#name, "line", __LINE__);                                                             \
    }

KEPT static void *seed(void)
{
    void *volatile object = GC_malloc(8);
    return object;
}

static void *(*volatile through_pointer)(size_t) = GC_malloc;

SITE(normal, GC_malloc(40))
SITE(atomic, GC_malloc_atomic(100))
SITE(large, GC_malloc(3000))
SITE(uncollectable, GC_malloc_uncollectable(64))
SITE(grown, GC_realloc(seed(), 200))
SITE(typed, GC_malloc_explicitly_typed(56, descriptor))
SITE(gcj, GC_gcj_malloc(72, gcj_type))
SITE(copied, GC_strdup("a string of thirty-three letters."))
SITE(debugged, GC_debug_malloc(24, "here", 1))
SITE(indirect, through_pointer(88))

KEPT static void batched(void)
{
    long bytes = 0;
    for (long i = 0; i < count / 50; i++) {
        for (void *object = GC_malloc_many(47); object; object = GC_NEXT(object))
            bytes += (long)GC_size(object);
    }
    fact("batched", "bytes", bytes);
}

int main(int argument_count, char **arguments)
{
    GC_INIT();
    GC_init_gcj_malloc(0, NULL);
    GC_word bitmap = 2;
    descriptor = GC_make_descriptor(&bitmap, 2);
    count = argument_count > 1 ? strtol(arguments[1], NULL, 10) : 1;
    void (*const sites[])(void) = {normal, atomic, large,  uncollectable, grown,
                                   typed,  gcj,    copied, debugged,      indirect};
    kept = calloc(3 * count, sizeof *kept);
    links = next_link = calloc(10 * count, sizeof *links);
    GC_add_roots(kept, kept + 3 * count);
    for (size_t i = 0; i < sizeof sites / sizeof *sites; i++)
        sites[i]();
    batched();
    clear_stack();
    GC_gcollect();
    tell_live_bytes();
    ready();
}
