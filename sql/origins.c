#include "sql/origins.h"

#include "sql/embedded.h"

static const char DEPENDENCY_FILE[] =
    "/gems/[^/]+-[0-9][^/]*/|/bundler/gems/|/(vendor|site)_ruby/|\\.gemspec$" /* installed gems */
    "|(^|/)vendor/.*\\.rb$"                                                   /* vendored gems */
    "|/lib/[^/]+-linux-gnu/ruby/|^\\(eval\\)$"  /* Debian's extensions; eval */
    "|/(share|lib|opt|Cellar)/crystal/.*\\.cr$" /* Crystal's standard library */
    "|(^|(?<!^/var)/)lib/[^/]+/src/.*\\.cr$";   /* shards */

/* A script such as bin/rails or /usr/bin/puma. */
static const char LAUNCHER_FILE[] = "(^|/)(bin|exe)/[^/.]+([0-9]\\.[0-9])?$";

/* The group is the directory above one of the usual folders of a project. */
static const char PROJECT_FILE[] = "^(/.+)/(?:app/(?:controllers|helpers|jobs|models|views)/"
                                   "|config[/.].*r[bu]$|(?<!^/var/)lib/.*\\.rb$|src/.*\\.cr$)";

/* The methods that Rails and Tilt compile from templates. Their numbers differ in each process. */
static const char TEMPLATE_METHOD[] = "(\\S*[#.])?(_\\w*__[0-9]+_[0-9]+|__tilt_[0-9]+)$";

enum file_kind { FILE_APPLICATION = 1, FILE_LAUNCHER, FILE_DEPENDENCY };

struct origins {
    struct database *database;
    GPtrArray *directories; /* of --app: absolute, with a slash at the end */
    bool has_relative_directory;
    GRegex *dependency_file, *launcher_file, *project_file, *template_method;
    GHashTable *file_kinds; /* by path */
    GHashTable *stacks;     /* the results of has_application_code, by the stack's id */
};

static const char *text_of(sqlite3_value *value)
{
    return (const char *)sqlite3_value_text(value) ?: "";
}

/* Returns the directory of --app that holds the file, or NULL. */
static const char *directory_of(const struct origins *origins, const char *absolute)
{
    const char *longest = NULL;
    for (size_t i = 0; i < origins->directories->len; i++) {
        const char *directory = origins->directories->pdata[i];
        if (g_str_has_prefix(absolute, directory) && strlen(directory) > strlen(longest ?: ""))
            longest = directory;
    }
    return longest;
}

static enum file_kind classify_file(const struct origins *origins, const char *file)
{
    /* A relative path can be compared only with a directory that was given as relative too. */
    bool is_comparable = g_path_is_absolute(file) || origins->has_relative_directory;
    g_autofree char *absolute = g_canonicalize_filename(file, NULL);
    if (origins->directories->len > 0 && (is_comparable || !*file)) {
        const char *directory = *file ? directory_of(origins, absolute) : NULL;
        if (!directory)
            return FILE_DEPENDENCY;
        file = absolute + strlen(directory); /* the directory may hold vendored dependencies */
    }
    if (g_regex_match(origins->dependency_file, file, 0, NULL))
        return FILE_DEPENDENCY;
    return g_regex_match(origins->launcher_file, file, 0, NULL) ? FILE_LAUNCHER : FILE_APPLICATION;
}

static void frame_origin(sqlite3_context *context, G_GNUC_UNUSED int count, sqlite3_value **values)
{
    struct origins *origins = sqlite3_user_data(context);
    const char *function = text_of(values[0]);
    const char *file = text_of(values[1]);
    enum file_kind kind = GPOINTER_TO_INT(g_hash_table_lookup(origins->file_kinds, file));
    if (!kind) {
        kind = classify_file(origins, file);
        g_hash_table_insert(origins->file_kinds, g_strdup(file), GINT_TO_POINTER(kind));
    }
    /* A launcher's top level is on every stack, and would be charged for all that a gem does. */
    bool is_top_level = g_str_equal(function, "<main>") || g_str_has_prefix(function, "<top ");
    bool is_dependency = kind == FILE_DEPENDENCY || (kind == FILE_LAUNCHER && is_top_level);
    sqlite3_result_text(context, is_dependency ? "dependency" : "application", -1, SQLITE_STATIC);
}

/* Leaves out the application's directory, which may differ between deployments. */
static const char *template_name(const char *file)
{
    const char *slash =
        g_strrstr(file, "/app/views/") ?: g_strrstr(file, "/views/") ?: strrchr(file, '/');
    return slash && g_path_is_absolute(file) ? slash + 1 : file;
}

