/* Names and rules for Ruby that the reader and the recorder share, so that their reports agree. The
 * recorder includes this, so it needs only libc. */
#pragma once

#include "core_reader/model/unsupported_options.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define RUBY_SUPPORTED_VERSIONS "3.1, 3.2, 3.3, 3.4 and 4.0"
#define RUBY_MODE "bytecode"
#define RUBY_SYMBOL_TABLE "the symbol table" /* the name of a holder */

/* The trace events of the instructions that end a class body, a method or a block. */
enum { RUBY_EVENTS_OF_LEAVING = 0x4 | 0x10 | 0x200 };

static const struct unsupported_options RUBY_UNSUPPORTED_OPTIONS = {
    .max_pause = "Ruby sizes its steps by work, not by time",
};

/* Whether a source file is built into Ruby, or is of its standard library or RubyGems. Gems lie
 * under ruby/gems/, and source_files.c decides about them. */
static inline bool ruby_file_is_library(const char *path)
{
    static const char versions[] = "/lib/ruby/";
    const char *found = strstr(path, versions);
    const char *folder = found ? found + strlen(versions) : "";
    return strncmp(path, "<internal:", strlen("<internal:")) == 0 ||
           (*folder >= '0' && *folder <= '9') || strstr(path, "/vendor_ruby/rubygems");
}

/* A collection's cause, from the reason that GC.latest_gc_info gives as :gc_by. */
static inline const char *ruby_cause(const char *gc_by)
{
    if (strcmp(gc_by, "newobj") == 0)
        return "allocation";
    if (strcmp(gc_by, "malloc") == 0)
        return "external";
    if (strcmp(gc_by, "method") == 0 || strcmp(gc_by, "capi") == 0)
        return "explicit";
    return strcmp(gc_by, "stress") == 0 ? "stress" : "other";
}
