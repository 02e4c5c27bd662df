/* Copies the rings of running processes into a database. Nothing here fails: the program must run
 * on whatever happens, so what goes wrong is added to the problems. */
#pragma once

#include "inspector/process/listener.h"

struct collector;

/* `events` is an epoll descriptor, which becomes ready when a recorded process ends. The path and
 * the problems are borrowed. */
struct collector *collector_create(const char *path, int events, GPtrArray *problems);

void collector_handle(struct collector *collector, struct message *message);

/* Drains the rings that are due, and lets go of processes that have ended. Returns the
 * milliseconds until it must be called again, or -1 while there is no ring. */
int collector_poll(struct collector *collector);

/* Drains all rings a last time, closes the database and frees the collector. Returns whether a
 * database was created. */
bool collector_finish(struct collector *collector);
