#include "core_reader/model/closure_names.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

#define CLOSURE "closure "

char **function_shorter_names(const char *function)
{
    GPtrArray *names = g_ptr_array_new();
    /* An operator may have dots of its own. */
    const char *parenthesis = g_str_has_suffix(function, ")") ? g_strrstr(function, ".(") : NULL;
    const char *last_dot = parenthesis ?: strrchr(function, '.');
    bool is_operator = parenthesis && !g_str_equal(parenthesis, ".(fun)");
    for (const char *dot = last_dot; dot && dot > function; dot--) {
        if (*dot != '.' || (dot == last_dot && !is_operator))
            continue;
        const char *last = last_dot + 1 + is_operator;
        g_ptr_array_add(names, g_strdup_printf("%.*s.%.*s", (int)(dot - function), function,
                                               (int)strlen(last) - is_operator, last));
    }
    g_ptr_array_add(names, NULL);
    return (char **)g_ptr_array_free(names, false);
}

/* Adds start + function + suffix, and then the same with each word at the suffix's end removed. */
static void add_forms(GPtrArray *names, const char *start, const char *function, const char *suffix)
{
    for (const char *end = suffix + strlen(suffix); end >= suffix; end--) {
        if (*end == ' ' || !*end)
            g_ptr_array_add(
                names, g_strdup_printf("%s%s%.*s", start, function, (int)(end - suffix), suffix));
    }
}

char **closure_shorter_names(const char *name)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    const char *closure = g_strrstr(name, CLOSURE);
    const char *rest = closure ? closure + strlen(CLOSURE) : "";
    const char *suffix = rest + strcspn(rest, " ");
    if (closure && g_regex_match_simple("^( \\S+:\\d+)?( #\\d+)?$", suffix, G_REGEX_RAW, 0)) {
        g_autofree char *start = g_strndup(name, (gsize)(rest - name));
        g_autofree char *function = g_strndup(rest, (gsize)(suffix - rest));
        add_forms(names, start, function, suffix);
        g_ptr_array_remove_index(names, 0); /* the name itself */
        g_auto(GStrv) shorter = function_shorter_names(function);
        for (char **each = shorter; *each; each++)
            add_forms(names, start, *each, suffix);
    }
    g_ptr_array_add(names, NULL);
    return (char **)g_ptr_array_free(names, false);
}
