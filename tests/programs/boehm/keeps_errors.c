/* Spins with a value in errno and a message waiting in dlerror, until SIGUSR1. */
#include "probe.h"

#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <string.h>

static volatile sig_atomic_t is_ending;

static void end(int number)
{
    is_ending = number;
}

int main(void)
{
    GC_INIT();
    signal(SIGUSR1, end);
    dlopen("no-such-library.so", RTLD_NOW);
    announce();
    volatile int *error = &errno;
    *error = ENOTTY;
    while (!is_ending) {
    }
    fact("kept", "errno", *error == ENOTTY);
    const char *message = dlerror();
    fact("kept", "dlerror", message && strstr(message, "no-such-library"));
}
