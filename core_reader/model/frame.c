#include "core_reader/model/frame.h"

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
