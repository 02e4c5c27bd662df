/* The entry point of the library that `gcwhy record -p` loads into a running program. */
#include "inspector/recorder/recorder.h"

__attribute__((constructor)) static void start(void)
{
    recorder_start(true);
}
