/* Interned strings: equal strings share one copy, which is never freed. */
#pragma once

#include <glib.h>

/* Returns the shared copy of a string. For the main thread only. */
const char *intern_bytes(const char *bytes);

/* Like intern_bytes, but first replaces bytes that are not UTF-8. NULL stays NULL. */
const char *intern_text(const char *bytes);

const char *intern_printf(const char *format, ...) G_GNUC_PRINTF(1, 2);
