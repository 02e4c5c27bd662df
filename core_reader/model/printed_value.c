#include "core_reader/model/printed_value.h"

#include <inttypes.h>

void append_quoted(GString *out, const char *bytes, size_t size, uint64_t length)
{
    bool is_text = g_utf8_validate_len(bytes, size, NULL);
    g_string_append_c(out, '"');
    for (size_t i = 0; i < size; i++) {
        unsigned char byte = (unsigned char)bytes[i];
        if (byte == '"' || byte == '\\' || byte == '\n')
            g_string_append_printf(out, "\\%c", byte == '\n' ? 'n' : byte);
        else if (g_ascii_isprint(byte) || (is_text && byte > 0x7f))
            g_string_append_c(out, bytes[i]);
        else
            g_string_append_printf(out, "\\x%02x", byte);
    }
    g_string_append_c(out, '"');
    if (length > size)
        g_string_append_printf(out, "... (%" PRIu64 " bytes)", length);
}

void append_float(GString *out, double number, const char *point)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    g_ascii_formatd(text, sizeof text, "%.15g", number);
    if (g_ascii_strtod(text, NULL) != number)
        g_ascii_formatd(text, sizeof text, "%.16g", number);
    if (g_ascii_strtod(text, NULL) != number)
        g_ascii_dtostr(text, sizeof text, number);
    g_string_append_printf(out, "%s%s", text, strpbrk(text, ".en") ? "" : point);
}

struct error *no_object_at(address at)
{
    return error_advise(error_new("there is no object at %#" PRIx64 ".", at),
                        "Take an address from top, or from heap --type. Objects move, so it must "
                        "be from the same core or snapshot; `export` keeps one of a live process.");
}
