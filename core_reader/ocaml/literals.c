#include "core_reader/ocaml/literals.h"

#include <math.h>
#include <string.h>

void literal_float(GString *out, double number)
{
    static const char *const formats[] = {"%.12g", "%.15g", "%.18g"};
    if (!isfinite(number)) {
        g_string_append(out, isnan(number) ? "nan" : number < 0 ? "neg_infinity" : "infinity");
        return;
    }
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        g_ascii_formatd(text, sizeof text, formats[i], number);
        if (g_ascii_strtod(text, NULL) == number)
            break;
    }
    g_string_append_printf(out, "%s%s", text, strpbrk(text, ".e") ? "" : ".");
}

static void append_escaped(GString *out, unsigned char byte, unsigned char quote)
{
    static const char controls[] = "\n\t\r\b";
    const char *control = byte ? strchr(controls, byte) : NULL;
    if (control)
        g_string_append_printf(out, "\\%c", "ntrb"[control - controls]);
    else if (byte == quote || byte == '\\')
        g_string_append_printf(out, "\\%c", byte);
    else if (g_ascii_isprint(byte))
        g_string_append_c(out, (char)byte);
    else
        g_string_append_printf(out, "\\%03u", byte);
}

void literal_char(GString *out, unsigned char byte)
{
    append_escaped(g_string_append_c(out, '\''), byte, '\'');
    g_string_append_c(out, '\'');
}

void literal_string(GString *out, const GString *text, bool keeps_utf8)
{
    g_string_append_c(out, '"');
    for (size_t i = 0; i < text->len;) {
        const char *at = text->str + i;
        size_t size = (size_t)(g_utf8_next_char(at) - at);
        if (keeps_utf8 && size > 1 && size <= text->len - i &&
            g_utf8_validate_len(at, size, NULL)) {
            g_string_append_len(out, at, (gssize)size);
            i += size;
        } else {
            append_escaped(out, (unsigned char)text->str[i++], '"');
        }
    }
    g_string_append_c(out, '"');
}
