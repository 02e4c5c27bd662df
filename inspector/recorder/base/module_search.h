/* A substitute for _dl_find_object, which musl and glibc before 2.35 lack. dl_iterate_phdr and
 * dladdr cannot serve inside a collector, since a stopped thread may hold their lock. */
#pragma once

#include <dlfcn.h>
#include <link.h>

/* Takes the dynamic linker's lock. */
void module_search_prepare(const struct r_debug *modules);

/* Takes no lock, and keeps errno. */
int module_search(const void *inside, struct dl_find_object *found);
