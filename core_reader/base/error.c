#include "core_reader/base/error.h"

#include "core_reader/base/intern.h"

static struct error *error_create(bool is_usage, const char *format, va_list arguments)
{
    return g_memdup2(&(struct error){g_strdup_vprintf(format, arguments), .is_usage = is_usage},
                     sizeof(struct error));
}

struct error *error_new(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct error *error = error_create(false, format, arguments);
    va_end(arguments);
    return error;
}

struct error *error_usage(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct error *error = error_create(true, format, arguments);
    va_end(arguments);
    return error;
}

struct error *error_advise(struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *advice = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_free(error->advice);
    error->advice = advice;
    return error;
}

struct error *error_context(struct error *error, const char *format, ...)
{
    if (!error)
        return NULL;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *context = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *cause = error->cause;
    error->cause = g_strconcat(context, ": ", cause, NULL);
    return error;
}

void error_destroy(struct error *error)
{
    g_free(error->cause);
    g_free(error->advice);
    g_free(error);
}

const char *error_to_text(struct error *error)
{
    g_autofree char *text = g_strjoin(" ", error->cause, error->advice, NULL);
    error_destroy(error);
    return intern_text(text);
}

void error_keep_first(struct error **first, struct error *error)
{
    if (!*first)
        *first = error;
    else if (error)
        error_destroy(error);
}
