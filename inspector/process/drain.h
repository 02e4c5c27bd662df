/* The drain is gcwhy's side of a recording. It copies the events from the rings of running
 * processes into a database, and takes snapshots of their heaps. The programs must run on whatever
 * happens, so a failure here becomes a warning and is not returned. */
#pragma once

#include "inspector/process/listener.h"

/* An option that is 0 is off. */
struct drain_options {
    bool wants_last_heap;                 /* --heap */
    int64_t heap_interval_ns;             /* --heap-every */
    int64_t heap_threshold;               /* --heap-at */
    int64_t max_size;                     /* --max-size */
    const GPtrArray *build_directories;   /* --build */
    pid_t only_process;                   /* --no-children with -p: all others are ignored */
    void (*print_note)(const char *note); /* called only from drain_finish */
};

struct drain;

/* `is_attached` says that gcwhy did not start the processes. `events` is an epoll descriptor, which
 * becomes ready when a recorded process ends. The path and the list of warnings are borrowed. */
struct drain *drain_create(const char *path, struct drain_options options, bool is_attached,
                           int events, GPtrArray *warnings);

/* Handles at most so many of the messages that recorders have sent. */
void drain_handle_messages(struct drain *drain, struct listener *listener, int most_messages);

bool drain_has(const struct drain *drain, pid_t pid);

/* Adds a process that has a ring. If its recorder has not sent the ring's descriptor, the ring is
 * read in the process's memory. */
struct error *drain_add(struct drain *drain, struct listener *listener, pid_t pid);

/* Stores a warning about a running process's history in the database. */
void drain_warn(struct drain *drain, pid_t pid, const char *message);

/* Reads the rings that are due, and forgets processes that have ended. Returns the milliseconds
 * until the next call is due, or -1 while there is no ring. */
int drain_poll(struct drain *drain);

/* Reads all rings a last time, closes the database and frees the drain. Returns whether a database
 * was created. */
bool drain_finish(struct drain *drain);
