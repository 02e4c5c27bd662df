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

const char *intern_text(const char *bytes)
{
    if (!bytes)
        return NULL;
    g_autofree char *text = g_utf8_make_valid(bytes, -1);
    return g_intern_string(text);
}
