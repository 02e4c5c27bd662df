/* Copies the rings of running processes into a database, with snapshots of their heaps. The
 * programs must run on whatever happens, so what goes wrong is added to the problems. */
#pragma once

#include "inspector/process/listener.h"

/* A figure of 0 asks for nothing. */
struct collector_options {
    bool wants_last_heap;
    int64_t heap_interval_ns;
    int64_t heap_threshold; /* of the resident size */
    int64_t max_size;
    pid_t only_process;                   /* the messages of all others are ignored */
    void (*print_note)(const char *note); /* called only from collector_finish */
};

struct collector;

/* `events` is an epoll descriptor, which becomes ready when a recorded process ends. The path and
 * the problems are borrowed. `is_guest`: we did not start the processes, and they go on after us.
 */
struct collector *collector_create(const char *path, struct collector_options options,
                                   bool is_guest, int events, GPtrArray *problems);

/* Handles the messages that are waiting, up to a number. */
void collector_serve(struct collector *collector, struct listener *listener, int most_messages);

bool collector_has(const struct collector *collector, pid_t pid);

/* For a process that has a ring: takes its announcement, or else reads the ring in its memory. */
struct error *collector_add(struct collector *collector, struct listener *listener, pid_t pid);

/* Says in the database what a running process's history lacks. */
void collector_warn(struct collector *collector, pid_t pid, const char *message);

/* Drains the rings that are due, and lets go of processes that have ended. Returns the
 * milliseconds until it must be called again, or -1 while there is no ring. */
int collector_poll(struct collector *collector);

/* Drains all rings a last time, closes the database and frees the collector. Returns whether a
 * database was created. */
bool collector_finish(struct collector *collector);
