#include "core_reader/model/redaction.h"

#include "core_reader/base/intern.h"

#include <glib.h>

#define QUOTED_KEY "\\[:\"(?:[^\"\\\\]|\\\\.)*+\"\\]"

bool label_holds_data(const char *label)
{
    size_t digits = label[0] == '[' ? strspn(label + 1, "-0123456789") : 0;
    return strchr(label, '"') || (digits && g_str_equal(label + 1 + digits, "]"));
}

static const char *replace_keys(const char *name, const char *pattern)
{
    if (!strstr(name, "[:"))
        return name;
    g_autoptr(GRegex) key = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    g_autofree char *replaced = g_regex_replace_literal(key, name, -1, 0, UNNAMED_KEY, 0, NULL);
    return replaced ? intern_bytes(replaced) : UNNAMED_KEY;
}

const char *holder_without_data(const char *name)
{
    return replace_keys(name, QUOTED_KEY);
}

const char *holder_without_keys(const char *name)
{
    return replace_keys(name, QUOTED_KEY "|\\[:[^\\]]*\\]");
}
