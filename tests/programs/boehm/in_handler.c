/* Waits inside a signal handler, which may have interrupted anything. */
#include "probe.h"

#include <signal.h>

static void wait_for_test(int number)
{
    (void)number;
    ready();
}

int main(void)
{
    GC_INIT();
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = wait_for_test}, NULL);
    return raise(SIGUSR1);
}
