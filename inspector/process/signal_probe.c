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
static const struct timespec signal_wait = {.tv_nsec = 20000000};
static const struct timeval answer_wait = {.tv_usec = 500000};

struct signal_probe {
    pid_t pid;
    int socket;
};

/* Under our name, `pkill gcwhy` would reach the probe too, and look like a signal to the group. */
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
        bool has_seen = sigtimedwait(&only, NULL, &signal_wait) == number;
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

void signal_probe_destroy(struct signal_probe *probe)
{
    close(probe->socket);
    kill(probe->pid, SIGKILL);
    waitpid(probe->pid, NULL, 0);
    g_free(probe);
}

bool signal_probe_has_seen(struct signal_probe *probe, int number)
{
    bool has_seen = false;
    if (!probe || send(probe->socket, &number, sizeof number, MSG_NOSIGNAL) < 0)
        return false;
    /* After a timeout the probe is not asked again, since its late answer would be misread. */
    if (read(probe->socket, &has_seen, sizeof has_seen) <= 0)
        shutdown(probe->socket, SHUT_RDWR);
    return has_seen;
}
