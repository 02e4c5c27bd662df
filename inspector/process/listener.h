/* The socket on which recorders send gcwhy their rings and other messages. Anyone can connect to
 * it, so nothing here waits for a peer, and only messages with the secret token are accepted. */
#pragma once

#include "core_reader/base/error.h"
#include "inspector/recorder/recorder_message.h"

#include <sys/types.h>

struct listener;

struct message {
    enum recorder_message_kind kind;
    pid_t sender; /* 0 if a recorder could not use the socket, and left its refusal in a file */
    int connection;
    int attachment; /* a descriptor, or -1 */
    char reason[REFUSAL_SIZE + 1];
};

/* `events` is an epoll descriptor, which becomes ready when there may be a message. */
struct error *listener_create(int events, struct listener **listener);
void listener_destroy(struct listener *listener);
DEFINE_CLEANUP(listener)

const struct drain_address *listener_address(const struct listener *listener);

/* Adds the socket's address to an environment, for the recorders that start in it. */
void listener_advertise(const struct listener *listener, char ***environment);

/* Takes the next message, in the order that each process sent them. False when none is waiting. */
bool listener_receive(struct listener *listener, struct message *message);

/* Queues the refusals that came as files. listener_receive does so only twice a second. */
void listener_read_refusal_files(struct listener *listener);

/* Asks a sender that waits at its exit to wait longer. */
void message_hold(const struct message *message);

/* Closes the message's descriptors, which releases a sender that waits. May be repeated. */
void message_close(struct message *message);
