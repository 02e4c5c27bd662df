/* Functions and data of glibc's dynamic linker. They are looked up at run time, so that the
 * recorder still loads under a C library that lacks them. */
#pragma once

#include <dlfcn.h>
#include <link.h>
#include <stdbool.h>

extern struct loader {
    /* _dl_find_object, which takes no lock. Returns 0 if a module holds the address. */
    int (*find_object)(const void *inside, struct dl_find_object *found);
    const struct link_map *executable; /* the first of the list of modules */
    /* The function behind pthread_atfork. */
    int (*register_atfork)(void (*prepare)(void), void (*parent)(void), void (*child)(void),
                           void *owner);
} loader;

/* False under musl, and under glibc before 2.35. */
bool loader_find(void);
