/* Makes each part of resident memory a known size. Its argument names a part to make larger:
 * "fragmentation", "garbage" or "mapped". "fork" goes on in a child, which shares all of it. */
#include "probe.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

enum { MIB = 1 << 20, PIECE = 4000 };

void *volatile kept[3];
void *volatile last;
static pthread_barrier_t has_used_stack;

static void *use_stack(void *unused)
{
    char frame[3 * MIB];
    last = memset(frame, 1, sizeof frame);
    pthread_barrier_wait(&has_used_stack);
    pause();
    last = NULL;
    return unused;
}

static void map(size_t size, int protection)
{
    memset(mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, size);
}

/* A block that stays after them keeps malloc from giving the pieces back. */
static void fragment(size_t size)
{
    void **pieces = calloc(size / PIECE, sizeof *pieces);
    for (size_t i = 0; i < size / PIECE; i++)
        last = pieces[i] = memset(malloc(PIECE), 1, PIECE);
    kept[0] = malloc(PIECE);
    for (size_t i = 0; i < size / PIECE; i++)
        free(pieces[i]);
    free(pieces);
}

int main(int count, char **arguments)
{
    const char *larger = arguments[count - 1];
    GC_set_handle_fork(1);
    GC_INIT();
    GC_disable();
    GC_expand_hp((size_t)30 * MIB); /* never touched */
    pthread_t thread;
    pthread_barrier_init(&has_used_stack, NULL, 2);
    pthread_create(&thread, NULL, use_stack, NULL);
    pthread_barrier_wait(&has_used_stack);
    map((size_t)2 * MIB, PROT_READ | PROT_WRITE | PROT_EXEC);
    map((size_t)(strcmp(larger, "mapped") == 0 ? 40 : 4) * MIB, PROT_READ | PROT_WRITE);
    kept[1] = malloc((size_t)5 * MIB);
    memset(kept[1], strcmp(larger, "fork") != 0,
           (size_t)5 * MIB); /* shared zeros are resident too */
    void **wrapper = kept[2] = GC_MALLOC(sizeof *wrapper);
    *wrapper = memset(malloc((size_t)6 * MIB), 1, (size_t)6 * MIB);
    fragment((size_t)(strcmp(larger, "fragmentation") == 0 ? 40 : 7) * MIB);
    for (int i = 0; strcmp(larger, "garbage") == 0 && i < 20 * MIB / PIECE; i++)
        last = GC_MALLOC(PIECE);
    if (strcmp(larger, "fork") == 0 && fork())
        return wait(NULL) < 0;
    ready();
}
