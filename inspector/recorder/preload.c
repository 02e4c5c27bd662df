/* The entry of the library that is preloaded. */
#include "inspector/recorder/recorder.h"

__attribute__((constructor)) static void start(void)
{
    recorder_start(false);
}
