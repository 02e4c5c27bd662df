/* A library that makes every clock jump by an hour whenever the unwinder looks up a frame. */
#include <dlfcn.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static long hours;

int _dl_find_object(void *address, struct dl_find_object *result) // NOLINT
{
    static __typeof__(_dl_find_object) *real;
    if (!real)
        real = dlsym(RTLD_NEXT, "_dl_find_object");
    hours++;
    return real(address, result);
}

int clock_gettime(clockid_t clock, struct timespec *time) // NOLINT
{
    int result = (int)syscall(SYS_clock_gettime, clock, time);
    time->tv_sec += hours * 3600;
    return result;
}
