#include "inspector/process/listener.h"

#include "inspector/process/refusal_files.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { MOST_CONNECTIONS = 256, RANDOM_BYTES = 24, FILE_CHECK_INTERVAL_US = 500000 };

struct listener {
    int socket;
    int events;
    struct drain_address address;
    GArray *connections; /* of int, oldest first: accepted, but not yet read */
    GQueue queue;        /* of struct message, oldest first: not yet passed on */
    int directory_lock;
    int64_t next_file_check;
};

static char *random_text(void)
{
    guchar bytes[RANDOM_BYTES];
    if (getrandom(bytes, sizeof bytes, 0) != sizeof bytes)
        return NULL;
    return g_strdelimit(g_base64_encode(bytes, sizeof bytes), "/", '_'); /* it names a file */
}

static bool watch(const struct listener *listener, int descriptor)
{
    struct epoll_event event = {.events = EPOLLIN};
    return epoll_ctl(listener->events, EPOLL_CTL_ADD, descriptor, &event) == 0;
}

/* The kernel counts the descriptors that wait in a socket against their user's limit on open files,
 * except for root. The programs need some of that to pass descriptors of their own. */
static int backlog(void)
{
    struct rlimit limit = {RLIM_INFINITY};
    if (geteuid() != 0)
        getrlimit(RLIMIT_NOFILE, &limit);
    return (int)MIN(limit.rlim_cur / 2, SOMAXCONN);
}

static bool start_listening(struct listener *listener)
{
    g_autofree char *suffix = random_text();
    g_autofree char *token = random_text();
    if (!suffix || !token)
        return false;
    struct drain_address *own = &listener->address;
    g_snprintf(own->name, sizeof own->name, SOCKET_NAME_PREFIX "%s", suffix);
    g_strlcpy(own->token, token, sizeof own->token);

    struct sockaddr_un place = {.sun_family = AF_UNIX};
    size_t length = g_strlcpy(place.sun_path + 1, own->name, sizeof place.sun_path - 1);
    socklen_t size = offsetof(struct sockaddr_un, sun_path) + 1 + length;
    listener->socket = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    return listener->socket >= 0 && bind(listener->socket, (struct sockaddr *)&place, size) == 0 &&
           listen(listener->socket, backlog()) == 0 && watch(listener, listener->socket);
}

struct error *listener_create(int events, struct listener **listener)
{
    CLEANUP(listener) struct listener *created = g_new0(struct listener, 1);
    created->socket = created->directory_lock = -1;
    created->events = events;
    created->connections = g_array_new(false, false, sizeof(int));
    if (!start_listening(created))
        return error_advise(
            error_new("cannot open a socket for the recorder: %s.", g_strerror(errno)),
            "Use `gcwhy run`, which needs none, and read the process with -p PID.");
    created->directory_lock = refusal_files_create_directory(&created->address);
    *listener = g_steal_pointer(&created);
    return NULL;
}

void listener_destroy(struct listener *listener)
{
    for (size_t i = 0; i < listener->connections->len; i++)
        close(g_array_index(listener->connections, int, i));
    if (listener->socket >= 0)
        close(listener->socket);
    if (listener->directory_lock >= 0) {
        refusal_files_remove_directory(&listener->address);
        close(listener->directory_lock);
    }
    for (struct message *message; (message = g_queue_pop_head(&listener->queue)); g_free(message))
        message_close(message);
    g_array_unref(listener->connections);
    g_free(listener);
}

const struct drain_address *listener_address(const struct listener *listener)
{
    return &listener->address;
}

void listener_advertise(const struct listener *listener, char ***environment)
{
    *environment = g_environ_setenv(*environment, SOCKET_VARIABLE, listener->address.name, true);
    *environment = g_environ_setenv(*environment, TOKEN_VARIABLE, listener->address.token, true);
}

/* Compares in constant time, so that timing does not reveal the token. */
static bool has_token(const struct listener *listener, const struct recorder_message *sent)
{
    int difference = 0;
    for (size_t i = 0; i < sizeof listener->address.token; i++)
        difference |= listener->address.token[i] ^ sent->token[i];
    return difference == 0;
}

enum read_result { NOTHING_YET, REJECTED, RECEIVED };

