/* Opens ELF files, and parses their untrusted headers and notes. Private to this folder. */
#pragma once

#include "core_reader/arch/arch.h"
#include "core_reader/base/error.h"

#include <elf.h>
#include <sys/stat.h>

/* An executable or library on disk. */
struct image {
    char *path;
    int descriptor;
    GMappedFile *file;
    const uint8_t *bytes;
    size_t size;
    GArray *segments; /* of Elf64_Phdr: the PT_LOAD segments; never empty */
    Elf64_Phdr tls;   /* zeros if there is none */
    char *build_id;   /* in hex, or NULL */
    int64_t modified_at;
};

/* In nanoseconds since the epoch. */
static inline int64_t modification_time(const struct stat *status)
{
    return status->st_mtim.tv_sec * INT64_C(1000000000) + status->st_mtim.tv_nsec;
}

/* Opens a file to read it. Refuses devices and pipes, where opening can block or have effects. */
struct error *open_regular_file(const char *path, int *descriptor);
struct error *map_descriptor(const char *path, int descriptor, GMappedFile **file);

struct error *image_open(const char *path, struct image **image);
void image_destroy(struct image *image);
DEFINE_CLEANUP(image)

/* Compares the file with a process's copy of its first page. Returns NULL if they match, and
 * otherwise a few words on the difference, which the caller frees. */
char *image_difference(const struct image *image, const uint8_t page[SMALLEST_PAGE]);

/* Formats a build id. The caller frees the result. */
char *to_hex(const uint8_t *bytes, size_t size);

/* Whether `length` bytes at an offset lie within `size` bytes. */
static inline bool fits(uint64_t offset, uint64_t length, size_t size)
{
    return offset <= size && length <= size - offset;
}

/* What is left to read of a PT_NOTE segment. */
struct notes {
    const uint8_t *bytes;
    size_t size;
};

struct note {
    const char *owner;
    uint32_t type;
    const uint8_t *bytes; /* not aligned */
    size_t size;
};

/* Reads the next note. Returns false at the end, and at a truncated note. */
bool notes_next(struct notes *notes, struct note *note);
