#include "core_reader/model/source_files.h"

#include "core_reader/model/runtime.h"

static bool ask_if_dependency(const char *file)
{
    for (const struct runtime *const *each = RUNTIMES; *each; each++) {
        if ((*each)->sources.is_dependency && (*each)->sources.is_dependency(file))
            return true;
    }
    return false;
}

/* Cached, since a recording has few files and may have millions of frames. */
bool file_is_dependency(const char *file)
{
    static GMutex lock;
    static GHashTable *answers;
    void *answer = NULL;
    g_mutex_lock(&lock);
    answers = answers ?: g_hash_table_new(g_str_hash, g_str_equal);
    if (!g_hash_table_lookup_extended(answers, file, NULL, &answer)) {
        answer = GINT_TO_POINTER(ask_if_dependency(file));
        g_hash_table_insert(answers, g_strdup(file), answer);
    }
    g_mutex_unlock(&lock);
    return answer;
}

bool frame_has_library_name(const char *function, const char *file)
{
    for (const struct runtime *const *each = RUNTIMES; *each; each++) {
        if ((*each)->sources.has_library_name && (*each)->sources.has_library_name(function, file))
            return true;
    }
    return false;
}

bool frame_is_dependency(const char *function, const char *file)
{
    return function && file && (file_is_dependency(file) || frame_has_library_name(function, file));
}

bool frame_is_launcher(const char *function, const char *file)
{
    for (const struct runtime *const *each = RUNTIMES; *each && function && file; each++) {
        if ((*each)->sources.is_launcher && (*each)->sources.is_launcher(function, file))
            return true;
    }
    return false;
}

const char *frame_stable_name(const char *function, const char *file)
{
    for (const struct runtime *const *each = RUNTIMES; *each && function && file; each++) {
        if ((*each)->sources.stable_name)
            function = (*each)->sources.stable_name(function, file) ?: function;
    }
    return function;
}

const char *function_display_name(const char *function)
{
    for (const struct runtime *const *each = RUNTIMES; *each && function; each++) {
        if ((*each)->sources.display_name)
            function = (*each)->sources.display_name(function) ?: function;
    }
    return function;
}

const char *function_enclosing(const char *function)
{
    const char *outer = NULL;
    for (const struct runtime *const *each = RUNTIMES; *each && !outer; each++) {
        if ((*each)->sources.enclosing_function)
            outer = (*each)->sources.enclosing_function(function);
    }
    return outer;
}

char *file_project_directory(const char *file)
{
    for (const struct runtime *const *each = RUNTIMES; *each; each++) {
        const char *pattern = (*each)->sources.project_file;
        g_autoptr(GRegex) regex = pattern ? g_regex_new(pattern, G_REGEX_RAW, 0, NULL) : NULL;
        g_autoptr(GMatchInfo) match = NULL;
        if (regex && g_regex_match(regex, file, 0, &match))
            return g_match_info_fetch(match, 1);
    }
    return NULL;
}

/* What the runtimes say of a function in a file. Those two are interned, and are the key. */
struct verdict {
    const char *function, *file;
    const char *stable_name;
    bool may_be_application;
};

static guint verdict_hash(gconstpointer key)
{
    const struct verdict *verdict = key;
    return g_direct_hash(verdict->function) * 31 + g_direct_hash(verdict->file);
}

static gboolean verdict_equal(gconstpointer one, gconstpointer other)
{
    const struct verdict *a = one;
    const struct verdict *b = other;
    return a->function == b->function && a->file == b->file;
}

/* Cached, since a recording has few functions and may have millions of frames. */
static const struct verdict *verdict_on(const struct frame *frame)
{
    static GMutex lock;
    static GHashTable *verdicts;
    struct verdict wanted = {frame->function, frame->file};
    g_mutex_lock(&lock);
    verdicts = verdicts ?: g_hash_table_new(verdict_hash, verdict_equal);
    struct verdict *verdict = g_hash_table_lookup(verdicts, &wanted);
    if (!verdict) {
        wanted.stable_name = frame_stable_name(frame->function, frame->file);
        wanted.may_be_application = !frame_is_dependency(wanted.stable_name, frame->file) &&
                                    !frame_is_launcher(wanted.stable_name, frame->file);
        verdict = g_memdup2(&wanted, sizeof wanted);
        g_hash_table_add(verdicts, verdict);
    }
    g_mutex_unlock(&lock);
    return verdict;
}

static bool is_application(const struct frame *frame)
{
    return !frame->is_library && verdict_on(frame)->may_be_application;
}

void frames_favour_application(GArray *frames)
{
    for (const struct runtime *const *each = RUNTIMES; *each; each++) {
        if ((*each)->sources.add_implied_frames)
            (*each)->sources.add_implied_frames(frames);
    }
    bool has_application = false;
    for (size_t i = 0; i < frames->len && !has_application; i++)
        has_application = is_application(&g_array_index(frames, struct frame, i));
    for (size_t i = 0; i < frames->len; i++) {
        struct frame *frame = &g_array_index(frames, struct frame, i);
        const struct verdict *verdict = verdict_on(frame);
        frame->function = verdict->stable_name;
        frame->is_library |= has_application && !verdict->may_be_application;
    }
}
