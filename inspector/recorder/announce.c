#include "inspector/recorder/announce.h"

#include "inspector/recorder/announcement.h"
#include "inspector/recorder/clock.h"
#include "inspector/recorder/environment.h"
#include "inspector/recorder/ring_writer.h"

#include <errno.h>
#include <poll.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { COLLECTORS = 2 };

static struct guest launcher;
static struct control *control;
static struct drain_address guest_with_ring; /* the one that has its descriptor, if any */

void announce_init(void)
{
    const char *name = getenv(SOCKET_VARIABLE);
    const char *token = getenv(TOKEN_VARIABLE);
    if (!name || !token)
        return;
    memcpy(launcher.address.name, name, strnlen(name, ANNOUNCEMENT_NAME_SIZE));
    memcpy(launcher.address.token, token, strnlen(token, ANNOUNCEMENT_TOKEN_SIZE));
    launcher.wants_exit = (uint64_t)environment_number(WAIT_AT_EXIT_VARIABLE);
}

void announce_through(struct control *page)
{
    control = page;
}

/* The one that started the program is number 0, and the guest 1. NULL for one that is not there. */
static const struct guest *collector_at(size_t index)
{
    const struct guest *collector = index == 0 ? &launcher : control ? &control->guest : NULL;
    return collector && *collector->address.name ? collector : NULL;
}

bool announce_has_collector(void)
{
    return collector_at(0) || collector_at(1);
}

/* Once a collector has ended, anybody can take its socket's name. */
static bool is_trusted(int connection)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           (peer.uid == 0 || peer.uid == getuid() || peer.uid == geteuid());
}

static int connect_to(const struct drain_address *collector)
{
    struct sockaddr_un place = {.sun_family = AF_UNIX};
    size_t length = strnlen(collector->name, sizeof collector->name);
    memcpy(place.sun_path + 1, collector->name, length);
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length);
    int connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (connection < 0 ||
        (connect(connection, (struct sockaddr *)&place, size) == 0 && is_trusted(connection)))
        return connection;
    close(connection);
    return -1;
}

static bool send_announcement(int connection, const struct drain_address *collector,
                              struct announcement announcement, int descriptor)
{
    memcpy(announcement.token, collector->token, sizeof announcement.token);
    struct iovec content = {&announcement, sizeof announcement};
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

/* Returns 0 or an errno. It never waits, even for a collector that is stopped. */
static int deliver(const struct drain_address *collector, struct announcement announcement,
                   int descriptor)
{
    errno = EACCES; /* stays if the collector is not trusted */
    int connection = connect_to(collector);
    if (connection < 0)
        return errno;
    int failure = send_announcement(connection, collector, announcement, descriptor) ? 0 : errno;
    close(connection);
    return failure;
}

static void leave_note(const struct drain_address *collector, const char *reason)
{
    char path[sizeof NOTES_PARENT + sizeof *collector + 16];
    (void)snprintf(path, sizeof path, NOTES_PARENT "%.*s/%.*s.%d", ANNOUNCEMENT_NAME_SIZE,
                   collector->name, ANNOUNCEMENT_TOKEN_SIZE, collector->token,
                   getpid() % MOST_NOTES);
    (void)!symlink(reason, path);
}

static void refuse(const struct drain_address *collector, const char *reason)
{
    struct announcement announcement = {.kind = ANNOUNCE_REFUSAL};
    memcpy(announcement.reason, reason, strnlen(reason, sizeof announcement.reason - 1));
    if (deliver(collector, announcement, -1) != 0)
        leave_note(collector, announcement.reason);
}

static const char *explain_lost_ring(int failure)
{
    switch (failure) {
    case EMFILE:
    case ENFILE:
        return "it had too many files open to pass its ring to gcwhy";
    case EAGAIN:
    case ETOOMANYREFS:
        return "gcwhy was stopped or busy, and too many processes were waiting for it already";
    case ECONNREFUSED:
        return "it could not reach gcwhy's socket from its network namespace";
    default:
        return "a sandbox or a change of user kept it from reaching gcwhy's socket";
    }
}

void announce_ring(int descriptor)
{
    int failures[COLLECTORS] = {0};
    for (size_t i = 0; i < COLLECTORS; i++) {
        if (collector_at(i))
            failures[i] = deliver(&collector_at(i)->address,
                                  (struct announcement){.kind = ANNOUNCE_RING}, descriptor);
    }
    close(descriptor); /* a refusal may need its place */
    bool guest_has_ring = collector_at(1) && !failures[1];
    guest_with_ring = guest_has_ring ? collector_at(1)->address : (struct drain_address){0};
    /* A guest looks for processes by itself, and can read the ring in our memory. */
    if (failures[0])
        refuse(&launcher.address, explain_lost_ring(failures[0]));
}

void announce_refusal(const char *reason)
{
    if (control) {
        memcpy(control->refusal, reason, strnlen(reason, sizeof control->refusal - 1));
        control->state = CONTROL_REFUSED;
    }
    for (size_t i = 0; i < COLLECTORS; i++) {
        if (collector_at(i))
            refuse(&collector_at(i)->address, reason);
    }
}

void announce_exit(void)
{
    for (size_t i = 0; i < COLLECTORS; i++) {
        const struct guest *collector = collector_at(i);
        int connection = collector && collector->wants_exit ? connect_to(&collector->address) : -1;
        if (connection < 0)
            continue;
        if (send_announcement(connection, &collector->address,
                              (struct announcement){.kind = ANNOUNCE_EXIT}, -1) &&
            await_reply(connection, EXIT_WAIT_MS))
            await_reply(connection, EXTENDED_EXIT_WAIT_MS);
        close(connection);
    }
}

void announce_last_copy(void)
{
    const struct guest *guest = collector_at(1);
    if (!guest || memcmp(&guest->address, &guest_with_ring, sizeof guest_with_ring) == 0)
        return;
    int copy = ring_copy();
    if (copy < 0)
        return;
    deliver(&guest->address, (struct announcement){.kind = ANNOUNCE_LAST_COPY}, copy);
    close(copy);
}
