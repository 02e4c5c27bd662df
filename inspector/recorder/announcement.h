/* How a recorder reaches `gcwhy record`. Each message has a connection of its own to an abstract
 * SOCK_SEQPACKET socket, so the program is left with no descriptor of ours. */
#pragma once

#include <stdint.h>

/* The socket's name, without the leading NUL. Names are public, so a secret token goes with each
 * message. */
#define SOCKET_VARIABLE "GCWHY_SOCKET"
#define TOKEN_VARIABLE "GCWHY_TOKEN"
#define WAIT_AT_EXIT_VARIABLE "GCWHY_WAIT_AT_EXIT" /* 1 asks for ANNOUNCE_EXIT */

/* A process that cannot reach the socket leaves the reason why it is not recorded as the text of a
 * symbolic link, which takes no descriptor: NOTES_PARENT/NAME/TOKEN.NUMBER. The number is its pid
 * modulo MOST_NOTES, since nobody removes the notes if gcwhy has been killed. */
#define NOTES_PARENT "/dev/shm/"

enum {
    ANNOUNCEMENT_NAME_SIZE = 48,
    ANNOUNCEMENT_TOKEN_SIZE = 40,
    ANNOUNCEMENT_REASON_SIZE = 256,
    MOST_NOTES = 1024,
    EXIT_WAIT_MS = 2000,
    EXTENDED_EXIT_WAIT_MS = 60000,
};

/* Both are padded with NULs. Without a name there is no collector. */
struct drain_address {
    char name[ANNOUNCEMENT_NAME_SIZE];
    char token[ANNOUNCEMENT_TOKEN_SIZE];
};

enum announcement_kind {
    /* Carries the descriptor of a new ring: at start-up, after exec, or in a forked child. */
    ANNOUNCE_RING = 1,
    /* The process is ending, and waits for the connection to close, EXIT_WAIT_MS at most. A byte in
     * reply extends that, to copy its heap. It is sent only to a collector that asks for it, except
     * by a recorder with CONTROL_VERSION 1, whose counters must be read meanwhile. */
    ANNOUNCE_EXIT,
    /* The process has a runtime that cannot be recorded, for the reason given. */
    ANNOUNCE_REFUSAL,
    /* Carries a copy of the ring at the exit, for a collector that never had its descriptor. */
    ANNOUNCE_LAST_COPY,
};

struct announcement {
    uint32_t kind;
    char token[ANNOUNCEMENT_TOKEN_SIZE];   /* padded with NULs */
    char reason[ANNOUNCEMENT_REASON_SIZE]; /* a sentence without its full stop */
};
