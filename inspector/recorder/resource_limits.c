#include "inspector/recorder/resource_limits.h"

#include "core_reader/base/decimal.h"
#include "inspector/recorder/files.h"

#include <sys/resource.h>

enum { PAGE = 4096 };
enum { STATM_SIZE = 0, STATM_DATA = 5 }; /* fields of /proc/self/statm */

static uint64_t soft_limit(int resource)
{
    struct rlimit limit = {RLIM_INFINITY};
    getrlimit(resource, &limit);
    return limit.rlim_cur;
}

static uint64_t bytes_in_use(int field)
{
    char text[128];
    file_read_start("/proc/self/statm", text, sizeof text);
    const char *rest = text;
    uint64_t pages = 0;
    for (int i = 0; i <= field; i++, rest += *rest == ' ')
        pages = take_decimal(&rest);
    return pages * PAGE;
}

static uint64_t room_under(int resource, int field)
{
    uint64_t limit = soft_limit(resource);
    uint64_t used = limit == RLIM_INFINITY ? 0 : bytes_in_use(field);
    return limit > used ? limit - used : 0;
}

uint64_t limits_free_memory(void)
{
    uint64_t addresses = room_under(RLIMIT_AS, STATM_SIZE);
    uint64_t data = room_under(RLIMIT_DATA, STATM_DATA);
    return addresses < data ? addresses : data;
}

uint64_t limits_file_size(void)
{
    return soft_limit(RLIMIT_FSIZE);
}
