/* The parent collects 10 times. Its child restricts itself as the argument says, and collects 20
 * times. */
#define _GNU_SOURCE 1
#include "probe.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static void collect(int times)
{
    while (times--)
        GC_gcollect();
}

static int set_limit(int resource, rlim_t limit)
{
    return setrlimit(resource, &(struct rlimit){limit, limit});
}

static int restrict_self(const char *how)
{
    if (strcmp(how, "small files") == 0)
        return set_limit(RLIMIT_FSIZE, 1 << 20);
    if (strcmp(how, "no files") == 0)
        return set_limit(RLIMIT_FSIZE, 0);
    if (strcmp(how, "one descriptor") == 0)
        return set_limit(RLIMIT_NOFILE, 4);
    if (strcmp(how, "no descriptor") == 0)
        return set_limit(RLIMIT_NOFILE, 3);
    if (strcmp(how, "no memory") == 0)
        return set_limit(RLIMIT_AS, 1 << 20);
    if (strcmp(how, "chroot") == 0)
        return chroot(".") == 0 || (unshare(CLONE_NEWUSER) == 0 && chroot(".") == 0) ? 0 : -1;
    return unshare(CLONE_NEWNET) == 0 ? 0 : unshare(CLONE_NEWUSER | CLONE_NEWNET);
}

int main(int count, char **arguments)
{
    GC_set_handle_fork(1);
    GC_INIT();
    collect(10);
    int status = 0;
    if (fork() == 0) {
        if (restrict_self(arguments[count - 1]) != 0)
            return EXIT_FAILURE;
        collect(20);
        return EXIT_SUCCESS;
    }
    fact("total", "gc_no", (long)GC_get_gc_no() + 20);
    return wait(&status) < 0 || status != 0;
}
