#include "core_reader/base/intern.h"

#include <glib.h>

/* GLib's own interning copies and leaks its table at every 2,048th string. */
const char *intern_bytes(const char *bytes)
{
    enum { CHUNK_SIZE = 64 << 10 };
    static GStringChunk *interned;
    if (!interned)
        interned = g_string_chunk_new(CHUNK_SIZE);
    return g_string_chunk_insert_const(interned, bytes);
}

const char *intern_text(const char *bytes)
{
    if (!bytes)
        return NULL;
    g_autofree char *text = g_utf8_make_valid(bytes, -1);
    return intern_bytes(text);
}

const char *intern_printf(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return intern_text(text);
}
