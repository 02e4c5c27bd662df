/* Writes a self-contained HTML page. Each chart is embedded as JSON, which page.js draws as SVG. */
#pragma once

#include "inspector/exports/profile.h"

#include <zlib.h>

#define PAGE_PATTERN "\\A<!DOCTYPE html>\\n<!-- Written by gcwhy"

/* `body` is HTML, and `title` is plain text. */
void page_write(gzFile file, const char *title, const char *body);

/* The mark, such as "~", stands before each amount. */
void page_add_flame_graph(GString *body, const struct profile *profile, const char *mark);

enum { TIMELINE_PROCESSES = 8 }; /* the most processes whose memory is drawn */

/* Adds a chart of the pauses and the memory over time. */
struct error *page_add_timeline(GString *body, struct database *database, const char *mark);
