#include "core_reader/ruby/source_files.h"

#include "core_reader/model/frame.h"
#include "core_reader/ruby/conventions.h"

static const char GEM_FILE[] =
    "/gems/[^/]+-[0-9][^/]*/|/bundler/gems/|/(vendor|site)_ruby/|\\.gemspec$" /* installed */
    "|/lib/[^/]+-linux-gnu/ruby/|^\\(eval\\)$"; /* Debian's extensions; eval */

/* A folder vendor below Rails' folder app is a namespace of the application. Since a whole project
 * is often deployed as /app, a longer path must also have one of Rails' usual folders. */
static const char VENDORED_FILE[] =
    "^(?!app/)((?!/app/(admin|api|channels|components|controllers|decorators|forms|graphql|helpers"
    "|jobs|mailers|models|policies|presenters|serializers|services|views|workers)/).)*"
    "(?<![^/])vendor/.*\\.rb$";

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

bool ruby_is_dependency(const char *file)
{
    static GRegex *gem_file;
    static GRegex *vendored_file;
    return !ruby_file_is_library(file) &&
           (g_regex_match(compiled(&gem_file, GEM_FILE), file, 0, NULL) ||
            g_regex_match(compiled(&vendored_file, VENDORED_FILE), file, 0, NULL));
}

bool ruby_is_launcher(const char *function, const char *file)
{
    static GRegex *launcher_file;
    return (g_str_equal(function, "<main>") || g_str_has_prefix(function, "<top ")) &&
           g_regex_match(compiled(&launcher_file, LAUNCHER_FILE), file, 0, NULL);
}

const char *ruby_enclosing_function(const char *function)
{
    bool is_inner = g_str_has_prefix(function, "block ") || g_str_has_prefix(function, "rescue ") ||
                    g_str_has_prefix(function, "ensure ");
    const char *separator = is_inner ? strstr(function, " in ") : NULL;
    return separator ? intern_text(separator + strlen(" in ")) : NULL;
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

/* Turns ".../app/views/admin/line_items/index.html.erb" into "Admin::LineItemsController#index".
 * NULL for any other file, and for a layout or a partial. */
static const char *action_of_template(const char *file)
{
    static const char views[] = "/app/views/";
    const char *found = file ? g_strrstr(file, views) : NULL;
    const char *folder = found ? found + strlen(views) : "";
    const char *slash = strrchr(folder, '/');
    if (!slash || slash[1] == '_' || g_str_has_prefix(folder, "layouts/"))
        return NULL;
    g_autoptr(GString) name = g_string_new(NULL);
    for (const char *at = folder; at < slash; at++) {
        bool starts_word = at == folder || at[-1] == '_' || at[-1] == '/';
        if (*at == '/')
            g_string_append(name, "::");
        else if (*at != '_')
            g_string_append_c(name, starts_word ? g_ascii_toupper(*at) : *at);
    }
    g_string_append_printf(name, "Controller#%.*s", (int)strcspn(slash + 1, "."), slash + 1);
    return intern_text(name->str);
}

/* Rails calls default_render after the action has returned, for the template of the same name. */
void ruby_add_action_frame(GArray *frames)
{
    const char *default_render = intern_text("ActionController::ImplicitRender#default_render");
    const struct frame *all = (const struct frame *)frames->data;
    size_t render = 0;
    while (render < frames->len && all[render].function != default_render)
        render++;
    size_t inner = render < frames->len ? render : 0;
    while (inner > 0 && !strstr(all[inner - 1].file ?: "", "/app/views/"))
        inner--;
    struct frame action = {inner ? action_of_template(all[inner - 1].file) : NULL,
                           .is_library = true};
    if (action.function)
        g_array_insert_val(frames, render + 1, action);
}
