/* Finds the program's libgc, and the functions of it that the recorder uses. */
#pragma once

#include "core_reader/arch/arch.h"
#include "core_reader/boehm/common.h"
#include "core_reader/boehm/figures.h"
#include "inspector/recorder/tracking/boehm/collections.h"

typedef void event_callback(enum gc_event event);
typedef void start_callback(void);
typedef int roots_callback(const char *module, void *start, size_t size);

struct time_limit {
    unsigned long ms, ns;
};

extern struct libgc {
    /* These take no lock, so a callback may use them. */
    unsigned (*GC_get_version)(void);
    uint64_t (*GC_get_gc_no)(void);
    size_t (*GC_get_heap_size)(void), (*GC_get_free_bytes)(void), (*GC_get_total_bytes)(void);
    int (*GC_is_init_called)(void), (*GC_is_incremental_mode)(void);
    void *(*GC_base)(const void *inside);
    size_t (*GC_size)(const void *object);
    int (*GC_is_marked)(const void *object);
    struct time_limit (*GC_get_time_limit_tv)(void);                            /* from 8.2 */
    size_t (*GC_get_prof_stats_unsafe)(struct boehm_stats *stats, size_t size); /* with threads */

    size_t (*GC_get_prof_stats)(struct boehm_stats *stats, size_t size);
    void (*GC_set_on_collection_event)(event_callback *callback);
    event_callback *(*GC_get_on_collection_event)(void);
    void (*GC_set_start_callback)(start_callback *callback);
    start_callback *(*GC_get_start_callback)(void);
    void (*GC_register_has_static_roots_callback)(roots_callback *callback);
    void (*GC_disable)(void), (*GC_enable_incremental)(void);
    void (*GC_set_time_limit_tv)(struct time_limit limit); /* from 8.2 */

    /* Never called; only recognized on stacks. */
    const void *GC_init, *GC_gcollect, *GC_try_to_collect, *GC_collect_a_little;
    const void *GC_start_incremental_collection; /* from 8.2 */

    const void *setting_symbols[BOEHM_SETTING_COUNT]; /* NULL for a missing symbol */
    bool is_in_executable;
    char version[16];
    struct unsupported_options unsupported_options;
} libgc;

/* False if the program has no libgc, or after refusing an unsupported libgc. */
bool libgc_find(void);

/* Looks up a function in a shared libgc. Returns NULL if there is none. */
void *libgc_shared_symbol(const char *name);

/* The first outside address that a short libgc function uses with this operation, or NULL. */
void *libgc_operand(const void *function, enum operation operation);
