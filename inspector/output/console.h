/* Sends output to a terminal, a pipe or GDB. Names from the target are untrusted, so control
 * characters other than the newline are escaped, except in data for a file or a pipe. */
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
    struct terminal terminal, message_terminal; /* of the report; of warnings and errors */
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
void console_write_coloured(struct console *console, enum colour colour, const char *text);
void console_write_data(struct console *console, const char *text);

/* Writes a coloured prefix, such as "note: ", and a line of text that wraps under itself. */
void console_write_line(struct console *console, enum colour colour, const char *lead,
                        const char *text);
void console_flush(struct console *console);

/* Calls the sink with no text, so that GDB can report Ctrl-C. */
bool console_poll_closed(struct console *console);

/* Shows a progress line if gcwhy is in the terminal's foreground. Any other output clears it. */
void console_show_progress(struct console *console, const char *task, double share);
void console_clear_progress(struct console *console);

/* These write to the streams for warnings and errors, not to the report's stream. */
void console_note(struct console *console, const char *message);
void console_warn(struct console *console, const char *message);
void console_error(struct console *console, const struct error *error);

/* Appends any bytes as one line of UTF-8, with control characters escaped as in \x1b. */
void append_printable(GString *out, const char *text);
