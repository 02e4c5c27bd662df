/* The messages that a recorder sends to the drain in `gcwhy record`. Each message opens its own
 * connection to an abstract SOCK_SEQPACKET socket, so the program keeps no extra descriptor. */
#pragma once

#include <stdint.h>

/* The socket's name, without the leading NUL. Names are public, so a secret token goes with each
 * message. */
#define SOCKET_VARIABLE "GCWHY_SOCKET"
#define TOKEN_VARIABLE "GCWHY_TOKEN"
#define WAIT_AT_EXIT_VARIABLE "GCWHY_WAIT_AT_EXIT" /* 1 asks for NOTIFY_EXIT */

/* A process that cannot reach the socket writes its refusal as the target of a symbolic link, which
 * needs no descriptor: REFUSAL_FILES_PARENT/NAME/TOKEN.NUMBER. NUMBER is the pid modulo
 * MOST_REFUSAL_FILES, which bounds the links that stay behind if gcwhy is killed. */
#define REFUSAL_FILES_PARENT "/dev/shm/"

enum {
    SOCKET_NAME_SIZE = 48,
    SOCKET_TOKEN_SIZE = 40,
    REFUSAL_SIZE = 256,
    MOST_REFUSAL_FILES = 1024,
    EXIT_WAIT_MS = 2000,
    EXTENDED_EXIT_WAIT_MS = 60000,
};

/* Both fields are padded with NULs. An empty name means that there is no drain. */
struct drain_address {
    char name[SOCKET_NAME_SIZE];
    char token[SOCKET_TOKEN_SIZE];
};

enum recorder_message_kind {
    /* Carries the descriptor of a new ring: at start-up, after exec, or in a forked child. */
    NOTIFY_RING = 1,
    /* The process is exiting, and waits up to EXIT_WAIT_MS for the connection to close. The drain
     * can reply with a byte to extend the wait, and copy the heap. Only a drain that asks gets this
     * message, except from a recorder of CONTROL_VERSION 1, which always sends it. */
    NOTIFY_EXIT,
    /* The process has a runtime that cannot be recorded, for the reason given. */
    NOTIFY_REFUSAL,
    /* Carries a copy of the ring at exit, for a drain that never had the ring's descriptor. */
    NOTIFY_LAST_COPY,
};

struct recorder_message {
    uint32_t kind;
    char token[SOCKET_TOKEN_SIZE]; /* padded with NULs */
    char reason[REFUSAL_SIZE];     /* a sentence without its full stop */
};
