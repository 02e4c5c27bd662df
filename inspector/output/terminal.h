/* What a terminal can show: its width, and colour. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* All zeros for a pipe or a file. */
struct terminal {
    size_t width; /* 0 for no limit */
    bool has_colour;
};

struct terminal terminal_of(int descriptor);

enum ink { INK_PLAIN, INK_HEADING, INK_BAR, INK_NOTE, INK_WARNING, INK_ERROR };

/* What starts an ink and what ends it; both are empty without colour. */
const char *ink_start(struct terminal terminal, enum ink ink);
const char *ink_end(struct terminal terminal, enum ink ink);

/* The rest take one line of valid UTF-8. */
size_t display_width(const char *text);

enum long_words { KEEP_LONG_WORDS, BREAK_LONG_WORDS };

/* Takes from *text as much as fits the width, up to a space if there is one. The caller frees it.
 */
char *take_line(const char **text, size_t width, enum long_words long_words);
