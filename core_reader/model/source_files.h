/* Tells an application's frames from those of its dependencies, by their names alone. A stored
 * frame does not say which runtime it is of, so these functions ask every runtime. */
#pragma once

#include "core_reader/model/frame.h"

/* What a runtime knows of its languages' source trees. Any member may be NULL. No argument is. */
struct source_conventions {
    /* Whether the path shows that a file belongs to a dependency. */
    bool (*is_dependency)(const char *file);
    /* A weaker guess, for a language whose paths do not show that. */
    bool (*has_library_name)(const char *function, const char *file);
    /* The top level of a script that only starts a dependency. Such a frame is on every stack. */
    bool (*is_launcher)(const char *function, const char *file);
    /* A regular expression for a project's files. Its first group is the top directory. */
    const char *project_file;
    /* An interned name for a function whose own name was generated; NULL for any other. */
    const char *(*stable_name)(const char *function, const char *file);
    /* An interned name to show in place of a mangled one; NULL for any other. The mangled name is
     * the one that is stored, so --under and --skip can match both. */
    const char *(*display_name)(const char *function);
    /* The interned name of the function around a block or an inner function; NULL for any other. */
    const char *(*enclosing_function)(const char *function);
    /* Adds library frames for callers that a framework has left off the stack. */
    void (*add_implied_frames)(GArray *frames);
};

bool file_is_dependency(const char *file);
bool frame_has_library_name(const char *function, const char *file);
bool frame_is_dependency(const char *function, const char *file); /* either of those two */
bool frame_is_launcher(const char *function, const char *file);

/* A name that is the same in every process. For most functions, that is `function` itself. */
const char *frame_stable_name(const char *function, const char *file);

/* The name that reports show. For most functions, that is `function` itself. */
const char *function_display_name(const char *function);

/* The function around a block or an inner function, or NULL. */
const char *function_enclosing(const char *function);

/* The top directory of the project that a file seems to belong to, or NULL. The caller frees it. */
char *file_project_directory(const char *file);

/* Adds implied frames and gives stable names. If the stack has application code, it also marks
 * dependencies and launchers as library code. */
void frames_favour_application(GArray *frames);
