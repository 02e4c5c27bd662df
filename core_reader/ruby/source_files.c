#include "core_reader/ruby/source_files.h"

#include "core_reader/base/intern.h"
#include "core_reader/ruby/conventions.h"

#include <glib.h>

static const char GEM_FILE[] =
    "/gems/[^/]+-[0-9][^/]*/|/bundler/gems/|/(vendor|site)_ruby/|\\.gemspec$" /* installed */
    "|(^|/)vendor/.*\\.rb$"                                                   /* vendored */
    "|/lib/[^/]+-linux-gnu/ruby/|^\\(eval\\)$"; /* Debian's extensions; eval */

/* A script such as bin/rails or /usr/bin/puma. */
static const char LAUNCHER_FILE[] = "(^|/)(bin|exe)/[^/.]+([0-9]\\.[0-9])?$";

/* The methods that Rails and Tilt compile from templates. Their numbers differ in each process. */
static const char TEMPLATE_METHOD[] = "(?<!\\S)(\\S*[#.])?(_\\w*__[0-9]+_[0-9]+|__tilt_[0-9]+)$";

static GRegex *compiled(GRegex **regex, const char *pattern)
{
    if (g_once_init_enter(regex))
        g_once_init_leave(regex, g_regex_new(pattern, G_REGEX_RAW, 0, NULL));
    return *regex;
}

bool ruby_is_dependency(G_GNUC_UNUSED const char *function, const char *file)
{
    static GRegex *gem_file;
    return !ruby_file_is_library(file) &&
           g_regex_match(compiled(&gem_file, GEM_FILE), file, 0, NULL);
}

bool ruby_is_launcher(const char *function, const char *file)
{
    static GRegex *launcher_file;
    return (g_str_equal(function, "<main>") || g_str_has_prefix(function, "<top ")) &&
           g_regex_match(compiled(&launcher_file, LAUNCHER_FILE), file, 0, NULL);
}

/* Leaves out the application's directory, which may differ between deployments. */
static const char *short_path(const char *file)
{
    const char *slash =
        g_strrstr(file, "/app/views/") ?: g_strrstr(file, "/views/") ?: strrchr(file, '/');
    return slash && g_path_is_absolute(file) ? slash + 1 : file;
}

const char *ruby_template_name(const char *function, const char *file)
{
    static GRegex *template_method;
    g_autoptr(GMatchInfo) match = NULL;
    /* The tests before the regular expression spare most frames its cost. */
    if (!strstr(function, "__") || g_str_has_suffix(file, ".rb") ||
        !g_regex_match(compiled(&template_method, TEMPLATE_METHOD), function, 0, &match))
        return NULL;
    int start = 0; /* after a prefix such as "block in " */
    g_match_info_fetch_pos(match, 0, &start, NULL);
    g_autofree char *name = g_strdup_printf("%.*s%s", start, function, short_path(file));
    return intern_text(name);
}
