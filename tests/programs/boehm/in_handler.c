/* Waits inside a signal handler, which may have interrupted anything. */
#include "probe.h"

#include <signal.h>

static void wait_for_test(int number)
{
    (void)number;
    ready(); /* NOLINT(bugprone-signal-handler,cert-sig30-c): it interrupts only raise */
}

int main(void)
{
    GC_INIT();
    signal(SIGUSR1, wait_for_test);
    return raise(SIGUSR1);
}
