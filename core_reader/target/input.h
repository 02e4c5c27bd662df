/* Reads a file or a pipe once, in pieces, and unpacks it if it is compressed. The first piece is
 * read on opening, so that the caller can tell what the input holds. */
#pragma once

#include "core_reader/base/error.h"

#include <stdint.h>

enum { INPUT_PIECE_SIZE = 1 << 20 };

struct input {
    char *name; /* for messages */
    int descriptor;
    int64_t modified_at; /* 0 for a pipe */
    uint8_t *piece;
    size_t size;             /* of the piece; less than INPUT_PIECE_SIZE only in the last one */
    bool is_cut_short;       /* the compressed data ends early */
    struct archive *archive; /* NULL for a plain ELF file, which is to be mapped and has no piece */
    uint64_t file_size;      /* 0 for a pipe */
};

/* Whether a path is a pipe or "-" (standard input), which can be read only once. */
bool input_is_stream(const char *path);

/* The caller destroys *input even after an error. */
struct error *input_open(const char *path, struct input **input);
void input_destroy(struct input *input);
DEFINE_CLEANUP(input)

static inline bool input_has_ended(const struct input *input)
{
    return input->size < INPUT_PIECE_SIZE;
}

/* Replaces the piece with the next one. */
struct error *input_advance(struct input *input);

/* Shows how much of the file has been read. Fails if the user has interrupted the work. */
struct error *input_report_progress(const struct input *input, const char *task);
