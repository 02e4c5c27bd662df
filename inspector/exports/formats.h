/* The formats that other tools read. Each writes to a file of zlib's, compressed or not, whose
 * errors its owner checks at the end. */
#pragma once

#include "inspector/exports/profile.h"

#include <zlib.h>

/* Of a file's start, these match what the writers write, and little else. */
#define PPROF_PATTERN                                                                              \
    "\\A\\x0a\\x04\\x08\\x01\\x10\\x02\\x32\\x00" /* our strings come before the samples */
#define TRACE_PATTERN "\\A\\{\"traceEvents\":\\[\\n\\{\"name\":\"process_name\""

/* A line for each stack: its frames from the outermost, with semicolons between, and its amount. */
void folded_write(gzFile file, const struct profile *profile);

/* `overview` is the row of overview.sql, and `comments` an array of strings. */
void pprof_write(gzFile file, const struct profile *profile, const json_t *overview,
                 const json_t *comments);

/* The single events of a narrowed database, in Chrome's Trace Event Format. */
struct error *trace_write(gzFile file, struct database *database, const json_t *overview,
                          const json_t *comments);
