#include "inspector/recorder/notify.h"

#include "inspector/recorder/base/clock.h"
#include "inspector/recorder/environment.h"
#include "inspector/recorder/recorder_message.h"
#include "inspector/recorder/ring/writer.h"

#include <errno.h>
#include <poll.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { DRAINS = 2 };

static struct subscriber launcher;
static struct control *control;
static struct drain_address attached_with_ring; /* the attached drain that has the descriptor */

void notify_init(void)
{
    const char *name = getenv(SOCKET_VARIABLE);
    const char *token = getenv(TOKEN_VARIABLE);
    if (!name || !token)
        return;
    memcpy(launcher.address.name, name, strnlen(name, SOCKET_NAME_SIZE));
    memcpy(launcher.address.token, token, strnlen(token, SOCKET_TOKEN_SIZE));
    launcher.wants_exit = (uint64_t)environment_number(WAIT_AT_EXIT_VARIABLE);
}

void notify_use_control(struct control *page)
{
    control = page;
}

/* Drain 0 started the program, and drain 1 has attached to it. NULL if there is no such drain. */
static const struct subscriber *drain_at(size_t index)
{
    const struct subscriber *drain = index == 0 ? &launcher : control ? &control->subscriber : NULL;
    return drain && *drain->address.name ? drain : NULL;
}

bool notify_has_drain(void)
{
    return drain_at(0) || drain_at(1);
}

/* After a drain has ended, any user can take its socket's name. */
static bool is_trusted(int connection)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           (peer.uid == 0 || peer.uid == getuid() || peer.uid == geteuid());
}

static int connect_to(const struct drain_address *drain)
{
    struct sockaddr_un place = {.sun_family = AF_UNIX};
    size_t length = strnlen(drain->name, sizeof drain->name);
    memcpy(place.sun_path + 1, drain->name, length);
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length);
    int connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (connection < 0 ||
        (connect(connection, (struct sockaddr *)&place, size) == 0 && is_trusted(connection)))
        return connection;
    close(connection);
    return -1;
}

static bool send_message(int connection, const struct drain_address *drain,
                         struct recorder_message body, int descriptor)
{
    memcpy(body.token, drain->token, sizeof body.token);
    struct iovec content = {&body, sizeof body};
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

/* Returns 0 or an errno. Never blocks, even if the drain is stopped. */
static int deliver(const struct drain_address *drain, struct recorder_message body, int descriptor)
{
    errno = EACCES; /* the result if the drain is not trusted */
    int connection = connect_to(drain);
    if (connection < 0)
        return errno;
    int failure = send_message(connection, drain, body, descriptor) ? 0 : errno;
    close(connection);
    return failure;
}

static void write_refusal_file(const struct drain_address *drain, const char *reason)
{
    char path[sizeof REFUSAL_FILES_PARENT + sizeof *drain + 16];
    (void)snprintf(path, sizeof path, REFUSAL_FILES_PARENT "%.*s/%.*s.%d", SOCKET_NAME_SIZE,
                   drain->name, SOCKET_TOKEN_SIZE, drain->token, getpid() % MOST_REFUSAL_FILES);
    (void)!symlink(reason, path);
}

static void refuse(const struct drain_address *drain, const char *reason)
{
    struct recorder_message body = {.kind = NOTIFY_REFUSAL};
    memcpy(body.reason, reason, strnlen(reason, sizeof body.reason - 1));
    if (deliver(drain, body, -1) != 0)
        write_refusal_file(drain, body.reason);
}

static const char *explain_lost_ring(int failure)
{
    switch (failure) {
    case EMFILE:
    case ENFILE:
        return "it had too many files open to pass its ring buffer to gcwhy";
    case EAGAIN:
    case ETOOMANYREFS:
        return "gcwhy was stopped or busy, and too many processes were waiting for it already";
    case ECONNREFUSED:
        return "it could not reach gcwhy's socket from its network namespace";
    default:
        return "a sandbox or a change of user kept it from reaching gcwhy's socket";
    }
}

void notify_ring(int descriptor)
{
    int failures[DRAINS] = {0};
    for (size_t i = 0; i < DRAINS; i++) {
        if (drain_at(i))
            failures[i] = deliver(&drain_at(i)->address,
                                  (struct recorder_message){.kind = NOTIFY_RING}, descriptor);
    }
    close(descriptor); /* a refusal may need a free descriptor */
    bool has_ring = drain_at(1) && !failures[1];
    attached_with_ring = has_ring ? drain_at(1)->address : (struct drain_address){0};
    /* An attached drain needs no refusal, since it can read the ring from this process's memory. */
    if (failures[0])
        refuse(&launcher.address, explain_lost_ring(failures[0]));
}

void host_refuse(const char *reason)
{
    if (control) {
        memcpy(control->refusal, reason, strnlen(reason, sizeof control->refusal - 1));
        control->state = CONTROL_REFUSED;
    }
    for (size_t i = 0; i < DRAINS; i++) {
        if (drain_at(i))
            refuse(&drain_at(i)->address, reason);
    }
}

void notify_exit(void)
{
    for (size_t i = 0; i < DRAINS; i++) {
        const struct subscriber *drain = drain_at(i);
        int connection = drain && drain->wants_exit ? connect_to(&drain->address) : -1;
        if (connection < 0)
            continue;
        if (send_message(connection, &drain->address,
                         (struct recorder_message){.kind = NOTIFY_EXIT}, -1) &&
            await_reply(connection, EXIT_WAIT_MS))
            await_reply(connection, EXTENDED_EXIT_WAIT_MS);
        close(connection);
    }
}

void notify_last_copy(void)
{
    const struct subscriber *attached = drain_at(1);
    if (!attached ||
        memcmp(&attached->address, &attached_with_ring, sizeof attached_with_ring) == 0)
        return;
    int copy = ring_copy();
    if (copy < 0)
        return;
    deliver(&attached->address, (struct recorder_message){.kind = NOTIFY_LAST_COPY}, copy);
    close(copy);
}
