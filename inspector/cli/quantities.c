#include "inspector/cli/quantities.h"

#include "inspector/output/format.h"

#include <math.h>

/* Sums of a moment and a duration must not overflow. */
#define LONGEST_DURATION_NS 1e18
#define LATEST_UNIX_SECOND (INT64_MAX / NS_PER_SECOND / 2)

static const struct {
    const char *name;
    int64_t size;
} UNITS[] = {
    {"ns", 1},
    {"us", NS_PER_US},
    {"µs", NS_PER_US},
    {"ms", NS_PER_MS},
    {"s", NS_PER_SECOND},
    {"m", NS_PER_MINUTE},
    {"min", NS_PER_MINUTE},
    {"h", NS_PER_HOUR},
};

static bool read_duration(const char *text, int64_t *duration)
{
    if (!g_ascii_isdigit(*text) && *text != '.')
        return false;
    char *unit = NULL;
    double number = g_ascii_strtod(text, &unit);
    for (size_t i = 0; unit != text && i < G_N_ELEMENTS(UNITS); i++) {
        double nanoseconds = number * (double)UNITS[i].size;
        bool is_bare_zero = number == 0 && !*unit;
        if ((is_bare_zero || g_str_equal(unit, UNITS[i].name)) &&
            nanoseconds <= LONGEST_DURATION_NS) {
            *duration = llround(nanoseconds);
            return true;
        }
    }
    return false;
}

struct error *duration_parse(const char *text, int64_t *duration)
{
    if (read_duration(text, duration))
        return NULL;
    return error_advise(error_usage("'%s' is not a duration.", text),
                        "Give a number and one of ns, us, ms, s, m and h, as in 5ms.");
}

static bool read_date(const char *text, int64_t *moment)
{
    bool lacks_seconds = g_regex_match_simple("[T ]\\d\\d:\\d\\d$", text, 0, 0);
    g_autofree char *complete = g_strconcat(text, lacks_seconds ? ":00" : "", NULL);
    g_autoptr(GTimeZone) zone = g_time_zone_new_local();
    g_autoptr(GDateTime) date = g_date_time_new_from_iso8601(complete, zone);
    if (!date || llabs(g_date_time_to_unix(date)) > LATEST_UNIX_SECOND)
        return false;
    *moment =
        g_date_time_to_unix(date) * NS_PER_SECOND + g_date_time_get_microsecond(date) * NS_PER_US;
    return true;
}

static bool read_time_on_day_of(const char *text, int64_t reference, int64_t *moment)
{
    g_autoptr(GDateTime) date = g_date_time_new_from_unix_local(reference / NS_PER_SECOND);
    g_autofree char *day = g_date_time_format(date, "%F");
    g_autofree char *complete = g_strconcat(day, text[1] == ':' ? "T0" : "T", text, NULL);
    return read_date(complete, moment);
}

/* Picks the last such time of day in the recording, or else the nearest one outside it. */
static bool read_time_of_day(const char *text, int64_t start, int64_t end, int64_t *moment)
{
    if (!g_regex_match_simple("^\\d?\\d:\\d\\d", text, 0, 0) ||
        !read_time_on_day_of(text, end, moment))
        return false;
    int64_t day_before = 0;
    if (*moment > end && read_time_on_day_of(text, end - 24 * NS_PER_HOUR, &day_before) &&
        start - day_before < *moment - end)
        *moment = day_before;
    return true;
}

struct error *moment_parse(const char *text, int64_t start, int64_t end, int64_t *moment)
{
    start = CLAMP(start, 0, LATEST_UNIX_SECOND * NS_PER_SECOND);
    end = CLAMP(end, 0, LATEST_UNIX_SECOND * NS_PER_SECOND);
    bool is_from_end = text[0] == '-';
    int64_t offset = 0;
    if (read_duration(text + is_from_end, &offset))
        *moment = is_from_end ? end - offset : start + offset;
    else if (!*text || (!read_time_of_day(text, start, end, moment) && !read_date(text, moment)))
        return error_advise(error_usage("'%s' is not a moment.", text),
                            "Give an offset from the start (2s) or from the end (-2s), a time of "
                            "day (14:03:22), or a date and time (2024-05-01T14:03:22).");
    *moment = MAX(*moment, 1); /* 0 would mean no limit */
    return NULL;
}

struct error *address_parse(const char *text, uint64_t *at)
{
    bool is_hexadecimal = g_ascii_strncasecmp(text, "0x", 2) == 0;
    if (g_ascii_string_to_unsigned(text + (is_hexadecimal ? 2 : 0), is_hexadecimal ? 16 : 10, 0,
                                   UINT64_MAX, at, NULL))
        return NULL;
    return error_usage("'%s' is not an address, such as 0x7f3a5c0012a8.", text);
}

bool is_holder_name(const char *text)
{
    return *text && !g_ascii_isdigit(*text);
}

struct error *address_or_name_check(const char *text)
{
    return is_holder_name(text) ? NULL : address_parse(text, &(uint64_t){0});
}

struct error *size_parse(const char *text, int64_t *size)
{
    static const char PREFIXES[] = "KMGT";
    char *unit = NULL;
    double bytes = g_ascii_strtod(text, &unit);
    const char *prefix = *unit ? strchr(PREFIXES, g_ascii_toupper(*unit)) : NULL;
    bytes = prefix ? ldexp(bytes, 10 * (int)(prefix - PREFIXES + 1)) : bytes;
    if (!g_ascii_isdigit(*text) || bytes >= 0x1p62 ||
        !g_regex_match_simple("^([KMGT]i?)?B?$", unit, G_REGEX_CASELESS | G_REGEX_RAW, 0))
        return error_usage("'%s' is not a size, such as 512M or 2G.", text);
    *size = (int64_t)bytes;
    return NULL;
}
