#include "inspector/process/signal_probe.h"

#include <errno.h>
#include <glib.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define NAME "signal-witness"

/* systemd signals a service's processes one by one. */
static const struct timespec straggler_wait = {.tv_nsec = 20000000};
static const struct timeval answer_wait = {.tv_usec = 500000};

struct signal_probe {
    pid_t pid;
    int socket;
};

/* Or `pkill gcwhy` would look like a signal to the job. */
static void drop_our_name(char *last_argument)
{
    size_t size = (size_t)(strchr(last_argument, '\0') - program_invocation_name);
    strncpy(program_invocation_name, NAME, size);
    prctl(PR_SET_NAME, NAME);
}

static _Noreturn void listen_for_signals(int socket)
{
    dup2(socket, STDIN_FILENO);
    closefrom(STDOUT_FILENO);
    for (int number; read(STDIN_FILENO, &number, sizeof number) > 0;) {
        sigset_t only;
        sigemptyset(&only);
        sigaddset(&only, number);
        bool has_seen = sigtimedwait(&only, NULL, &straggler_wait) == number;
        send(STDIN_FILENO, &has_seen, sizeof has_seen, MSG_NOSIGNAL);
    }
    _exit(EXIT_SUCCESS);
}

struct signal_probe *signal_probe_start(char *last_argument)
{
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) != 0)
        return NULL;
    pid_t pid = fork();
    if (pid == 0) {
        close(sockets[0]);
        drop_our_name(last_argument);
        listen_for_signals(sockets[1]);
    }
    close(sockets[1]);
    if (pid < 0) {
        close(sockets[0]);
        return NULL;
    }
    setsockopt(sockets[0], SOL_SOCKET, SO_RCVTIMEO, &answer_wait, sizeof answer_wait);
    return g_memdup2(&(struct signal_probe){pid, sockets[0]}, sizeof(struct signal_probe));
}

void signal_probe_destroy(struct signal_probe *signal_probe)
{
    close(signal_probe->socket);
    kill(signal_probe->pid, SIGKILL);
    waitpid(signal_probe->pid, NULL, 0);
    g_free(signal_probe);
}

bool signal_probe_has_seen(struct signal_probe *signal_probe, int number)
{
    bool has_seen = false;
    if (!signal_probe || send(signal_probe->socket, &number, sizeof number, MSG_NOSIGNAL) < 0)
        return false;
    /* A late answer would be taken for the next one's. */
    if (read(signal_probe->socket, &has_seen, sizeof has_seen) <= 0)
        shutdown(signal_probe->socket, SHUT_RDWR);
    return has_seen;
}
