#include "inspector/recorder/memory_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

void *memory_file_map(const char *name, size_t size, int sharing, int *descriptor)
{
    /* Growing a file past this limit would kill the program with SIGXFSZ. */
    struct rlimit file_size;
    if (getrlimit(RLIMIT_FSIZE, &file_size) != 0 || file_size.rlim_cur < size)
        return NULL;
    *descriptor = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (*descriptor < 0)
        return NULL;
    void *memory = MAP_FAILED;
    if (ftruncate(*descriptor, (off_t)size) == 0 &&
        fcntl(*descriptor, F_ADD_SEALS, F_SEAL_SHRINK) == 0)
        memory = mmap(NULL, size, PROT_READ | PROT_WRITE, sharing, *descriptor, 0);
    if (memory != MAP_FAILED)
        return memory;
    close(*descriptor);
    return NULL;
}
