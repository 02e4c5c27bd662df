/* Writers for the file formats that other tools read. Each writes to a gzFile, which need not be
 * compressed. The caller checks the gzFile for errors at the end. */
#pragma once

#include "inspector/exports/profile.h"

#include <zlib.h>

/* Regular expressions that recognise the start of a file that gcwhy wrote. */
#define PPROF_PATTERN                                                                              \
    "\\A\\x0a\\x04\\x08\\x01\\x10\\x02\\x32\\x00" /* gcwhy writes its strings first */
#define TRACE_PATTERN "\\A\\{\"traceEvents\":\\[\\n\\{\"name\":\"process_name\""

/* A line for each stack: its frames from the outermost, with semicolons between, and its amount. */
void folded_write(gzFile file, const struct profile *profile);

/* `overview` is the row of overview.sql, and `comments` an array of strings. */
void pprof_write(gzFile file, const struct profile *profile, const json_t *overview,
                 const json_t *comments);

/* Writes the collections and pauses in the scope, in Chrome's Trace Event Format. */
struct error *trace_write(gzFile file, struct database *database, const json_t *overview,
                          const json_t *comments);
