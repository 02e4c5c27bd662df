#include "core_reader/target/debuginfod.h"

#include "core_reader/base/progress.h"
#include "core_reader/target/image.h"

#include <dlfcn.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#define LIBRARY_NAME "libdebuginfod.so.1"
#define FAILURE_FILE "gcwhy-failed-servers" /* in the cache */

enum {
    DEFAULT_TIMEOUT_S = 5,
    RETRY_AFTER_MINUTES = 10,
    LEAST_BYTES_PER_SECOND = 100 * 1024, /* a faster download does not count as waiting */
};

/* libdebuginfod is optional, so it is loaded with dlopen. */
struct library {
    void *(*begin)(void);
    void (*set_progressfn)(void *client, int (*progress)(void *client, long done, long total));
    int (*find_debuginfo)(void *client, const char *build_id, int size, char **path);
    void (*end)(void *client);
};

static struct request {
    const char *path;
    int64_t started_us, waited_us;
    bool is_announced, is_cancelled;
} request;

/* The timeout is for all requests of a run together. */
static int64_t earlier_waits_us;
static bool has_given_up;

static const char *servers(void)
{
    return g_getenv(SERVERS_VARIABLE) ?: "";
}

bool debuginfod_is_configured(void)
{
    return servers()[strspn(servers(), " ")] != '\0';
}

/* The location that debuginfod-client-config(7) describes. */
static char *cache_directory(void)
{
    const char *chosen = g_getenv("DEBUGINFOD_CACHE_PATH");
    if (chosen && *chosen)
        return g_strdup(chosen);
    g_autofree char *legacy = g_build_filename(g_get_home_dir(), ".debuginfod_client_cache", NULL);
    return g_file_test(legacy, G_FILE_TEST_EXISTS)
               ? g_steal_pointer(&legacy)
               : g_build_filename(g_get_user_cache_dir(), "debuginfod_client", NULL);
}

static char *cached_path(const char *build_id)
{
    g_autofree char *cache = cache_directory();
    return g_build_filename(cache, build_id, "debuginfo", NULL);
}

int debuginfod_open_cached(const char *build_id)
{
    g_autofree char *path = cached_path(build_id);
    int descriptor = -1;
    return succeeded(open_regular_file(path, &descriptor)) ? descriptor : -1;
}

/* libdebuginfod caches "not found" as an empty file. Version 0.188 also does so when cancelled. */
static void forget_miss(const char *build_id)
{
    g_autofree char *path = cached_path(build_id);
    struct stat status;
    if (stat(path, &status) == 0 && status.st_size == 0)
        unlink(path);
}

/* 0 for no limit. */
static int64_t timeout_us(void)
{
    const char *chosen = g_getenv("DEBUGINFOD_TIMEOUT");
    int64_t seconds = chosen ? g_ascii_strtoll(chosen, NULL, 10) : DEFAULT_TIMEOUT_S;
    return CLAMP(seconds, 0, INT32_MAX) * G_USEC_PER_SEC;
}

/* The content of FAILURE_FILE. A change of servers or timeout allows a new attempt at once. */
static char *describe_settings(void)
{
    return g_strdup_printf("%s\ntimeout %" G_GINT64_FORMAT "\n", servers(),
                           timeout_us() / G_USEC_PER_SEC);
}

static bool has_failed_lately(const char *failure_file)
{
    struct stat status;
    g_autofree char *settings = describe_settings();
    g_autofree char *failed = NULL;
    return stat(failure_file, &status) == 0 &&
           llabs(time(NULL) - status.st_mtime) < RETRY_AFTER_MINUTES * 60L &&
           g_file_get_contents(failure_file, &failed, NULL, NULL) && g_str_equal(failed, settings);
}

static bool load_library(struct library *library)
{
    void *handle = dlopen(LIBRARY_NAME, RTLD_LAZY);
    if (!handle)
        return false;
    *library = (struct library){
        dlsym(handle, "debuginfod_begin"), dlsym(handle, "debuginfod_set_progressfn"),
        dlsym(handle, "debuginfod_find_debuginfo"), dlsym(handle, "debuginfod_end")};
    return library->begin && library->set_progressfn && library->find_debuginfo && library->end;
}

/* The library calls this at least once a second while it waits. Nonzero cancels the request. */
static int watch_request(void *client G_GNUC_UNUSED, long bytes, long total G_GNUC_UNUSED)
{
    if (!request.is_announced)
        progress_note("Asking %s for the debug file of %s. Set DEBUGINFOD_URLS= to turn this off.",
                      servers(), request.path);
    request.is_announced = true;
    int64_t earned_us = bytes * G_USEC_PER_SEC / LEAST_BYTES_PER_SECOND;
    request.waited_us = MAX(g_get_monotonic_time() - request.started_us - earned_us, 0);
    request.is_cancelled = (timeout_us() && earlier_waits_us + request.waited_us >= timeout_us()) ||
                           !succeeded(progress_report(NULL, 0, 0));
    return request.is_cancelled;
}

/* Returns a descriptor, or a negative errno. */
static int send_request(const char *build_id, const char *path)
{
    struct library library;
    void *client = load_library(&library) ? library.begin() : NULL;
    if (!client)
        return -ENOSYS;
    library.set_progressfn(client, watch_request);
    request = (struct request){path, g_get_monotonic_time()};
    int result = library.find_debuginfo(client, build_id, 0, NULL);
    library.end(client);
    earlier_waits_us += request.waited_us;
    if (result >= 0 || !request.is_cancelled)
        return result;
    forget_miss(build_id);
    return -ETIME;
}

static void give_up(const char *failure_file, int reason)
{
    has_given_up = true;
    if (reason == ENOSYS) {
        progress_note("DEBUGINFOD_URLS is set, but " LIBRARY_NAME " cannot be loaded, so some "
                      "names may be missing.");
        return;
    }
    g_autofree char *settings = describe_settings();
    g_file_set_contents(failure_file, settings, -1, NULL);
    progress_note("The debuginfod server %s (%s), so some names may be missing. gcwhy does not ask "
                  "it again for %d minutes.",
                  reason == ETIME ? "is too slow" : "cannot be used",
                  reason == ETIME ? "DEBUGINFOD_TIMEOUT sets the seconds to wait"
                                  : g_strerror(reason),
                  RETRY_AFTER_MINUTES);
}

int debuginfod_download(const char *build_id, const char *path)
{
    if (has_given_up || !succeeded(progress_report(NULL, 0, 0)))
        return -1;
    g_autofree char *cache = cache_directory();
    g_autofree char *failure_file = g_build_filename(cache, FAILURE_FILE, NULL);
    if (has_failed_lately(failure_file)) {
        has_given_up = true;
        progress_note("The debuginfod server failed in the last %d minutes and is not asked, so "
                      "some names may be missing. To ask it again, remove %s.",
                      RETRY_AFTER_MINUTES, failure_file);
        return -1;
    }
    int result = send_request(build_id, path);
    bool lacks_file = result == -ENOENT || result == -EFBIG; /* or DEBUGINFOD_MAXSIZE forbids it */
    if (result < 0 && !lacks_file && succeeded(progress_report(NULL, 0, 0)))
        give_up(failure_file, -result);
    return MAX(result, -1);
}
