/* The entry point of the library that LD_PRELOAD loads. */
#include "inspector/recorder/recorder.h"

__attribute__((constructor)) static void start(void)
{
    recorder_start(false);
}

/* For a child program that has replaced the ASAN_OPTIONS that gcwhy set. */
__attribute__((visibility("default"))) const char *__asan_default_options(void);

const char *__asan_default_options(void)
{
    return ASAN_OPTION;
}
