/* Formats the values of a query's rows for people: durations, sizes, addresses and call sites. */
#pragma once

#include "core_reader/base/units.h"
#include "inspector/output/rows.h"

/* A formatter appends row[key] as printable text, and "-" for NULL. */
typedef void formatter(GString *out, const json_t *row, const char *key);

formatter format_plain;
formatter format_or_blank;    /* like format_plain, but nothing for NULL */
formatter format_duration;    /* "1.25 ms" */
formatter format_size;        /* "3.50 MiB" */
formatter format_address;     /* "0x7f3a5c0012a8" */
formatter format_change;      /* "+12" */
formatter format_size_change; /* "-3.50 MiB" */
formatter format_share;       /* "12.5%", from a fraction */
formatter format_clock;       /* "14:03:22.123456", in local time */
formatter format_date;        /* "2024-05-01 14:03:22" */

/* Like format_size, after ESTIMATE_MARK if the row's `is_estimate` is set. */
formatter format_marked_size;

/* "Report.render (report.ml:41) via String.sub". `key` names the function. The keys file, line,
 * via, other_vias, inexact and exact are optional. */
formatter format_site;

#define NO_STACK "(no stack)"
#define INEXACT_MARK "[inexact]"     /* a profile's frame for stacks whose `exact` is 0 */
#define UNCERTAIN_MARK "[uncertain]" /* of a holder or object whose `exact` is 0 */
#define ESTIMATE_MARK "~"

/* The file may be NULL, and the line 0. */
void append_frame(GString *out, const char *function, const char *file, int64_t line);

/* Returns a formatter's text, which the caller frees. */
char *formatted(formatter *format, const json_t *row, const char *key);

/* Cuts valid UTF-8 to `most` characters and "...". The caller frees the result. */
char *shortened(const char *text, long most);

/* Quotes a word for the shell only if it needs that. The caller frees the result. */
char *shell_quoted(const char *word);

/* "A=1 B=2", from a map of variables to their values. The caller frees the result. */
char *environment_line(json_t *environment);
