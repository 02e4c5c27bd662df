/* The dynamic linker's services, in one form for musl and for each version of glibc. */
#pragma once

#include <dlfcn.h>
#include <link.h>
#include <stdbool.h>

extern struct loader {
    /* _dl_find_object or its substitute, which take no lock. Returns 0 if a module holds the
     * address. The module must stay loaded meanwhile, as one does that has a frame on the stack. */
    int (*find_object)(const void *inside, struct dl_find_object *found);
    const struct link_map *executable; /* the first of the list of modules */
} loader;

/* Whether the next three functions can be called. They can in every supported C library. */
bool loader_can_look_up(void);

/* dlsym. */
void *loader_symbol(void *scope, const char *name);

/* The scope of a library that is loaded already. */
void *loader_scope_of(const char *path);

/* Clears the error of a failed lookup, which the program must not see in dlerror. */
void loader_clear_error(void);

/* Fills `loader`. False under glibc before 2.28. */
bool loader_find(void);

void loader_call_in_children(void (*after_fork)(void));
