/* Builds the lists of libgc's counters and settings, for the core reader and the recorder. */
#pragma once

#include "core_reader/model/figures.h"

#define BOEHM_UNKNOWN UINT64_MAX /* a counter that this libgc does not have */

/* libgc's struct GC_prof_stats_s. */
struct boehm_stats {
    uint64_t heapsize_full, free_bytes_full, unmapped_bytes;
    uint64_t bytes_allocd_since_gc, allocd_bytes_before_gc, non_gc_bytes, gc_no;
    uint64_t unused[3];
    uint64_t expl_freed_bytes_since_gc, obtained_from_os_bytes;
};

void boehm_add_counters(struct figures *figures, const struct boehm_stats *stats);

/* Where a setting is read: its variable, its getter, what its setter writes to, or GC_arrays. */
enum setting_access { BY_VARIABLE, BY_GETTER, BY_SETTER, IN_ARRAYS };

struct boehm_setting {
    const char *name;
    const char *symbol;
    enum setting_access access;
    size_t size;
    const char *variable; /* the environment variable, or NULL */
    const char *set_by;   /* how a user changes the setting */
    uint64_t standard;    /* the default; BOEHM_UNKNOWN if it depends on the machine or build */
    const char *unit;
    uint64_t addend; /* added to the value that libgc stores */
};

enum { BOEHM_SETTING_COUNT = 17 };
extern const struct boehm_setting BOEHM_SETTINGS[BOEHM_SETTING_COUNT];

/* `time_limit_ns` is the part of GC_get_time_limit_tv below a millisecond. `given` is the value of
 * the setting's environment variable, or NULL. */
void boehm_add_setting(struct figures *figures, const struct boehm_setting *source, uint64_t value,
                       uint64_t time_limit_ns, const char *given);
