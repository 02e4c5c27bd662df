/* Its main thread has stdin's lock while it reads. A second thread waits for that in fflush, with
 * the lock of all streams, and a third waits for that one in fork. */
#include <gc/gc.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static void *flush_streams(void *unused)
{
    fflush(NULL);
    return unused;
}

static void *keep_forking(void *unused)
{
    while (fork() != 0)
        usleep(1000);
    _exit(0);
    return unused;
}

int main(void)
{
    char line[16];
    pthread_t thread;
    GC_INIT();
    dprintf(STDOUT_FILENO, "ready %d\n", getpid());
    flockfile(stdin);
    pthread_create(&thread, NULL, flush_streams, NULL);
    pthread_create(&thread, NULL, keep_forking, NULL);
    _exit(fgets(line, sizeof line, stdin) != NULL);
}
