#include "inspector/recorder/announce.h"

#include "inspector/recorder/announcement.h"
#include "inspector/recorder/clock.h"

#include <errno.h>
#include <poll.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static struct sockaddr_un collector = {.sun_family = AF_UNIX};
static socklen_t collector_size;
static char token[ANNOUNCEMENT_TOKEN_SIZE];

void announce_init(void)
{
    const char *name = getenv(COLLECTOR_SOCKET_VARIABLE);
    const char *secret = getenv(COLLECTOR_TOKEN_VARIABLE);
    if (!name || !secret)
        return;
    size_t length = strnlen(name, sizeof collector.sun_path - 1);
    memcpy(collector.sun_path + 1, name, length);
    collector_size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length);
    memcpy(token, secret, strnlen(secret, sizeof token));
}

/* Returns the connection, or -1. A collector that is gone or busy never holds the program up. */
static int send_announcement(struct announcement *announcement, int descriptor)
{
    if (!collector_size)
        return -1;
    memcpy(announcement->token, token, sizeof token);
    struct iovec content = {announcement, sizeof *announcement};
    struct msghdr message = {.msg_iov = &content, .msg_iovlen = 1};
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof descriptor)];
    } control = {.space = {0}};
    if (descriptor >= 0) {
        control.header = (struct cmsghdr){CMSG_LEN(sizeof descriptor), SOL_SOCKET, SCM_RIGHTS};
        memcpy(CMSG_DATA(&control.header), &descriptor, sizeof descriptor);
        message.msg_control = &control;
        message.msg_controllen = sizeof control;
    }

    int connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (connection < 0)
        return -1;
    if (connect(connection, (struct sockaddr *)&collector, collector_size) != 0 ||
        sendmsg(connection, &message, MSG_NOSIGNAL) < 0) {
        close(connection);
        return -1;
    }
    return connection;
}

static void hang_up(int connection)
{
    if (connection >= 0)
        close(connection);
}

void announce_ring(int descriptor)
{
    hang_up(send_announcement(&(struct announcement){.kind = ANNOUNCE_RING}, descriptor));
}

void announce_refusal(const char *reason)
{
    struct announcement announcement = {.kind = ANNOUNCE_REFUSAL};
    (void)snprintf(announcement.reason, sizeof announcement.reason, "%s", reason);
    hang_up(send_announcement(&announcement, -1));
}

/* A signal, such as a child's SIGCHLD, must not let the runtime go on while it is being read. */
static void await_hang_up(int connection)
{
    int64_t deadline_ms = clock_ns(CLOCK_MONOTONIC) / NS_PER_MS + EXIT_WAIT_MS;
    struct pollfd event = {.fd = connection, .events = POLLIN};
    for (int rest = EXIT_WAIT_MS; rest > 0 && poll(&event, 1, rest) < 0 && errno == EINTR;)
        rest = (int)(deadline_ms - clock_ns(CLOCK_MONOTONIC) / NS_PER_MS);
}

void announce_exit(void)
{
    int connection = send_announcement(&(struct announcement){.kind = ANNOUNCE_EXIT}, -1);
    if (connection >= 0)
        await_hang_up(connection);
    hang_up(connection);
}
