#include "inspector/recorder/base/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* glibc has had functions named stat and fstat only since 2.33. */
static bool status_at(int directory, const char *path, struct stat *status, int flags)
{
    return syscall(SYS_newfstatat, directory, path, status, flags) == 0;
}

bool file_status(const char *path, struct stat *status)
{
    return status_at(AT_FDCWD, path, status, 0);
}

size_t file_read_start(const char *path, char *text, size_t size)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t count = descriptor < 0 ? 0 : read(descriptor, text, size - 1);
    if (descriptor >= 0)
        close(descriptor);
    size_t length = count > 0 ? (size_t)count : 0;
    text[length] = '\0';
    return length;
}

struct mapped_file file_map(const char *path)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return (struct mapped_file){0};
    struct stat status;
    void *bytes = status_at(descriptor, "", &status, AT_EMPTY_PATH)
                      ? mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0)
                      : MAP_FAILED;
    close(descriptor);
    return bytes == MAP_FAILED ? (struct mapped_file){0}
                               : (struct mapped_file){bytes, (size_t)status.st_size};
}

void file_unmap(struct mapped_file file)
{
    if (file.bytes)
        munmap((void *)file.bytes, file.size);
}

const void *file_part(struct mapped_file file, uint64_t offset, uint64_t size)
{
    bool fits = file.bytes && offset <= file.size && size <= file.size - offset;
    return fits ? file.bytes + offset : NULL;
}
