#include "sql/origins.h"

#include "core_reader/base/hash.h"
#include "core_reader/model/source_files.h"
#include "sql/embedded.h"

/* What a path says of its file. If that is nothing, each function's name decides. */
enum owner { OWNER_UNKNOWN, OWNER_APPLICATION, OWNER_DEPENDENCY };

struct origins {
    struct database *database;
    GPtrArray *directories; /* of --app: absolute, with a slash at the end */
    bool has_relative_directory;
    GHashTable *owners; /* the results of find_owner, by path */
    GHashTable *stacks; /* the results of has_application_code, by the stack's id */
};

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

static enum owner find_owner(const struct origins *origins, const char *file)
{
    /* A relative path can be compared only with a directory that was given as relative too. */
    bool is_comparable = g_path_is_absolute(file) || origins->has_relative_directory;
    if (origins->directories->len == 0 || (*file && !is_comparable))
        return file_is_dependency(file) ? OWNER_DEPENDENCY : OWNER_UNKNOWN;
    g_autofree char *absolute = g_canonicalize_filename(file, NULL);
    const char *directory = *file ? directory_of(origins, absolute) : NULL;
    /* The directory may hold vendored dependencies. */
    if (!directory || file_is_dependency(absolute + strlen(directory)))
        return OWNER_DEPENDENCY;
    /* A library's relative path, such as src/core/lwt.ml, also seems to be in the directory. */
    bool is_inside = g_path_is_absolute(file) || g_file_test(absolute, G_FILE_TEST_EXISTS);
    return is_inside ? OWNER_APPLICATION : OWNER_UNKNOWN;
}

static bool is_dependency(const struct origins *origins, const char *function, const char *file)
{
    void *cached = NULL;
    if (!g_hash_table_lookup_extended(origins->owners, file, NULL, &cached)) {
        cached = GINT_TO_POINTER(find_owner(origins, file));
        g_hash_table_insert(origins->owners, g_strdup(file), cached);
    }
    enum owner owner = GPOINTER_TO_INT(cached);
    return owner == OWNER_UNKNOWN ? frame_has_library_name(function, file)
                                  : owner == OWNER_DEPENDENCY;
}

static const char *origin_of(const struct origins *origins, const char *function, const char *file,
                             bool is_library)
{
    /* A frame is also stored as library code if it was judged without --app and --skip. */
    bool is_launcher = frame_is_launcher(function, file);
    if (is_library && !is_launcher && !frame_is_dependency(function, file))
        return "library";
    return is_launcher || is_dependency(origins, function, file) ? "dependency" : "application";
}

static void frame_origin(sqlite3_context *context, G_GNUC_UNUSED int count, sqlite3_value **values)
{
    sqlite3_result_text(context,
                        origin_of(sqlite3_user_data(context), argument_text(values[0]),
                                  argument_text(values[1]), sqlite3_value_int(values[2])),
                        -1, SQLITE_STATIC);
}

static void give_name(sqlite3_context *context, sqlite3_value **values, bool is_for_display)
{
    const char *function = argument_text(values[0]);
    const char *name = frame_stable_name(function, (const char *)sqlite3_value_text(values[1]));
    name = is_for_display ? function_display_name(name) : name;
    if (name == function)
        sqlite3_result_value(context, values[0]);
    else
        sqlite3_result_text(context, name, -1, SQLITE_STATIC);
}

static void frame_name(sqlite3_context *context, G_GNUC_UNUSED int count, sqlite3_value **values)
{
    give_name(context, values, true);
}

static void stable_name(sqlite3_context *context, G_GNUC_UNUSED int count, sqlite3_value **values)
{
    give_name(context, values, false);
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
    if (!succeeded(statement_cached_integer(origins->database, sql_stack_has_application_code,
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
    const char *file = argument_text(values[1]);
    if (is_dependency(origins, argument_text(values[0]), file))
        return;
    const char *given = directory_of(origins, file);
    if (given && strlen(given) > 1)
        sqlite3_result_text(context, given, (int)strlen(given) - 1, SQLITE_STATIC);
    else
        sqlite3_result_text(context, file_project_directory(file), -1, g_free);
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
    origins->owners = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    origins->stacks = g_hash_table_new_full(hash_int64, g_int64_equal, g_free, NULL);
    return origins;
}

static void origins_clear(void *data)
{
    struct origins *origins = data;
    g_ptr_array_unref(origins->directories);
    g_hash_table_unref(origins->owners);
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
        {"frame_origin", 3, frame_origin},
        {"frame_stable_name", 2, stable_name},
        {"frame_name", 2, frame_name},
        {"has_application_code", 1, has_application_code},
        {"application_directory", 2, application_directory},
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
