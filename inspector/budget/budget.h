/* The figures that `gcwhy check` can limit, and the limits that users type. */
#pragma once

#include "inspector/source/source.h"

enum basis { FROM_COUNTS, FROM_PAUSES, FROM_PERCENTILES, FROM_SAMPLES, FROM_PROCESS, FROM_HEAP };

struct figure {
    const char *name;
    const char *key; /* in the row that its basis gives */
    enum basis basis;
    formatter *format;                  /* format_plain, format_size or format_duration */
    const char *sites_sql, *amount_sql; /* the second is nested in the first */
    formatter *site_format;
};

struct limit {
    const char *text; /* as the user typed it */
    const struct figure *figure;
    bool is_relative; /* to the earlier source: its figure times `factor`, plus `amount` */
    double factor;
    int64_t amount;
};

/* Appends a struct limit for each --max. In limits.c. */
struct error *limits_parse(const struct options *options, GArray *limits);

struct measurement {
    int64_t value;       /* -1 if the source lacks it */
    const char *gap;     /* a sentence on why the value is missing or covers only a part; or NULL */
    bool is_lower_bound; /* despite the gap, the true figure is no smaller */
    double standard_error; /* of an estimate from samples; else 0 */
    int64_t interval;      /* the bytes that each of those samples stands for; else 0 */
    int64_t counted;       /* the runtime's exact count in place of such an estimate, or -1 */
    json_t *sites;         /* rows of its sites_sql; NULL if they are unknown */
};

/* Opens the source, and appends a struct measurement for each limit. In measurements.c. */
GArray *measurements_create(void);
struct error *measurements_read(const struct invocation *invocation, const GArray *limits,
                                GArray *measurements);

/* The few sites whose amount has grown most, with the keys function, file, line, old, new and
 * change. `old_sites` is NULL to rank by size instead. `interval` is that of struct measurement. In
 * grown_sites.c. */
json_t *grown_sites(const json_t *old_sites, const json_t *new_sites, int64_t interval);
