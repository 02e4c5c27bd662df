/* Copies the rings of running processes into a database, with snapshots of their heaps. The
 * programs must run on whatever happens, so what goes wrong is added to the warnings. */
#pragma once

#include "inspector/process/listener.h"

/* A figure of 0 asks for nothing. */
struct drain_options {
    bool wants_last_heap;
    int64_t heap_interval_ns;
    int64_t heap_threshold; /* of the resident size */
    int64_t max_size;
    pid_t only_process;                   /* the messages of all others are ignored */
    void (*print_note)(const char *note); /* called only from drain_finish */
};

struct drain;

/* `events` is an epoll descriptor, which becomes ready when a recorded process ends. The path and
 * the warnings are borrowed. `is_guest`: we did not start the processes, and they go on after us.
 */
struct drain *drain_create(const char *path, struct drain_options options, bool is_guest,
                           int events, GPtrArray *warnings);

/* Handles the messages that are waiting, up to a number. */
void drain_serve(struct drain *drain, struct listener *listener, int most_messages);

bool drain_has(const struct drain *drain, pid_t pid);

/* For a process that has a ring: takes its announcement, or else reads the ring in its memory. */
struct error *drain_add(struct drain *drain, struct listener *listener, pid_t pid);

/* Says in the database what a running process's history lacks. */
void drain_warn(struct drain *drain, pid_t pid, const char *message);

/* Drains the rings that are due, and lets go of processes that have ended. Returns the
 * milliseconds until it must be called again, or -1 while there is no ring. */
int drain_poll(struct drain *drain);

/* Drains all rings a last time, closes the database and frees the drain. Returns whether a
 * database was created. */
bool drain_finish(struct drain *drain);
