/* Renders a report's text and tables as HTML, with all text escaped. */
#pragma once

#include "inspector/output/table.h"

/* Longer text is cut to this many characters, which bounds a page's size. */
enum { LONGEST_HTML_TEXT = 1000 };

/* The tag is not escaped. */
void html_append_element(GString *out, const char *tag, const char *text);

/* The title may be NULL. A row's member "frames" unfolds from its last cell. */
void html_append_table(GString *out, const char *title, const struct column *columns,
                       struct table_style style, const json_t *rows);

void html_append_frames(GString *out, const json_t *frames);
