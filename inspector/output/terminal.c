#include "inspector/output/terminal.h"

#include <string.h>
#include <sys/ioctl.h>

struct terminal terminal_of(int descriptor)
{
    struct winsize size;
    if (ioctl(descriptor, TIOCGWINSZ, &size) != 0)
        return (struct terminal){0};
    bool is_colour_unwanted = *(g_getenv("NO_COLOR") ?: "") || !g_strcmp0(g_getenv("TERM"), "dumb");
    return (struct terminal){size.ws_col, !is_colour_unwanted};
}

const char *colour_start(struct terminal terminal, enum colour colour)
{
    static const char *const SEQUENCES[] = {
        [COLOUR_PLAIN] = "",        [COLOUR_HEADING] = "\033[1m",    [COLOUR_BAR] = "\033[36m",
        [COLOUR_NOTE] = "\033[36m", [COLOUR_WARNING] = "\033[1;33m", [COLOUR_ERROR] = "\033[1;31m",
    };
    return terminal.has_colour ? SEQUENCES[colour] : "";
}

const char *colour_end(struct terminal terminal, enum colour colour)
{
    return terminal.has_colour && colour != COLOUR_PLAIN ? "\033[m" : "";
}

static size_t character_width(const char *text)
{
    if (g_ascii_isprint(*text))
        return 1;
    gunichar character = g_utf8_get_char(text);
    return g_unichar_iszerowidth(character) ? 0 : g_unichar_iswide(character) ? 2 : 1;
}

size_t display_width(const char *text)
{
    size_t width = 0;
    for (; *text; text = g_utf8_next_char(text))
        width += character_width(text);
    return width;
}

static const char *find_line_end(const char *text, size_t width, enum long_words long_words)
{
    const char *word_end = NULL;
    size_t used = 0;
    const char *at = text;
    for (; *at; at = g_utf8_next_char(at)) {
        if (*at == ' ' && at > text && at[-1] != ' ')
            word_end = at;
        used += character_width(at);
        if (used > width && word_end)
            return word_end;
        if (used > width && at > text && long_words == BREAK_LONG_WORDS)
            break;
    }
    return at;
}

char *take_line(const char **text, size_t width, enum long_words long_words)
{
    const char *end = find_line_end(*text, width, long_words);
    char *line = g_strndup(*text, end - *text);
    *text = end + strspn(end, " ");
    return line;
}