static enum read_result read_message(const struct listener *listener, int connection,
                                     struct message *message)
{
    struct recorder_message sent;
    struct iovec content = {&sent, sizeof sent};
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof(int))];
    } control = {.space = {0}};
    /* With room for exactly one descriptor, the kernel closes any others. */
    struct msghdr envelope = {.msg_iov = &content,
                              .msg_iovlen = 1,
                              .msg_control = &control,
                              .msg_controllen = CMSG_LEN(sizeof(int))};
    ssize_t size = recvmsg(connection, &envelope, MSG_CMSG_CLOEXEC);
    if (size < 0 && errno == EAGAIN)
        return NOTHING_YET;

    *message = (struct message){.connection = connection, .attachment = -1};
    if (control.header.cmsg_type == SCM_RIGHTS && control.header.cmsg_len == CMSG_LEN(sizeof(int)))
        memcpy(&message->attachment, CMSG_DATA(&control.header), sizeof(int));
    struct ucred peer;
    socklen_t peer_size = sizeof peer;
    if (size != sizeof sent || !has_token(listener, &sent) ||
        getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &peer_size) != 0) {
        message_close(message);
        return REJECTED;
    }
    message->kind = sent.kind;
    message->sender = peer.pid;
    memcpy(message->reason, sent.reason, sizeof sent.reason);
    return RECEIVED;
}

static void accept_connections(struct listener *listener)
{
    /* accept creates a socket even when nobody is waiting, which makes it much slower than poll. */
    if (poll(&(struct pollfd){.fd = listener->socket, .events = POLLIN}, 1, 0) == 0)
        return;
    while (listener->connections->len < MOST_CONNECTIONS) {
        int connection = accept4(listener->socket, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (connection < 0)
            return;
        watch(listener, connection);
        g_array_append_val(listener->connections, connection);
    }
}

void listener_read_refusal_files(struct listener *listener)
{
    g_autoptr(GPtrArray) reasons = refusal_files_take(&listener->address);
    for (size_t i = 0; i < reasons->len; i++) {
        struct message message = {NOTIFY_REFUSAL, .connection = -1, .attachment = -1};
        g_strlcpy(message.reason, reasons->pdata[i], sizeof message.reason);
        g_queue_push_tail(&listener->queue, g_memdup2(&message, sizeof message));
    }
    listener->next_file_check = g_get_monotonic_time() + FILE_CHECK_INTERVAL_US;
}

/* A process connects again only after it has sent. So when all are accepted before any is read,
 * its later message cannot overtake its earlier one. */
static void read_all_messages(struct listener *listener)
{
    GArray *connections = listener->connections;
    accept_connections(listener);
    for (size_t i = 0; i < connections->len;) {
        struct message message;
        enum read_result result =
            read_message(listener, g_array_index(connections, int, i), &message);
        if (result == NOTHING_YET)
            i++;
        else
            g_array_remove_index(connections, i);
        if (result == RECEIVED && message.kind != NOTIFY_EXIT) { /* nobody waits on it */
            close(message.connection);
            message.connection = -1;
        }
        if (result == RECEIVED)
            g_queue_push_tail(&listener->queue, g_memdup2(&message, sizeof message));
    }
    if (connections->len == MOST_CONNECTIONS) { /* all silent: make room */
        close(g_array_index(connections, int, 0));
        g_array_remove_index(connections, 0);
    }
}

/* Messages are taken out of the socket early, since a build may start processes faster than we can
 * store them. Each holds a descriptor, so they get a share of our limit. */
bool listener_receive(struct listener *listener, struct message *message)
{
    if (listener->queue.length < (guint)sysconf(_SC_OPEN_MAX) / 2)
        read_all_messages(listener);
    if (g_get_monotonic_time() >= listener->next_file_check)
        listener_read_refusal_files(listener);
    g_autofree struct message *oldest = g_queue_pop_head(&listener->queue);
    if (oldest)
        *message = *oldest;
    return oldest;
}

void message_hold(const struct message *message)
{
    send(message->connection, "", 1, MSG_NOSIGNAL);
}

void message_close(struct message *message)
{
    if (message->connection >= 0)
        close(message->connection);
    if (message->attachment >= 0)
        close(message->attachment);
    message->connection = -1;
    message->attachment = -1;
}
