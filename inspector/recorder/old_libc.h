/* Included first in every file of the recorder. Children inherit LD_PRELOAD, so the library must
 * load in any dynamic program, with musl or an old glibc too, whichever glibc it was built with.
 *
 * It therefore asks for no symbol newer than glibc 2.17. Newer system calls go through `syscall`,
 * and newer functions through dlsym. A test holds the built library to this. */
#pragma once

/* glibc 2.34 moved these from libdl and libpthread into libc, under a new version. They are weak
 * because an older program may lack those libraries. One that uses them has them. */
__asm__(".symver dlsym, dlsym@GLIBC_2.2.5");
__asm__(".symver dlopen, dlopen@GLIBC_2.2.5");
__asm__(".symver dladdr, dladdr@GLIBC_2.2.5");
__asm__(".symver dlerror, dlerror@GLIBC_2.2.5");
__asm__(".symver pthread_create, pthread_create@GLIBC_2.2.5");
#pragma weak pthread_create
#pragma weak dlsym
#pragma weak dlopen
#pragma weak dladdr
#pragma weak dlerror
