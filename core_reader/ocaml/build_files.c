#include "core_reader/ocaml/build_files.h"

#include "core_reader/ocaml/marshal.h"

#include <sys/stat.h>
#include <unistd.h>

enum { MAX_DEPTH = 32, MAX_PARENTS = 3, MAX_MAP_SIZE = 64 << 20 };
enum { MARSHAL_HEADER = 20, MARSHAL_LENGTH = 4 };
enum { UNIT_NAME, UNIT_INTERFACE, UNIT_IMPLEMENTATION }; /* an entry of caml_globals_map */

struct file {
    char *path;
    int64_t modified_ns;
    int64_t changed_ns; /* the inode's, which no archive can set */
};

struct search {
    struct target *target;
    GHashTable *units; /* the names of the program's compilation units */
    GArray *files;     /* of struct file: the sources, and the build files of those units */
    GPtrArray *executables;
    bool is_given;          /* by --build */
    bool has_annotations;   /* a .cmt or .cmti file */
    bool has_foreign_files; /* build files of another user, which were left out */
};

static void append_digest(GString *request, const struct marshal *map, marshalled option)
{
    struct cursor digest = marshal_bytes(map, marshal_field(map, option, 0));
    g_string_append_c(request, '\t');
    while (digest.at < digest.end)
        g_string_append_printf(request, "%02x", *digest.at++);
}

/* The linker puts the digests of all units into the executable, for Dynlink. */
static struct error *add_units(struct search *search, GString *request)
{
    address at = 0;
    uint32_t length = 0;
    TRY(ocaml_symbol(search->target, "caml_globals_map", &at));
    TRY(target_read(search->target, at + MARSHAL_LENGTH, &length, sizeof length));
    size_t size = MIN(MARSHAL_HEADER + (size_t)GUINT32_FROM_BE(length), MAX_MAP_SIZE);
    g_autofree uint8_t *bytes = g_malloc(size);
    TRY(target_read(search->target, at, bytes, size));
    CLEANUP(marshal) struct marshal *map = NULL;
    TRY(marshal_read(&(struct cursor){bytes, bytes + size}, &map));
    for (marshalled list = map->root; !marshal_is_integer(list);
         list = marshal_field(map, list, 1)) {
        marshalled unit = marshal_field(map, list, 0);
        const char *name = marshal_string(map, marshal_field(map, unit, UNIT_NAME));
        if (strpbrk(name, "\t\n/") || !g_hash_table_add(search->units, (void *)name))
            return error_new("the list of units is damaged.");
        g_string_append_printf(request, "unit\t%s", name);
        append_digest(request, map, marshal_field(map, unit, UNIT_INTERFACE));
        append_digest(request, map, marshal_field(map, unit, UNIT_IMPLEMENTATION));
        g_string_append_c(request, '\n');
    }
    return NULL;
}

static bool is_build_file(const char *path)
{
    return g_str_has_suffix(path, ".cmi") || g_str_has_suffix(path, ".cmt") ||
           g_str_has_suffix(path, ".cmti") || g_str_has_suffix(path, ".cmx");
}

static bool is_of_unit(const struct search *search, const char *name)
{
    g_autofree char *unit = g_strndup(name, strcspn(name, "."));
    unit[0] = g_ascii_toupper(unit[0]);
    return g_hash_table_contains(search->units, unit);
}

/* Unmarshalling a crafted file can run code. So root, looking at someone else's process, must not
 * read that user's files unasked. */
static bool is_trusted_owner(uid_t owner)
{
    g_autofree char *number = g_strdup_printf("%u", owner);
    return owner == 0 || owner == geteuid() ||
           (geteuid() == 0 && g_strcmp0(g_getenv("SUDO_UID"), number) == 0);
}

