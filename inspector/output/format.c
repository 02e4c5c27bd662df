#include "inspector/output/format.h"

#include "inspector/output/console.h"

#include <time.h>

#define MISSING "-"

enum { TIME_TEXT_SIZE = 64 };

void format_or_blank(GString *out, const json_t *row, const char *key)
{
    const json_t *value = row_value(row, key);
    if (json_is_string(value))
        append_printable(out, json_string_value(value));
    else if (json_is_integer(value))
        g_string_append_printf(out, "%lld", json_integer_value(value));
    else if (json_is_real(value))
        g_string_append_printf(out, "%.15g", json_real_value(value));
}

void format_plain(GString *out, const json_t *row, const char *key)
{
    if (row_has(row, key))
        format_or_blank(out, row, key);
    else
        g_string_append(out, MISSING);
}

void format_duration(GString *out, const json_t *row, const char *key)
{
    if (json_is_integer(row_value(row, key)))
        append_duration(out, row_integer(row, key));
    else
        format_plain(out, row, key);
}

void format_size(GString *out, const json_t *row, const char *key)
{
    if (json_is_integer(row_value(row, key)))
        append_size(out, (double)row_integer(row, key));
    else
        format_plain(out, row, key);
}

void format_marked_size(GString *out, const json_t *row, const char *key)
{
    if (row_has(row, key) && row_integer(row, "is_estimate"))
        g_string_append(out, ESTIMATE_MARK);
    format_size(out, row, key);
}

void format_address(GString *out, const json_t *row, const char *key)
{
    if (json_is_integer(row_value(row, key)))
        g_string_append_printf(out, "%#lx", (uint64_t)row_integer(row, key));
    else
        format_plain(out, row, key);
}

void format_change(GString *out, const json_t *row, const char *key)
{
    g_string_append_printf(out, row_integer(row, key) ? "%+ld" : "%ld", row_integer(row, key));
}

void format_size_change(GString *out, const json_t *row, const char *key)
{
    double change = (double)row_integer(row, key);
    append_size(g_string_append(out, change > 0 ? "+" : change < 0 ? "-" : ""), ABS(change));
}

void format_share(GString *out, const json_t *row, const char *key)
{
    const json_t *value = row_value(row, key);
    if (json_is_number(value))
        append_share(out, json_number_value(value));
    else
        format_plain(out, row, key);
}

static bool append_local_time(GString *out, const json_t *row, const char *key, bool with_date)
{
    time_t seconds = row_integer(row, key) / NS_PER_SECOND;
    struct tm local;
    char text[TIME_TEXT_SIZE];
    bool is_valid = seconds > 0 && localtime_r(&seconds, &local) &&
                    strftime(text, sizeof text, with_date ? "%F %T" : "%T", &local) > 0;
    g_string_append(out, is_valid ? text : MISSING);
    return is_valid;
}

void format_clock(GString *out, const json_t *row, const char *key)
{
    if (append_local_time(out, row, key, false))
        g_string_append_printf(out, ".%06ld", row_integer(row, key) % NS_PER_SECOND / NS_PER_US);
}

void format_date(GString *out, const json_t *row, const char *key)
{
    append_local_time(out, row, key, true);
}

void append_frame(GString *out, const char *function, const char *file, int64_t line)
{
    append_printable(out, function);
    if (!file)
        return;
    append_printable(g_string_append(out, " ("), file);
    if (line)
        g_string_append_printf(out, ":%ld", line);
    g_string_append_c(out, ')');
}

#define MAYBE_OTHER_CODE "may be due to other code"

void format_site(GString *out, const json_t *row, const char *key)
{
    append_frame(out, row_text(row, key) ?: NO_STACK, row_optional_text(row, "file"),
                 row_optional_integer(row, "line"));
    if (row_optional_text(row, "via")) {
        g_string_append(out, " via ");
        append_printable(out, row_optional_text(row, "via"));
    }
    int64_t others = row_optional_integer(row, "other_vias");
    if (others > 0 && row_optional_text(row, "via"))
        g_string_append_printf(out, " and %ld other%s", others, plural(others));
    else if (others > 0)
        g_string_append_printf(out, " directly and via %ld function%s", others, plural(others));
    int64_t inexact = row_optional_integer(row, "inexact");
    if (inexact > 0 && inexact < row_integer(row, "collections"))
        g_string_append_printf(out, " [%ld " MAYBE_OTHER_CODE "]", inexact);
    else if (row_is_inexact(row))
        g_string_append(out, " [" MAYBE_OTHER_CODE "]");
}

char *formatted(formatter *format, const json_t *row, const char *key)
{
    GString *text = g_string_new(NULL);
    format(text, row, key);
    return g_string_free(text, false);
}

char *shortened(const char *text, long most)
{
    if (g_utf8_strlen(text, -1) <= most)
        return g_strdup(text);
    g_autofree char *start = g_utf8_substring(text, 0, most);
    return g_strconcat(start, "...", NULL);
}

char *shell_quoted(const char *word)
{
    bool is_plain = g_regex_match_simple("^[\\w./,:=+-]+\\z", word, G_REGEX_RAW, 0);
    return is_plain ? g_strdup(word) : g_shell_quote(word);
}

char *environment_line(json_t *environment)
{
    GString *line = g_string_new(NULL);
    for (void *each = json_object_iter(environment); each;
         each = json_object_iter_next(environment, each)) {
        g_autofree char *value = shell_quoted(json_string_value(json_object_iter_value(each)));
        g_string_append_printf(line, "%s%s=%s", line->len ? " " : "", json_object_iter_key(each),
                               value);
    }
    return g_string_free(line, false);
}
