/* Stack frames, named as the program's own language names them. */
#pragma once

#include "core_reader/base/intern.h"

#include <glib.h>
#include <stdbool.h>

/* The strings are interned valid UTF-8: they are never freed, and equal ones are one pointer. */
struct frame {
    const char *function;
    const char *file; /* NULL when unknown */
    int line;         /* 0 when unknown */
    bool is_library;  /* in the runtime or standard library, so never reported as a call site */
};

/* An empty array of struct frame. Element 0 is innermost. */
GArray *frames_create(void);

/* Appends a copy of the frame. Its strings may be temporary, and need not be UTF-8. */
void frames_append(GArray *frames, struct frame frame);

/* Appends the "..." that stands for frames that were not kept. */
void frames_append_ellipsis(GArray *frames);
