/* Prints an object as GDB would, where its type is known; else as its words, or as a string. */
#pragma once

#include "core_reader/boehm/gc.h"
#include "core_reader/model/shown_value.h"

struct error *boehm_print_value(const struct gc *gc, struct shown_value *value);

/* Whether an atomic object holds text that ends with a NUL. If so, sets `text` to its first `limit`
 * bytes. */
bool boehm_read_text(const struct gc *gc, address object, size_t limit, GString *text,
                     int64_t *length);
