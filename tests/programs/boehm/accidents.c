/* Memory that is kept by accident: by finalizers in cycles, and by numbers that look like
 * pointers. Beside it is memory that looks much the same, but is in use or will be freed. */
#include "probe.h"

typedef void registrar(void *, GC_finalization_proc, void *, GC_finalization_proc *, void **);

struct {
    void *windows[50];
    struct {
        unsigned long done, checksum;
    } stats;
    struct {
        void *value;
        unsigned long hash;
    } slots[2];
    struct {
        void **head, **tail;
    } queue;
} app;

static long pending;

static void finalize(void *object, void *data)
{
    (void)object;
    (void)data;
    pending--;
}

/* A list of objects with finalizers, whose last may point to its first. */
KEPT static void *make(registrar *add_finalizer, int length, int is_cycle)
{
    void **last = GC_malloc(200);
    void **first = last;
    for (int i = 0; i < length; i++) {
        if (i > 0) {
            void **added = GC_malloc(200);
            *added = first;
            first = added;
        }
        add_finalizer(first, finalize, NULL, NULL, NULL);
        pending++;
    }
    *last = is_cycle ? first : NULL;
    return first;
}

KEPT static void plant(void)
{
    for (int i = 0; i < 100; i++) {
        make(GC_register_finalizer, 1, 1);
        make(GC_register_finalizer, 2, 1);
        make(GC_register_finalizer_ignore_self, 2, 1);
        make(GC_register_finalizer_ignore_self, 1, 1);
        make(GC_register_finalizer_no_order, 2, 1);
        make(GC_register_finalizer, 2, 0);
        GC_register_finalizer(make(GC_register_finalizer, 1, 1), NULL, NULL, NULL, NULL);
        pending--;
    }
    for (int i = 0; i < 50; i++)
        app.windows[i] = make(GC_register_finalizer, 2, 1);
    pending -= 100;
    app.stats.checksum = (unsigned long)GC_malloc(200) + 37;
    app.queue.head = GC_malloc(200);
    *app.queue.head = app.queue.tail = GC_malloc(200);
    for (int i = 0; i < 2; i++) {
        app.slots[i].value = GC_malloc(200);
        app.slots[i].hash = (unsigned long)GC_malloc(200);
    }
}

int main(void)
{
    GC_INIT();
    GC_set_warn_proc(GC_ignore_warn_proc);
    GC_expand_hp(8 << 20);
    GC_disable();
    plant();
    clear_stack();
    ready();
    GC_enable();
    for (int i = 0; i < 4; i++) {
        GC_gcollect();
        GC_invoke_finalizers();
    }
    fact("finalizers", "never_run", pending);
    ready();
}
