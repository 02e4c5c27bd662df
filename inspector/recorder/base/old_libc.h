/* Keeps the recorder loadable under musl and old versions of glibc, since child programs inherit
 * LD_PRELOAD. The build includes this header first in every file. The library may need no symbol
 * newer than glibc 2.17: use `syscall` for newer system calls, and loader_symbol for newer
 * functions. */
#pragma once

#include <dlfcn.h>
#include <stdbool.h>

/* Private functions of glibc before 2.34, which loader.c calls in place of libdl's. */
// NOLINTBEGIN(bugprone-reserved-identifier)
void *__libc_dlopen_mode(const char *path, int mode);
void *_dl_sym(void *scope, const char *name, void *caller);
int _dl_catch_error(const char **module, const char **message, bool *is_allocated,
                    void (*operate)(void *data), void *data);
// NOLINTEND(bugprone-reserved-identifier)
#pragma weak __libc_dlopen_mode
#pragma weak _dl_sym
#pragma weak _dl_catch_error

/* glibc 2.34 moved these functions from libdl to libc. They are weak because an older program may
 * lack libdl. */
#pragma weak dlsym
#pragma weak dlopen
#pragma weak dlerror

/* A symbol's version also names its library, so these are requested without a version. */
__asm__(".symver dlsym, dlsym@");
__asm__(".symver dlopen, dlopen@");
__asm__(".symver dlerror, dlerror@");
__asm__(".symver _dl_catch_error, _dl_catch_error@");