static int64_t nanoseconds(struct timespec time)
{
    return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

static void add_file(struct search *search, const char *path, const struct stat *status)
{
    const char *name = strrchr(path, '/') + 1;
    bool is_wanted = is_build_file(name) ? is_of_unit(search, name) : strstr(name, ".ml") != NULL;
    if (!is_wanted) {
        if (status->st_mode & S_IXUSR && !is_build_file(name))
            g_ptr_array_add(search->executables, g_strdup(path));
    } else if (is_build_file(name) && !search->is_given && !is_trusted_owner(status->st_uid)) {
        search->has_foreign_files = true;
    } else {
        struct file file = {g_strdup(path), nanoseconds(status->st_mtim),
                            nanoseconds(status->st_ctim)};
        g_array_append_val(search->files, file);
        search->has_annotations |= strstr(name, ".cmt") != NULL;
    }
}

/* NOLINTNEXTLINE(misc-no-recursion): the depth is limited */
static void search_directory(struct search *search, const char *directory, int depth)
{
    static const char *const skipped[] = {".git", "_opam", ".sandbox", NULL};
    g_autoptr(GDir) entries = g_dir_open(directory, 0, NULL);
    for (const char *name; entries && (name = g_dir_read_name(entries));) {
        g_autofree char *path = g_build_filename(directory, name, NULL);
        struct stat status;
        if (strpbrk(path, "\t\n") || g_strv_contains(skipped, name) || lstat(path, &status) != 0)
            continue;
        if (S_ISREG(status.st_mode))
            add_file(search, path, &status);
        else if (S_ISDIR(status.st_mode) && depth > 0)
            search_directory(search, path, depth - 1);
    }
}

/* The context of dune that an executable is in, or the default one of a project around it. */
static char *find_dune_context(const char *executable)
{
    const char *build = g_strrstr(executable, "/_build/");
    if (build && !g_str_has_prefix(build, "/_build/install/")) {
        const char *context = build + strlen("/_build/");
        const char *end = strchr(context, '/') ?: context;
        return g_strndup(executable, (size_t)(end - executable));
    }
    g_autofree char *directory = g_path_get_dirname(executable);
    for (int i = 0; i <= MAX_PARENTS; i++) {
        g_autofree char *context = g_canonicalize_filename("_build/default", directory);
        if (g_file_test(context, G_FILE_TEST_IS_DIR))
            return g_steal_pointer(&context);
        char *parent = g_path_get_dirname(directory);
        g_free(directory);
        directory = parent;
    }
    return NULL;
}

/* Returns the first directory that it searched. */
static char *search_build(struct search *search, const GPtrArray *given)
{
    search->is_given = given && given->len > 0;
    for (size_t i = 0; search->is_given && i < given->len; i++) {
        g_autofree char *directory = g_canonicalize_filename(given->pdata[i], NULL);
        search_directory(search, directory, MAX_DEPTH);
    }
    if (search->is_given) {
        search->has_annotations = true; /* the user may have only .cmi files */
        return g_strdup(given->pdata[0]);
    }
    g_autofree char *executable = target_executable_path(search->target);
    g_autofree char *directory = g_path_get_dirname(executable);
    search_directory(search, directory, 0);
    char *context = search->has_annotations ? NULL : find_dune_context(executable);
    if (!context)
        return g_steal_pointer(&directory);
    g_array_set_size(search->files, 0);
    g_ptr_array_set_size(search->executables, 0);
    search_directory(search, context, MAX_DEPTH);
    return context;
}

static bool is_in_dune_build(const char *path)
{
    return strstr(path, "/_build/");
}

/* When the build linked this program, or -1 if the build lacks it. A copy is newer than its
 * original, so the oldest counts, and a copy outside dune's _build says nothing about that. */
static int64_t find_link_time(const struct search *search, GString *request)
{
    bool is_by_dune = false;
    for (size_t i = 0; i < search->files->len; i++) {
        const char *path = g_array_index(search->files, struct file, i).path;
        is_by_dune |= is_build_file(path) && is_in_dune_build(path);
    }
    int64_t oldest = -1;
    const char *original = NULL;
    for (size_t i = 0; i < search->executables->len; i++) {
        const char *path = search->executables->pdata[i];
        int64_t modified_ns = is_by_dune && !is_in_dune_build(path)
                                  ? -1
                                  : target_copy_modified_at(search->target, path);
        if (modified_ns >= 0 && (!original || modified_ns < oldest)) {
            oldest = modified_ns;
            original = path;
        }
    }
    if (original)
        g_string_append_printf(request, "executable\t%s\n", original);
    return oldest;
}

static void clear_file(void *file)
{
    g_free(((struct file *)file)->path);
}

bool build_files_find(const struct ocaml *ocaml, struct build_files *files)
{
    g_autoptr(GHashTable) units = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GArray) found = g_array_new(false, false, sizeof(struct file));
    g_autoptr(GPtrArray) executables = g_ptr_array_new_with_free_func(g_free);
    g_array_set_clear_func(found, clear_file);
    struct search search = {ocaml->target, units, found, executables};
    *files = (struct build_files){g_string_new(NULL), g_string_new(NULL)};
    if (!succeeded(add_units(&search, files->request)))
        return false;
    files->directory = search_build(&search, ocaml->program.build_directories);
    files->are_foreign = search.has_foreign_files;
    if (!search.has_annotations)
        return false;
    int64_t linked_ns = find_link_time(&search, files->request);
    bool has_any = false;
    for (size_t i = 0; i < found->len; i++) {
        const struct file *file = &g_array_index(found, struct file, i);
        has_any |= is_build_file(file->path);
        if (is_build_file(file->path))
            g_string_append_printf(files->request, "file\t%s\n", file->path);
        if (file->modified_ns <= linked_ns)
            g_string_append_printf(files->request, "old\t%s\n", file->path);
        g_string_append_printf(files->stamps, "%" PRId64 "\n", file->changed_ns);
    }
    return has_any;
}

void build_files_clear(struct build_files *files)
{
    g_string_free(files->request, true);
    g_string_free(files->stamps, true);
    g_free(files->directory);
}
