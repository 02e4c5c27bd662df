/* Finds a terminal's width and colour support, and measures and wraps text for it. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* All zeros for a pipe or a file. */
struct terminal {
    size_t width; /* 0 for no limit */
    bool has_colour;
};

struct terminal terminal_of(int descriptor);

enum colour { COLOUR_PLAIN, COLOUR_HEADING, COLOUR_BAR, COLOUR_NOTE, COLOUR_WARNING, COLOUR_ERROR };

/* The escape sequences that start and end a colour. Both are empty if the terminal has no
 * colour. */
const char *colour_start(struct terminal terminal, enum colour colour);
const char *colour_end(struct terminal terminal, enum colour colour);

/* The functions below take one line of valid UTF-8. */
size_t display_width(const char *text);

enum long_words { KEEP_LONG_WORDS, BREAK_LONG_WORDS };

/* Removes the first line from *text, broken at a space if possible. The caller frees the line. */
char *take_line(const char **text, size_t width, enum long_words long_words);
