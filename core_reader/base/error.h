/* Error reporting. A function that can fail returns NULL, or an error that the caller owns. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define RETURNS_NONNULL __attribute__((returns_nonnull))

struct error {
    char *cause;  /* what went wrong, with the address or path */
    char *advice; /* what to try next, or NULL */
    bool is_usage;
};

struct error *error_new(const char *format, ...) G_GNUC_PRINTF(1, 2) RETURNS_NONNULL;

/* An error in the command line. */
struct error *error_usage(const char *format, ...) G_GNUC_PRINTF(1, 2) RETURNS_NONNULL;

/* Sets the advice, and returns the same error. */
struct error *error_advise(struct error *error, const char *format, ...)
    G_GNUC_PRINTF(2, 3) RETURNS_NONNULL;

/* Puts "context: " before the cause. Passes NULL through, so it can wrap a call inside TRY. */
struct error *error_context(struct error *error, const char *format, ...) G_GNUC_PRINTF(2, 3);

void error_destroy(struct error *error);

/* Frees the error, and returns its cause and advice as one interned line. */
const char *error_to_text(struct error *error);

/* Stores the error in *first if that is NULL, and otherwise frees it. `error` may be NULL. */
void error_keep_first(struct error **first, struct error *error);

/* Drops the error, for a caller that only needs to know whether there was one. */
__attribute__((warn_unused_result)) static inline bool succeeded(struct error *error)
{
    if (!error)
        return true;
    error_destroy(error);
    return false;
}

/* Drops the error of a step that is allowed to fail. Say why in a comment, unless it is obvious. */
static inline void error_ignore(struct error *error)
{
    if (error)
        error_destroy(error);
}

#define TRY(call)                                                                                  \
    do {                                                                                           \
        struct error *try_error = (call);                                                          \
        if (try_error)                                                                             \
            return try_error;                                                                      \
    } while (0)

/* Scope-based cleanup. DEFINE_CLEANUP(target) after target_destroy's declaration allows
 * `CLEANUP(target) struct target *target = NULL;`. */
#define CLEANUP(type) __attribute__((cleanup(type##_cleanup)))
#define DEFINE_CLEANUP(type)                                                                       \
    static inline void type##_cleanup(struct type **pointer)                                       \
    {                                                                                              \
        if (*pointer)                                                                              \
            type##_destroy(*pointer);                                                              \
    }

DEFINE_CLEANUP(error)
