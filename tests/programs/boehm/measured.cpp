/* Calls each function once, between two readings of libgc's own counters. */
#include "probe.h"

#include <csetjmp>
#include <pthread.h>

void *volatile last;
static std::jmp_buf landing;

KEPT static void churn(int count)
{
    for (int i = 0; i < count; i++)
        last = GC_malloc(5000);
}

namespace shop
{
KEPT static void grows()
{
    last = GC_malloc(3000000);
    churn(1000);
}

KEPT static void throws()
{
    churn(3);
    throw 1;
}

KEPT static void jumps()
{
    churn(4);
    std::longjmp(landing, 1); // NOLINT(cert-err52-cpp)
}

KEPT static void recurses(int depth) // NOLINT(misc-no-recursion)
{
    if (depth > 0)
        recurses(depth - 1);
    churn(1);
    last = nullptr;
}

KEPT static void in_thread()
{
    churn(500);
}
} // namespace shop

KEPT static void measure(const char *subject, void (*work)())
{
    volatile size_t bytes = GC_get_total_bytes();
    volatile size_t heap = GC_get_heap_size();
    volatile GC_word count = GC_get_gc_no();
    try {
        if (setjmp(landing) == 0) // NOLINT(cert-err52-cpp)
            work();
    } catch (int) {
        last = nullptr;
    }
    fact(subject, "allocated_bytes", (long)(GC_get_total_bytes() - bytes));
    fact(subject, "heap_growth", (long)(GC_get_heap_size() - heap));
    fact(subject, "major", (long)(GC_get_gc_no() - count));
}

static void *run_thread(void *unused)
{
    measure("shop::in_thread()", shop::in_thread);
    return unused;
}

int main()
{
    GC_INIT();
    measure("shop::grows()", shop::grows);
    measure("shop::throws()", shop::throws);
    measure("shop::jumps()", shop::jumps);
    measure("shop::recurses(int)", [] { shop::recurses(3); });
    pthread_t thread;
    pthread_create(&thread, nullptr, run_thread, nullptr);
    pthread_join(thread, nullptr);
}
