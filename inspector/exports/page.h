/* One HTML file that needs nothing else. A chart is JSON, which page.js draws as SVG. */
#pragma once

#include "inspector/exports/profile.h"

#include <zlib.h>

#define PAGE_PATTERN "\\A<!DOCTYPE html>\\n<!-- Written by gcwhy"

/* The body is HTML, and the title text. */
void page_write(gzFile file, const char *title, const char *body);

/* The mark, such as "~", stands before each amount. */
void page_add_flame_graph(GString *body, const struct profile *profile, const char *mark);

enum { TIMELINE_PROCESSES = 8 }; /* whose memory is drawn */

/* The pauses and the memory of a narrowed database, over time. */
struct error *page_add_timeline(GString *body, struct database *database, const char *mark);
