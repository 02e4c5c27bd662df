/* A library that makes its host reserve far more memory than it uses. */
#include <stddef.h>
#include <sys/mman.h>

enum { PIECES = 4 };

__attribute__((constructor)) static void reserve(void)
{
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    const size_t gibibyte = (size_t)1 << 30;
    (void)mmap(NULL, gibibyte << 14, PROT_NONE, flags, -1, 0);
    for (int i = 0; i < PIECES; i++)
        ((char *)mmap(NULL, gibibyte, PROT_READ | PROT_WRITE, flags, -1, 0))[gibibyte / 2] = 1;
}
