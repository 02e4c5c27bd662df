/* The entry of the library that is preloaded. */
#include "inspector/recorder/recorder.h"

__attribute__((constructor)) static void start(void)
{
    recorder_start(false);
}

/* For a child whose ASAN_OPTIONS is not the one that gcwhy set. */
__attribute__((visibility("default"))) const char *__asan_default_options(void);

const char *__asan_default_options(void)
{
    return ASAN_OPTION;
}
