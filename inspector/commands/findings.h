/* What stands out in a source, in plain sentences. */
#pragma once

#include "inspector/source/source.h"

/* Appends each as an item of an HTML list. The source is narrowed, and its heap chosen if it has
 * one. */
struct error *append_findings(GString *html, const struct source *source,
                              const struct options *options);
