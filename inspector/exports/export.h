/* Reads a source and writes it in one of the formats of the export command. */
#pragma once

#include "inspector/exports/formats.h"
#include "inspector/reports/heap.h"

struct error *export_database(const struct invocation *invocation);

/* An export in any format but the database. */
struct export_job {
    const struct invocation *invocation;
    struct source *source; /* connected, but not loaded yet */
    gzFile file;
    json_t *contents; /* the exporter describes what it wrote here for JSON, */
    GString *summary; /* and here for text */
};

typedef struct error *exporter(const struct export_job *job);
exporter export_folded, export_pprof, export_trace, export_page;

/* Sets *kind from --profile, or to NULL without that option. */
struct error *choose_profile(const struct options *options, const struct profile_kind **kind);

/* The prefix of a profile's amounts: ESTIMATE_MARK, LOWER_BOUND_MARK or "". */
const char *profile_mark(const struct source *source, const struct profile_kind *kind);
