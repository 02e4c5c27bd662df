/* Runs the script that reads OCaml's build files, on a compiler of the program's version. */
#include "core_reader/base/directory.h"
#include "core_reader/base/progress.h"
#include "core_reader/ocaml/build_files.h"
#include "ocaml_reader.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TIME_LIMIT_S = 120, POLL_MS = 100, MAX_ANSWER_SIZE = 1 << 30 };
enum { PRIVATE_DIRECTORY = 0700, PRIVATE_FILE = 0600 };

/* 414 for "4.14.2", and 0 for no version. */
static int64_t version_number(const char *text)
{
    enum { MINOR_VERSIONS = 100 };
    char *end = NULL;
    int64_t major = g_ascii_strtoll(text, &end, 10);
    return *end == '.' ? major * MINOR_VERSIONS + g_ascii_strtoll(end + 1, NULL, 10) : 0;
}

/* Blanks the lines that start with a range of other versions, as in reader/compiler.ml. */
static char *script_for(int64_t version)
{
    g_auto(GStrv) lines = g_strsplit(OCAML_READER, "\n", -1);
    for (char **line = lines; *line; line++) {
        bool has_range = strlen(*line) > strlen("(*4.14-4.14*)") && g_str_has_prefix(*line, "(*") &&
                         (*line)[strlen("(*4.14")] == '-';
        if (!has_range)
            continue;
        int64_t end = version_number(*line + strlen("(*4.14-"));
        if (version < version_number(*line + strlen("(*")) || (end && version >= end))
            **line = '\0';
    }
    return g_strjoinv("\n", lines);
}

/* Returns false if the time ran out, or the user interrupted. */
static bool read_until_end(int descriptor, GString *output)
{
    int64_t deadline = g_get_monotonic_time() + TIME_LIMIT_S * (int64_t)G_USEC_PER_SEC;
    while (g_get_monotonic_time() < deadline && output->len < MAX_ANSWER_SIZE &&
           succeeded(progress_report("Reading the build files", 0, 0))) {
        char buffer[BUFSIZ];
        if (poll(&(struct pollfd){descriptor, POLLIN}, 1, POLL_MS) <= 0)
            continue;
        ssize_t count = read(descriptor, buffer, sizeof buffer);
        if (count <= 0)
            return true;
        g_string_append_len(output, buffer, count);
    }
    return false;
}

/* Returns what a command prints on both outputs. It runs in /, because the compiler would load
 * .cmi files from its working directory. */
static char *output_of(const char *const *command)
{
    g_auto(GStrv) environment = g_environ_unsetenv(g_get_environ(), "CAMLRUNPARAM");
    environment = g_environ_setenv(environment, "OCAMLRUNPARAM", "o=400", true);
    GString *output = g_string_new(NULL);
    int ends[2];
    GPid pid = 0;
    if (pipe2(ends, O_CLOEXEC) != 0)
        return g_string_free(output, false);
    bool is_started =
        g_spawn_async_with_fds("/", (char **)command, environment, G_SPAWN_DO_NOT_REAP_CHILD, NULL,
                               NULL, &pid, -1, ends[1], ends[1], NULL);
    close(ends[1]);
    if (is_started && !read_until_end(ends[0], output)) {
        kill(pid, SIGKILL);
        g_string_assign(output, "it was stopped before it had finished.");
    }
    close(ends[0]);
    while (is_started && waitpid(pid, NULL, 0) < 0 && errno == EINTR)
        continue;
    return g_string_free(output, false);
}

static bool has_compiler(const char *directory, int64_t version)
{
    g_autofree char *compiler = g_build_filename(directory, "ocamlc", NULL);
    g_autofree char *interpreter = g_build_filename(directory, "ocamlrun", NULL);
    if (!g_path_is_absolute(directory) || access(compiler, X_OK) != 0)
        return false;
    g_autofree char *found = output_of((const char *[]){interpreter, "-vnum", NULL});
    return version_number(found) == version;
}

/* Looks on PATH and in opam's switches. A build's files name its compiler too, but they may come
 * from anyone, and so must not choose a program to run. */
static char *find_compiler(int64_t version)
{
    g_auto(GStrv) path = g_strsplit(g_getenv("PATH") ?: "", ":", -1);
    for (char **directory = path; *directory; directory++) {
        if (has_compiler(*directory, version))
            return g_strdup(*directory);
    }
    g_autofree char *pattern = g_build_filename(g_get_home_dir(), ".opam/*/bin", NULL);
    glob_t switches = {0};
    char *found = NULL;
    glob(pattern, 0, NULL, &switches);
    for (size_t i = 0; i < switches.gl_pathc && !found; i++)
        found = has_compiler(switches.gl_pathv[i], version) ? g_strdup(switches.gl_pathv[i]) : NULL;
    globfree(&switches);
    return found;
}

