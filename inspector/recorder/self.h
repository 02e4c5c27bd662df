/* The recorded program, as the recorder's logic sees it. That logic is also compiled into
 * libgcwhy.so, where inspector/breakpoints/ gives it an inferior in place of its own process. */
#pragma once

#include <dlfcn.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifdef RECORDS_FROM_OUTSIDE

/* All of the section is swapped for each of the inferior's threads. */
#define THREAD_LOCAL __attribute__((section("thread_state")))

void *self_symbol(const char *name);
const char *self_thread_pointer(void);
int32_t self_thread_id(void);
uint64_t load_word(const void *base, size_t offset);

#else

/* The TLS model that never allocates. glibc keeps room for that even in a library from dlopen. */
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

static inline void *self_symbol(const char *name)
{
    return dlsym(RTLD_DEFAULT, name);
}

static inline const char *self_thread_pointer(void)
{
    return __builtin_thread_pointer();
}

static inline int32_t self_thread_id(void)
{
    return (int32_t)syscall(SYS_gettid);
}

static inline uint64_t load_word(const void *base, size_t offset)
{
    uint64_t word;
    memcpy(&word, (const char *)base + offset, sizeof word);
    return word;
}

#endif

static inline const char *load_pointer(const void *base, size_t offset)
{
    return (const char *)load_word(base, offset);
}
