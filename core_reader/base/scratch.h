/* Zeroed arrays that grow with the size of a heap. They share a budget of the memory that is free.
 * Past it they lie in nameless files, whose pages the kernel can drop, so that gcwhy never brings
 * on the OOM killer. For the main thread only. */
#pragma once

#include "core_reader/base/error.h"

#include <stdint.h>

/* Lies just before an array. */
struct scratch_header {
    size_t size;
    size_t charge; /* to the budget, or to the disk */
    enum { IN_MALLOC, IN_MEMORY, IN_FILE } place;
} __attribute__((aligned(64)));

/* Sets the budget to at most this; -1 lifts that. Forgets whether a file was used. */
void scratch_set_limit(int64_t bytes);

const char *scratch_directory(void);
bool scratch_has_used_files(void);

/* A private file without a name in that directory; or -1, with errno set. */
int scratch_open_file(void);

/* Fails if a path's file system is in memory, and that many bytes there would not fit the budget.
 */
struct error *scratch_check_file(const char *path, size_t size);

/* `array` is the address of a pointer. Of a sparse array, only `used` bytes will be written to. */
struct error *scratch_create(void *array, size_t size);
struct error *scratch_create_sparse(void *array, size_t size, size_t used);
struct error *scratch_grow(void *array, size_t size);

/* Frees the array, if there is one, and clears the pointer. */
void scratch_clear(void *array);

static inline size_t scratch_size(const void *array)
{
    return array ? ((const struct scratch_header *)array)[-1].size : 0;
}

#define SCRATCH_NEW(pointer, count) scratch_create(&(pointer), (size_t)(count) * sizeof *(pointer))

/* For an array that is mostly left as it is: only the pages written to take memory. */
#define SCRATCH_NEW_SPARSE(pointer, count)                                                         \
    scratch_create_sparse(&(pointer), (size_t)(count) * sizeof *(pointer),                         \
                          (size_t)(count) * sizeof *(pointer))

/* Makes room for `count` elements in all, in an array that may be NULL. */
#define SCRATCH_FIT(pointer, count)                                                                \
    (G_LIKELY((size_t)(count) * sizeof *(pointer) <= scratch_size(pointer))                        \
         ? NULL                                                                                    \
         : scratch_grow(&(pointer), (size_t)(count) * sizeof *(pointer)))

#define AUTO_SCRATCH __attribute__((cleanup(scratch_clear)))
