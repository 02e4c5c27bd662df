/* Maps all that its limits allow, and says how much that was. */
#include "probe.h"

#include <sys/mman.h>

int main(void)
{
    enum { PIECE = 64 << 10 };
    GC_INIT();
    GC_gcollect();
    fact("total", "gc_no", (long)GC_get_gc_no());
    long bytes = 0;
    while (mmap(NULL, PIECE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) !=
           MAP_FAILED)
        bytes += PIECE;
    fact("total", "bytes", bytes);
}
