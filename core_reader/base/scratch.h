/* Allocates the large, zero-filled arrays that grow with the inspected heap. They share a budget,
 * which is most of the free memory. Arrays beyond the budget are mapped from temporary files, so
 * that gcwhy never triggers the OOM killer. For the main thread only. */
#pragma once

#include "core_reader/base/error.h"

#include <stdint.h>

/* Stored just before each array. */
struct scratch_header {
    size_t size;
    size_t charge; /* bytes counted against the budget, or for IN_FILE against the disk */
    enum { IN_MALLOC, IN_MEMORY, IN_FILE } place;
} __attribute__((aligned(64)));

/* Limits the budget (-1 for no limit), and resets scratch_has_used_files. */
void scratch_set_limit(int64_t bytes);

const char *scratch_directory(void);
bool scratch_has_used_files(void);

/* Like open(2): creates an unlinked file in scratch_directory(), or returns -1 and sets errno. */
int scratch_open_file(void);

/* Fails if `path` is on a file system in memory, and `size` bytes there exceed the budget. */
struct error *scratch_check_file(const char *path, size_t size);

/* `array` is the address of a pointer. Only `used` bytes of a sparse array will be written to. */
struct error *scratch_create(void *array, size_t size);
struct error *scratch_create_sparse(void *array, size_t size, size_t used);
struct error *scratch_grow(void *array, size_t size);

/* Gives the end of an array back to the budget. */
void scratch_shrink(void *array, size_t size);

/* Frees the array, if there is one, and clears the pointer. */
void scratch_clear(void *array);

static inline size_t scratch_size(const void *array)
{
    return array ? ((const struct scratch_header *)array)[-1].size : 0;
}

#define SCRATCH_NEW(pointer, count) scratch_create(&(pointer), (size_t)(count) * sizeof *(pointer))

/* For an array that stays mostly zero: only the pages that are written to take memory. */
#define SCRATCH_NEW_SPARSE(pointer, count)                                                         \
    scratch_create_sparse(&(pointer), (size_t)(count) * sizeof *(pointer),                         \
                          (size_t)(count) * sizeof *(pointer))

/* Makes room for `count` elements in all, in an array that may be NULL. */
#define SCRATCH_FIT(pointer, count)                                                                \
    (G_LIKELY((size_t)(count) * sizeof *(pointer) <= scratch_size(pointer))                        \
         ? NULL                                                                                    \
         : scratch_grow(&(pointer), (size_t)(count) * sizeof *(pointer)))

#define AUTO_SCRATCH __attribute__((cleanup(scratch_clear)))
