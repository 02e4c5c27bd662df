/* Included first in every file of the recorder. Children inherit LD_PRELOAD, so the library must
 * load in any dynamic program, with musl or an old glibc too, whichever glibc it was built with.
 *
 * It therefore asks for no symbol newer than glibc 2.17. Newer system calls go through `syscall`,
 * and newer functions through dlsym. A test holds the built library to this. */
#pragma once

#include <dlfcn.h>

/* glibc 2.34 moved these from libdl into libc. A symbol's version also names its file, so they are
 * asked for with an empty version. They are weak because an older program may lack libdl; those
 * with a runtime all have it. */
__asm__(".symver dlsym, dlsym@");
__asm__(".symver dlopen, dlopen@");
__asm__(".symver dladdr, dladdr@");
__asm__(".symver dlerror, dlerror@");
#pragma weak dlsym
#pragma weak dlopen
#pragma weak dladdr
#pragma weak dlerror
