#include "inspector/recorder/announce.h"

#include "inspector/recorder/announcement.h"
#include "inspector/recorder/clock.h"

#include <errno.h>
#include <poll.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { COLLECTORS = 2 };

static struct collector_address launcher;
static struct control *control;

void announce_init(void)
{
    const char *name = getenv(COLLECTOR_SOCKET_VARIABLE);
    const char *token = getenv(COLLECTOR_TOKEN_VARIABLE);
    if (!name || !token)
        return;
    memcpy(launcher.name, name, strnlen(name, sizeof launcher.name));
    memcpy(launcher.token, token, strnlen(token, sizeof launcher.token));
}

void announce_through(struct control *page)
{
    control = page;
}

/* Once a collector has ended, anybody can take its socket's name. */
static bool is_trusted(int connection)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           (peer.uid == 0 || peer.uid == getuid() || peer.uid == geteuid());
}

static int connect_to(const struct collector_address *collector)
{
    struct sockaddr_un place = {.sun_family = AF_UNIX};
    size_t length = strnlen(collector->name, sizeof collector->name);
    memcpy(place.sun_path + 1, collector->name, length);
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length);
    int connection =
        length ? socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0) : -1;
    if (connection < 0 ||
        (connect(connection, (struct sockaddr *)&place, size) == 0 && is_trusted(connection)))
        return connection;
    close(connection);
    return -1;
}

static bool send_announcement(int connection, struct announcement *announcement, int descriptor)
{
    struct iovec content = {announcement, sizeof *announcement};
    struct msghdr message = {.msg_iov = &content, .msg_iovlen = 1};
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof descriptor)];
    } rights = {.space = {0}};
    if (descriptor >= 0) {
        rights.header = (struct cmsghdr){CMSG_LEN(sizeof descriptor), SOL_SOCKET, SCM_RIGHTS};
        memcpy(CMSG_DATA(&rights.header), &descriptor, sizeof descriptor);
        message.msg_control = &rights;
        message.msg_controllen = sizeof rights;
    }
    return sendmsg(connection, &message, MSG_NOSIGNAL) >= 0;
}

/* A signal, such as a child's SIGCHLD, must not let the runtime go on while it is being read. */
static bool await_reply(int connection, int limit_ms)
{
    int64_t deadline_ms = clock_ns(CLOCK_MONOTONIC) / NS_PER_MS + limit_ms;
    struct pollfd event = {.fd = connection, .events = POLLIN};
    for (int rest = limit_ms; rest > 0 && poll(&event, 1, rest) < 0 && errno == EINTR;)
        rest = (int)(deadline_ms - clock_ns(CLOCK_MONOTONIC) / NS_PER_MS);
    char byte;
    return recv(connection, &byte, sizeof byte, 0) > 0;
}

/* A collector that is gone or busy holds the program up only at its exit. */
static void announce(struct announcement announcement, int descriptor)
{
    const struct collector_address *collectors[COLLECTORS] = {&launcher,
                                                              control ? &control->guest : NULL};
    for (size_t i = 0; i < COLLECTORS && collectors[i]; i++) {
        int connection = connect_to(collectors[i]);
        if (connection < 0)
            continue;
        memcpy(announcement.token, collectors[i]->token, sizeof announcement.token);
        if (send_announcement(connection, &announcement, descriptor) &&
            announcement.kind == ANNOUNCE_EXIT && await_reply(connection, EXIT_WAIT_MS))
            await_reply(connection, EXTENDED_EXIT_WAIT_MS);
        close(connection);
    }
}

void announce_ring(int descriptor)
{
    announce((struct announcement){.kind = ANNOUNCE_RING}, descriptor);
}

void announce_refusal(const char *reason)
{
    struct announcement announcement = {.kind = ANNOUNCE_REFUSAL};
    memcpy(announcement.reason, reason, strnlen(reason, sizeof announcement.reason - 1));
    if (control) {
        memcpy(control->refusal, announcement.reason, sizeof control->refusal);
        control->state = CONTROL_REFUSED;
    }
    announce(announcement, -1);
}

void announce_exit(void)
{
    announce((struct announcement){.kind = ANNOUNCE_EXIT}, -1);
}
