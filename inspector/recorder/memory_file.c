#include "inspector/recorder/memory_file.h"

#include "inspector/recorder/resource_limits.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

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
