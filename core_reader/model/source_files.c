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

static bool is_application(const struct frame *frame)
{
    return !frame->is_library && !frame_is_dependency(frame->function, frame->file) &&
           !frame_is_launcher(frame->function, frame->file);
}

void frames_favour_application(GArray *frames)
{
    for (const struct runtime *const *each = RUNTIMES; *each; each++) {
        if ((*each)->sources.add_implied_frames)
            (*each)->sources.add_implied_frames(frames);
    }
    bool has_application = false;
    for (size_t i = 0; i < frames->len; i++) {
        struct frame *frame = &g_array_index(frames, struct frame, i);
        frame->function = frame_stable_name(frame->function, frame->file);
        has_application = has_application || is_application(frame);
    }
    for (size_t i = 0; has_application && i < frames->len; i++) {
        struct frame *frame = &g_array_index(frames, struct frame, i);
        frame->is_library = !is_application(frame);
    }
}
