/* Reads files without stdio or malloc. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

bool file_status(const char *path, struct stat *status);

/* Reads the start of a /proc file as a string. Returns the length, or 0 on failure. */
size_t file_read_start(const char *path, char *text, size_t size);

struct mapped_file {
    const uint8_t *bytes;
    size_t size;
};

/* The result is empty if the file cannot be mapped. */
struct mapped_file file_map(const char *path);
void file_unmap(struct mapped_file file);

/* NULL unless the whole range lies within the file. */
const void *file_part(struct mapped_file file, uint64_t offset, uint64_t size);
