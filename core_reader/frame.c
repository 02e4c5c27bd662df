#include "core_reader/frame.h"

GArray *frames_create(void)
{
    return g_array_new(false, true, sizeof(struct frame));
}

void frames_append(GArray *frames, struct frame frame)
{
    frame.function = intern_text(frame.function);
    frame.file = intern_text(frame.file);
    g_array_append_val(frames, frame);
}

void frames_append_ellipsis(GArray *frames)
{
    frames_append(frames, (struct frame){.function = "...", .is_library = true});
}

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
