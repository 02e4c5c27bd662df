/* The formats of the export command. */
#pragma once

#include "inspector/exports/profile.h"
#include "inspector/source/heap_source.h"

#include <zlib.h>

struct error *export_database(const struct invocation *invocation);

/* An export in any other format. */
struct export
{
    const struct invocation *invocation;
    struct source *source; /* connected, and not loaded yet */
    gzFile file;
    /* What the format says of its contents: members for JSON, and words for people. */
    json_t *contents;
    GString *summary;
};

typedef struct error *exporter(const struct export *export);
exporter export_folded, export_pprof, export_trace, export_page;

/* Leaves *kind NULL if the options name none. */
struct error *choose_profile(const struct options *options, const struct profile_kind **kind);

/* Of a narrowed source that has what the kind needs. It adds the caveats to the report. */
struct error *build_profile(struct source *source, const struct invocation *invocation,
                            const struct profile_kind *kind, struct profile **profile);

/* What stands before its amounts, if they are estimates or lower bounds. */
const char *profile_mark(const struct source *source, const struct profile_kind *kind);