/* Compiling the script to bytecode takes a quarter of the time that the toplevel needs for it. */
static char *run_script(const char *tools, const char *script, const char *request)
{
    g_autofree char *directory = g_dir_make_tmp("gcwhy-XXXXXX", NULL);
    if (!directory)
        return g_strdup("no temporary directory can be made.");
    g_autofree char *source = g_build_filename(directory, "reader.ml", NULL);
    g_autofree char *program = g_build_filename(directory, "reader", NULL);
    g_autofree char *request_path = g_build_filename(directory, "request", NULL);
    g_autofree char *compiler = g_build_filename(tools, "ocamlc", NULL);
    g_autofree char *interpreter = g_build_filename(tools, "ocamlrun", NULL);
    g_file_set_contents_full(source, script, -1, G_FILE_SET_CONTENTS_NONE, PRIVATE_FILE, NULL);
    g_file_set_contents_full(request_path, request, -1, G_FILE_SET_CONTENTS_NONE, PRIVATE_FILE,
                             NULL);
    char *output = output_of((const char *[]){compiler, "-w", "-a", "-I", "+compiler-libs",
                                              "ocamlcommon.cma", source, "-o", program, NULL});
    if (access(program, R_OK) == 0) {
        g_free(output);
        output = output_of((const char *[]){interpreter, program, request_path, NULL});
    }
    directory_remove(directory);
    return output;
}

/* The cache has a file for each first digit of a key, so it stays small. */
static char *cache_path(const char *key)
{
    return g_strdup_printf("%s/gcwhy/ocaml-types/%c.json", g_get_user_cache_dir(), key[0]);
}

/* Adds the times of the libraries' directories that an answer was read from, so that the answer is
 * not used again once the files that it lacked have been installed. */
static char *key_with_libraries(const char *key, const json_t *answer)
{
    const json_t *libraries = json_object_get(answer, "libraries");
    GString *whole = g_string_new(key);
    for (size_t i = 0; i < json_array_size(libraries); i++) {
        struct stat status;
        if (stat(json_string_value(json_array_get(libraries, i)) ?: "", &status) == 0)
            g_string_append_printf(whole, " %ld.%ld", status.st_ctim.tv_sec,
                                   status.st_ctim.tv_nsec);
    }
    return g_string_free(whole, false);
}

static void save_in_cache(const char *key, json_t *answer)
{
    g_autofree char *path = cache_path(key);
    g_autofree char *directory = g_path_get_dirname(path);
    g_autofree char *whole_key = key_with_libraries(key, answer);
    json_object_set_new(answer, "key", json_string(whole_key));
    g_autofree char *text = json_dumps(answer, JSON_COMPACT);
    if (g_mkdir_with_parents(directory, PRIVATE_DIRECTORY) == 0)
        g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT, PRIVATE_FILE,
                                 NULL);
}

struct error *build_files_read(const struct ocaml *ocaml, const struct build_files *files,
                               json_t **answer)
{
    const char *version = ocaml->version->name;
    g_autofree char *script = script_for(version_number(version));
    g_autofree char *inputs = g_strconcat(script, files->request->str, files->stamps->str, NULL);
    g_autofree char *key = g_compute_checksum_for_string(G_CHECKSUM_SHA256, inputs, -1);
    g_autofree char *cached = cache_path(key);
    *answer = json_load_file(cached, 0, NULL);
    g_autofree char *whole_key = key_with_libraries(key, *answer);
    if (g_strcmp0(json_string_value(json_object_get(*answer, "key")), whole_key) == 0)
        return NULL;
    g_clear_pointer(answer, json_decref);

    g_autofree char *compiler = find_compiler(version_number(version));
    if (!compiler)
        return error_new("that needs OCaml %s on PATH, as under `opam exec`.", version);
    g_autofree char *output = run_script(compiler, script, files->request->str);
    *answer = json_loads(output, 0, NULL);
    if (!*answer)
        return error_new("%s/ocamlc, with its compiler-libs, failed on them: %.300s", compiler,
                         g_strstrip(g_strdelimit(output, "\n", ' ')));
    save_in_cache(key, *answer);
    return NULL;
}
