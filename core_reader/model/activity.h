/* What a program's collector did, summed up for the rules of `explain` and for `tune`. A figure
 * that the source lacks is 0, so a rule that needs it finds nothing. Strings are interned. */
#pragma once

#include "core_reader/base/units.h"
#include "core_reader/model/figures.h"

/* The site with the largest part of some figure. */
struct top_site {
    const char *name; /* "Report.render (report.ml:41) via String.sub", or NULL */
    int64_t amount, total;
};

/* Some of the collections, and the pauses that they took. */
struct gc_work {
    int64_t collections, pause_ns;
    struct top_site site;
    bool is_extrapolated; /* events were lost: the pauses are scaled up, but not the count */
};

/* Major collections that the program did not ask for, and that had the same reason. */
struct major_group {
    const char *reason; /* in the runtime's own words, or NULL */
    bool has_compaction;
    struct gc_work work;
};

/* The time in which the first process's heap grew to its later size. */
struct startup {
    int64_t duration_ns, first_heap_size, last_heap_size;
    struct gc_work work;
};

struct resident_growth {
    int64_t pid, duration_ns; /* of the second half of the process's history */
    int64_t sizes[3];         /* at the start, in the middle and at the end of that half */
};

enum { MAX_MAJOR_GROUPS = 16 };

struct gc_activity {
    const struct runtime *runtime; /* of the process that paused most; may be NULL */
    const char *version;
    struct figures figures; /* of that process */
    char **environment;     /* that the program gets, or NULL if it is unknown */

    /* From the history. Times add up over the processes. */
    struct gc_work all, requested, external, other; /* by cause; the last three make up `all` */
    int64_t wall_ns, pause_cpu_ns, longest_pause_ns;
    double time_share; /* of the pauses in the CPU time, or else in the wall time */
    bool is_share_of_cpu;
    double wall_share;
    struct major_group majors[MAX_MAJOR_GROUPS];
    struct startup startup;
    struct resident_growth resident_growth;
    struct top_site allocator, promoter; /* in bytes, from samples */
    int64_t peak_heap_size;
    int64_t last_major_heap_size; /* after the last major collection that ended */
    int64_t since_last_major_ns;

    /* From the heap. Sizes include external memory. */
    int64_t reachable_size, garbage_size, resident_size;
    int64_t data_size; /* all memory but for code and the collector's tables */
};

/* The value of a counter or setting, or `otherwise` if the source lacks it. */
double activity_figure(const struct gc_activity *activity, const char *name, double otherwise);
int64_t activity_integer(const struct gc_activity *activity, const char *name, int64_t otherwise);

/* The share of the program's time that some of the pauses took. */
double activity_cost(const struct gc_activity *activity, int64_t pause_ns);

/* About how long some of the pauses would have been without waiting for a processor. */
int64_t activity_busy_ns(const struct gc_activity *activity, int64_t pause_ns);

/* Whether these pauses are long enough, by themselves and for the program, to act on. */
bool activity_is_costly(const struct gc_activity *activity, int64_t pause_ns);

/* "23.0% of the program's CPU time" */
const char *activity_cost_text(const struct gc_activity *activity, int64_t pause_ns);
