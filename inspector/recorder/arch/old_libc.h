/* Keeps the recorder loadable under musl and old versions of glibc, since child programs inherit
 * LD_PRELOAD. The build includes this header first in every file. The library may need no symbol
 * newer than glibc 2.17: use `syscall` for newer system calls, and dlsym for newer functions. */
#pragma once

#include <dlfcn.h>

/* glibc 2.34 moved these functions from libdl to libc. A symbol's version also names its library,
 * so they are requested without a version. They are weak because an older program may lack libdl;
 * every program with a supported runtime has it. */
__asm__(".symver dlsym, dlsym@");
__asm__(".symver dlopen, dlopen@");
__asm__(".symver dladdr, dladdr@");
__asm__(".symver dlerror, dlerror@");
#pragma weak dlsym
#pragma weak dlopen
#pragma weak dladdr
#pragma weak dlerror
