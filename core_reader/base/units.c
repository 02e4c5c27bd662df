#include "core_reader/base/units.h"

#include "core_reader/base/intern.h"

enum { BYTES_PER_KIB = 1024 };

static void append_three_digits(GString *out, double number, const char *unit)
{
    int decimals = number < 9.995 ? 2 : number < 99.95 ? 1 : 0;
    g_string_append_printf(out, "%.*f %s", decimals, number, unit);
}

void append_duration(GString *out, int64_t nanoseconds)
{
    static const struct {
        int64_t from, size;
        const char *name;
    } UNITS[] = {
        {2 * NS_PER_HOUR, NS_PER_HOUR, "h"}, {10 * NS_PER_MINUTE, NS_PER_MINUTE, "min"},
        {NS_PER_SECOND, NS_PER_SECOND, "s"}, {NS_PER_MS, NS_PER_MS, "ms"},
        {NS_PER_US, NS_PER_US, "us"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(UNITS); i++)
        if (nanoseconds >= UNITS[i].from) {
            append_three_digits(out, (double)nanoseconds / (double)UNITS[i].size, UNITS[i].name);
            return;
        }
    g_string_append_printf(out, nanoseconds ? "%ld ns" : "%ld", nanoseconds);
}

void append_size(GString *out, double bytes)
{
    static const char *const UNITS[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
    size_t unit = 0;
    for (; bytes >= BYTES_PER_KIB && unit + 1 < G_N_ELEMENTS(UNITS); unit++)
        bytes /= BYTES_PER_KIB;
    if (unit == 0)
        g_string_append_printf(out, "%.0f B", bytes);
    else
        append_three_digits(out, bytes, UNITS[unit]);
}

void append_share(GString *out, double fraction)
{
    double percent = 100 * fraction;
    if (percent > 0 && percent < 0.05)
        g_string_append(out, "<0.1%");
    else
        g_string_append_printf(out, "%.1f%%", percent);
}

const char *size_text(int64_t bytes)
{
    g_autoptr(GString) text = g_string_new(NULL);
    append_size(text, (double)bytes);
    return intern_bytes(text->str);
}

const char *duration_text(int64_t nanoseconds)
{
    g_autoptr(GString) text = g_string_new(NULL);
    append_duration(text, nanoseconds);
    return intern_bytes(text->str);
}

const char *share_text(double fraction)
{
    g_autoptr(GString) text = g_string_new(NULL);
    append_share(text, fraction);
    return intern_bytes(text->str);
}
