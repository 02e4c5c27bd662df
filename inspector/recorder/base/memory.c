#include "inspector/recorder/base/memory.h"

#include "core_reader/base/decimal.h"
#include "inspector/recorder/base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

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
    return pages * (uint64_t)getpagesize();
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

int memory_file_create(const char *name, size_t size)
{
    if (size > limits_file_size()) {
        errno = EFBIG;
        return -1;
    }
    int descriptor = (int)syscall(SYS_memfd_create, name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (descriptor < 0 || (ftruncate(descriptor, (off_t)size) == 0 &&
                           fcntl(descriptor, F_ADD_SEALS, F_SEAL_SHRINK) == 0))
        return descriptor;
    close(descriptor);
    return -1;
}

void *memory_file_map(const char *name, size_t size, int sharing, int *descriptor)
{
    *descriptor = memory_file_create(name, size);
    if (*descriptor < 0)
        return NULL;
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, sharing, *descriptor, 0);
    if (memory != MAP_FAILED)
        return memory;
    close(*descriptor);
    return NULL;
}

/* rt_sigprocmask reads the signal set before it rejects the invalid command, so EINVAL proves that
 * the address is readable. Sandboxes allow this call, unlike process_vm_readv or mincore. */
bool memory_is_readable(uintptr_t at)
{
    enum { NO_COMMAND = -1 };
    return syscall(SYS_rt_sigprocmask, NO_COMMAND, at, NULL, sizeof(uint64_t)) != 0 &&
           errno == EINVAL;
}

uintptr_t page_start(uintptr_t at)
{
    return at & -(uintptr_t)getpagesize();
}
