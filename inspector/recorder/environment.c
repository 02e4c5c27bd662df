#include "inspector/recorder/environment.h"

#include "core_reader/base/decimal.h"
#include "inspector/recorder/recorder_message.h"

#include <stdlib.h>
#include <string.h>

int64_t environment_number(const char *variable)
{
    const char *text = getenv(variable) ?: "";
    return (int64_t)(take_decimal(&text) & INT64_MAX);
}

static int64_t read_interval(void)
{
    bool is_default = strcmp(getenv(ALLOCATIONS_VARIABLE) ?: "", DEFAULT_INTERVAL_TEXT) == 0;
    return is_default ? DEFAULT_INTERVAL : environment_number(ALLOCATIONS_VARIABLE);
}

struct recorder_options environment_read_options(void)
{
    return (struct recorder_options){.runtime = getenv(RUNTIME_VARIABLE),
                                     .sampling_interval = read_interval(),
                                     .max_pause_ns = environment_number(MAX_PAUSE_VARIABLE),
                                     .wants_no_gc = environment_number(NO_GC_VARIABLE),
                                     .wants_no_children = environment_number(NO_CHILDREN_VARIABLE)};
}

/* The list is shortened in place, since setenv would call malloc. */
static void remove_from_preloads(void)
{
    static const char separators[] = ": ";
    char *list = getenv("LD_PRELOAD");
    char *name = list ? strstr(list, RECORDER_NAME) : NULL;
    if (!name)
        return;
    char *end = name + strlen(RECORDER_NAME);
    char *start = name;
    while (start > list && !strchr(separators, *start))
        start--;
    end += start == list ? strspn(end, separators) : 0;
    memmove(start, end, strlen(end) + 1);
    if (!*list)
        unsetenv("LD_PRELOAD");
}

void environment_remove_recorder(void)
{
    static const char *const variables[] = {
        SOCKET_VARIABLE, TOKEN_VARIABLE,     WAIT_AT_EXIT_VARIABLE, ALLOCATIONS_VARIABLE,
        NO_GC_VARIABLE,  MAX_PAUSE_VARIABLE, RUNTIME_VARIABLE,      NO_CHILDREN_VARIABLE};
    remove_from_preloads();
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++)
        unsetenv(variables[i]);
}
