/* A runtime's GC counters and settings. The reader takes them from the inspected program, and the
 * recorder from its own process at exit, so this uses no library. Strings are never freed. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct counter {
    const char *name; /* as the runtime calls it */
    int64_t value;
    const char *unit;   /* "words", or NULL for a plain count */
    const char *caveat; /* NULL when the value is exact; else why it is not */
};

struct setting {
    const char *name;
    int64_t value;
    double fraction; /* used instead of `value` unless it is 0 */
    const char *unit;
    const char *origin; /* "default", "environment" or "program"; NULL when unknown */
    const char *set_by; /* how to change it: "OCAMLRUNPARAM=s or Gc.set" */
};

enum { MAX_COUNTERS = 32, MAX_SETTINGS = 32 };

struct figures {
    int64_t heap_size; /* bytes that the collector holds, in use or free; 0 when unknown */
    size_t counter_count, setting_count;
    struct counter counters[MAX_COUNTERS];
    struct setting settings[MAX_SETTINGS];
};

static inline void figures_add_counter(struct figures *figures, struct counter counter)
{
    if (figures->counter_count < MAX_COUNTERS)
        figures->counters[figures->counter_count++] = counter;
}

static inline void figures_add_setting(struct figures *figures, struct setting setting)
{
    if (figures->setting_count < MAX_SETTINGS)
        figures->settings[figures->setting_count++] = setting;
}
