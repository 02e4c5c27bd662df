#include "inspector/output/console.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

enum { FLUSH_SIZE = 16 * 1024 };

#define CLEAR_LINE "\r\033[K"

static void append_character(GString *out, gunichar character)
{
    if (character == '\n')
        g_string_append(out, "\\n");
    else if (g_unichar_iscntrl(character))
        g_string_append_printf(out, "\\x%02x", character);
    else if (g_unichar_type(character) == G_UNICODE_FORMAT) /* these can reorder a line */
        g_string_append_printf(out, "\\u%04x", character);
    else
        g_string_append_unichar(out, character);
}

static void append_escaped(GString *out, const char *text, bool keeps_newlines)
{
    while (*text) {
        if (g_ascii_isprint(*text) || (keeps_newlines && *text == '\n')) {
            g_string_append_c(out, *text++);
            continue;
        }
        gunichar character = g_utf8_get_char_validated(text, -1);
        if (g_unichar_validate(character)) {
            append_character(out, character);
            text = g_utf8_next_char(text);
        } else {
            g_string_append_printf(out, "\\x%02x", (unsigned char)*text++);
        }
    }
}

void append_printable(GString *out, const char *text)
{
    append_escaped(out, text, false);
}

struct console *console_create(console_sink *sink)
{
    struct console *console = g_new0(struct console, 1);
    console->sink = sink;
    console->pending = g_string_new(NULL);
    return console;
}

void console_destroy(struct console *console)
{
    console_flush(console);
    g_string_free(console->pending, true);
    g_free(console);
}

void console_show_progress(struct console *console, const char *task, double share)
{
    if (tcgetpgrp(STDERR_FILENO) != getpgrp())
        return;
    fprintf(stderr, share < 1 ? CLEAR_LINE "%s: %.0f%%" : CLEAR_LINE "%s", task, 100 * share);
    console->shows_progress = true;
}

void console_clear_progress(struct console *console)
{
    if (console->shows_progress)
        fputs(CLEAR_LINE, stderr);
    console->shows_progress = false;
}

void console_flush(struct console *console)
{
    console_clear_progress(console);
    if (console->pending->len > 0 && !console->is_closed)
        console->is_closed = !console->sink(STREAM_REPORT, console->pending->str);
    g_string_truncate(console->pending, 0);
}

bool console_poll_closed(struct console *console)
{
    if (!console->is_closed)
        console->is_closed = !console->sink(STREAM_REPORT, "");
    return console->is_closed;
}

static void flush_if_full(struct console *console)
{
    if (console->pending->len >= FLUSH_SIZE)
        console_flush(console);
}

void console_write(struct console *console, const char *text)
{
    append_escaped(console->pending, text, true);
    flush_if_full(console);
}

void console_write_coloured(struct console *console, enum colour colour, const char *text)
{
    g_string_append(console->pending, colour_start(console->terminal, colour));
    append_escaped(console->pending, text, true);
    g_string_append(console->pending, colour_end(console->terminal, colour));
}

void console_write_data(struct console *console, const char *text)
{
    if (console->is_redirected)
        g_string_append(console->pending, text);
    else
        append_escaped(console->pending, text, true);
    flush_if_full(console);
}

void console_printf(struct console *console, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    console_write(console, text);
}

static void append_line(GString *out, struct terminal terminal, enum colour colour,
                        const char *lead, const char *text)
{
    g_autoptr(GString) printable = g_string_new(NULL);
    append_printable(printable, text);
    g_string_append_printf(out, "%s%s%s", colour_start(terminal, colour), lead,
                           colour_end(terminal, colour));
    size_t indent = strlen(lead);
    size_t width = terminal.width > indent ? terminal.width - indent : SIZE_MAX;
    for (const char *rest = printable->str; *rest;) {
        g_autofree char *line = take_line(&rest, width, KEEP_LONG_WORDS);
        g_string_append(out, line);
        if (*rest)
            g_string_append_printf(out, "\n%*s", (int)indent, "");
    }
    g_string_append_c(out, '\n');
}

void console_write_line(struct console *console, enum colour colour, const char *lead,
                        const char *text)
{
    append_line(console->pending, console->terminal, colour, lead, text);
    flush_if_full(console);
}

void console_warn(struct console *console, const char *message)
{
    g_autoptr(GString) text = g_string_new(NULL);
    append_line(text, console->message_terminal, COLOUR_WARNING, "gcwhy: warning: ", message);
    console_flush(console);
    console->sink(STREAM_WARNING, text->str);
}

void console_note(struct console *console, const char *message)
{
    g_autoptr(GString) text = g_string_new(NULL);
    append_line(text, console->message_terminal, COLOUR_NOTE, "note: ", message);
    console_flush(console);
    console->sink(STREAM_WARNING, text->str);
}

void console_error(struct console *console, const struct error *error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    append_line(text, console->message_terminal, COLOUR_ERROR, "gcwhy: ", error->cause);
    if (error->advice)
        append_line(text, console->message_terminal, COLOUR_PLAIN, "       ", error->advice);
    console_flush(console);
    console->sink(STREAM_ERROR, text->str);
}