static void frame_name(sqlite3_context *context, G_GNUC_UNUSED int count, sqlite3_value **values)
{
    const struct origins *origins = sqlite3_user_data(context);
    const char *function = text_of(values[0]);
    const char *file = text_of(values[1]);
    g_autoptr(GMatchInfo) match = NULL;
    int start = 0;
    /* The tests before the regular expression spare most frames its cost. */
    if (strstr(function, "__") && *file && !g_str_has_suffix(file, ".rb") &&
        g_regex_match(origins->template_method, function, 0, &match) &&
        g_match_info_fetch_pos(match, 0, &start, NULL) && (!start || function[start - 1] == ' '))
        sqlite3_result_text(
            context, g_strdup_printf("%.*s%s", start, function, template_name(file)), -1, g_free);
    else
        sqlite3_result_value(context, values[0]);
}

/* Each frame asks this about its stack, so without the cache a deep stack takes quadratic time. */
static void has_application_code(sqlite3_context *context, G_GNUC_UNUSED int count,
                                 sqlite3_value **values)
{
    struct origins *origins = sqlite3_user_data(context);
    int64_t stack_id = sqlite3_value_int64(values[0]);
    void *cached = NULL;
    if (g_hash_table_lookup_extended(origins->stacks, &stack_id, NULL, &cached)) {
        sqlite3_result_int(context, GPOINTER_TO_INT(cached));
        return;
    }
    int64_t found = 0;
    if (!succeeded(statement_integer(origins->database, sql_stack_has_application_code,
                                     VALUES(value_integer(stack_id)), &found))) {
        sqlite3_result_error(context, "the frames of a stack could not be read", -1);
        return;
    }
    g_hash_table_insert(origins->stacks, g_memdup2(&stack_id, sizeof stack_id),
                        GINT_TO_POINTER(found));
    sqlite3_result_int64(context, found);
}

static void application_directory(sqlite3_context *context, G_GNUC_UNUSED int count,
                                  sqlite3_value **values)
{
    const struct origins *origins = sqlite3_user_data(context);
    const char *file = text_of(values[0]);
    g_autoptr(GMatchInfo) match = NULL;
    if (classify_file(origins, file) == FILE_DEPENDENCY)
        return;
    const char *given = directory_of(origins, file);
    if (given && strlen(given) > 1)
        sqlite3_result_text(context, given, (int)strlen(given) - 1, SQLITE_STATIC);
    else if (g_regex_match(origins->project_file, file, 0, &match))
        sqlite3_result_text(context, g_match_info_fetch(match, 1), -1, g_free);
}

static void add_directory(struct origins *origins, const char *path)
{
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    const char *slash = g_str_has_suffix(absolute, "/") ? "" : "/";
    g_ptr_array_add(origins->directories, g_strconcat(absolute, slash, NULL));
}

static struct origins *origins_create(struct database *database, const GPtrArray *directories)
{
    struct origins *origins = g_rc_box_new0(struct origins);
    origins->database = database;
    origins->directories = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; directories && i < directories->len; i++) {
        const char *path = directories->pdata[i];
        origins->has_relative_directory |= !g_path_is_absolute(path);
        add_directory(origins, path);
        /* A runtime may have resolved a link such as /srv/shop/current. */
        g_autofree char *resolved = realpath(path, NULL);
        if (resolved)
            add_directory(origins, resolved);
    }
    origins->dependency_file = g_regex_new(DEPENDENCY_FILE, G_REGEX_RAW, 0, NULL);
    origins->launcher_file = g_regex_new(LAUNCHER_FILE, G_REGEX_RAW, 0, NULL);
    origins->project_file = g_regex_new(PROJECT_FILE, G_REGEX_RAW, 0, NULL);
    origins->template_method = g_regex_new(TEMPLATE_METHOD, G_REGEX_RAW, 0, NULL);
    origins->file_kinds = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    origins->stacks = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    return origins;
}

static void origins_clear(void *data)
{
    struct origins *origins = data;
    g_ptr_array_unref(origins->directories);
    g_regex_unref(origins->dependency_file);
    g_regex_unref(origins->launcher_file);
    g_regex_unref(origins->project_file);
    g_regex_unref(origins->template_method);
    g_hash_table_unref(origins->file_kinds);
    g_hash_table_unref(origins->stacks);
}

static void origins_release(void *origins)
{
    g_rc_box_release_full(origins, origins_clear);
}

struct error *origins_register(struct database *database, const GPtrArray *directories)
{
    static const struct {
        const char *name;
        int arguments;
        void (*call)(sqlite3_context *, int, sqlite3_value **);
    } FUNCTIONS[] = {
        {"frame_origin", 2, frame_origin},
        {"frame_name", 2, frame_name},
        {"has_application_code", 1, has_application_code},
        {"application_directory", 1, application_directory},
    };
    struct origins *origins = origins_create(database, directories);
    int result = SQLITE_OK;
    for (size_t i = 0; i < G_N_ELEMENTS(FUNCTIONS) && result == SQLITE_OK; i++)
        result = sqlite3_create_function_v2(
            database_connection(database), FUNCTIONS[i].name, FUNCTIONS[i].arguments, SQLITE_UTF8,
            g_rc_box_acquire(origins), FUNCTIONS[i].call, NULL, NULL, origins_release);
    origins_release(origins);
    return result == SQLITE_OK ? NULL : database_error(database);
}
