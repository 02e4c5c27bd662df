/* The main thread waits in the call of the C library that the argument names. Another thread ends
 * that wait when stdin ends. It reads inside a signal handler, where it cannot be borrowed. */
#include "probe.h"

#include <assert.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#undef pthread_join /* a thread inside libgc is not borrowed */

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static sem_t semaphore;
static pthread_t helper;
static int channel[2];
static volatile int is_ending;
static const char *volatile call;

KEPT static void in_handler(int number)
{
    (void)number;
    announce();
    while (read(STDIN_FILENO, &(char){0}, 1) != 0) {
    }
}

KEPT static void *end_the_wait(void *unused)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = in_handler}, NULL);
    raise(SIGUSR1);
    pthread_mutex_lock(&mutex);
    is_ending = 1;
    pthread_cond_signal(&condition);
    pthread_mutex_unlock(&mutex);
    sem_post(&semaphore);
    close(channel[1]);
    return unused;
}

KEPT static int compare(const void *first, const void *second)
{
    (void)first;
    (void)second;
    while (!is_ending)
        pause();
    return 0;
}

/* The array makes it use a frame pointer, which unwinding must restore. */
KEPT static void wait_for_helper(void)
{
    char name[strlen(call) + 1];
    memcpy(name, call, sizeof name);
    if (strcmp(name, "cond_wait") == 0) {
        pthread_mutex_lock(&mutex);
        while (!is_ending)
            pthread_cond_wait(&condition, &mutex);
    } else if (strcmp(name, "sem_wait") == 0) {
        sem_wait(&semaphore);
    } else if (strcmp(name, "join") == 0) {
        pthread_join(helper, NULL);
    } else if (strcmp(name, "read") == 0) {
        is_ending = read(channel[0], name, 1) == 0;
    } else if (strcmp(name, "fgets") == 0) {
        is_ending = !fgets(name, 2, fdopen(channel[0], "r"));
    } else if (strcmp(name, "sleep") == 0) {
        sleep(3600);
    } else if (strcmp(name, "qsort") == 0) {
        qsort(name, sizeof name, 1, compare);
    } else {
        sem_wait(&semaphore);
        assert(strcmp(name, "assert") != 0);
    }
}

int main(int count, char **arguments)
{
    call = arguments[count - 1];
    GC_INIT();
    if (sem_init(&semaphore, 0, 0) != 0 || pipe(channel) != 0 ||
        pthread_create(&helper, NULL, end_the_wait, NULL) != 0)
        return EXIT_FAILURE;
    wait_for_helper();
    return !is_ending;
}
