/* Where output goes: a terminal or pipe, or a debugger. No control character gets through it
 * but the newline, whatever a target's names hold; only data for a file or a pipe is exact. */
#pragma once

#include "core_reader/base/error.h"
#include "inspector/output/terminal.h"

enum stream {
    STREAM_REPORT,
    STREAM_WARNING,
    STREAM_ERROR, /* why the command failed */
};

/* Returns false when the reader has gone, and nothing more should be produced. */
typedef bool console_sink(enum stream stream, const char *text);

struct console {
    console_sink *sink;
    struct terminal terminal, message_terminal; /* of the report, and of the other streams */
    bool is_redirected;                         /* the report goes to a file or a pipe */
    GString *pending;
    bool is_closed;
    bool shows_progress;
};

struct console *console_create(console_sink *sink);

/* Also flushes. */
void console_destroy(struct console *console);
DEFINE_CLEANUP(console)

/* Buffers a piece of the report. */
void console_write(struct console *console, const char *text);
void console_printf(struct console *console, const char *format, ...) G_GNUC_PRINTF(2, 3);
void console_write_inked(struct console *console, enum ink ink, const char *text);
void console_write_data(struct console *console, const char *text);

/* Writes a lead, such as "note: ", and one line of text, which wraps with the lead's indentation.
 * The ink is the lead's. */
void console_write_line(struct console *console, enum ink ink, const char *lead, const char *text);
void console_flush(struct console *console);

/* Asks the sink without writing anything, so that a debugger can report Ctrl-C. */
bool console_poll_closed(struct console *console);

/* One line on the terminal, if we are in its foreground, which any other output clears. */
void console_show_progress(struct console *console, const char *task, double share);
void console_clear_progress(struct console *console);

/* These keep out of the report's stream. */
void console_note_aside(struct console *console, const char *message);
void console_warn(struct console *console, const char *message);
void console_error(struct console *console, const struct error *error);

/* Appends any bytes as one line of UTF-8, with what a terminal would act on written as \x1b. */
void append_printable(GString *out, const char *text);
