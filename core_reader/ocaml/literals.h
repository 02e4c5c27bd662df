/* Writes floats, characters and strings with the digits and escapes of OCaml's toplevel. */
#pragma once

#include <glib.h>
#include <stdbool.h>

void literal_float(GString *out, double number);
void literal_char(GString *out, unsigned char byte);

/* Leaves valid UTF-8 as it is if `keeps_utf8`, and escapes every other byte outside ASCII. */
void literal_string(GString *out, const GString *text, bool keeps_utf8);
