/* Serves made-up pages until it runs out of memory. */
#include <gc.h>
#include <stdio.h>
#include <stdlib.h>

enum { PAGE_SIZE = 2000, REQUESTS_PER_VISIT = 10 };

struct visit {
    struct visit *earlier;
    const char *title; /* points into its page */
};

struct visit *visits;

static void *allocated(void *object)
{
    if (!object)
        abort();
    return object;
}

static char *render(long request)
{
    char *page = allocated(GC_MALLOC_ATOMIC(PAGE_SIZE));
    snprintf(page, PAGE_SIZE, "<title>Item %ld", request);
    return page;
}

static void remember(const char *title)
{
    struct visit *visit = allocated(GC_MALLOC(sizeof *visit));
    *visit = (struct visit){visits, title};
    visits = visit;
}

int main(void)
{
    GC_INIT();
    for (long request = 0;; request++) {
        const char *page = render(request);
        if (request % REQUESTS_PER_VISIT == 0)
            remember(page + sizeof "<title>" - 1);
    }
}
