/* The parts of the core back end. Private to this folder. */
#pragma once

#include "core_reader/target/backend.h"

#define WHY_CORES_ARE_SHORT                                                                        \
    "Copy it again, or take another with `ulimit -c unlimited` and enough room on the disk."

/* A plain x86-64 core, whatever form it came in. */
struct core_file {
    int descriptor;
    GMappedFile *mapped;
    int64_t modified_at; /* 0 for a pipe */
};

/* Otherwise says what the file is instead. The caller closes it even then. */
struct error *core_file_open(const char *path, const char *name, struct core_file *file);
void core_file_close(struct core_file *file);

/* Given a file's first bytes. */
struct error *core_check_header(const char *name, const uint8_t *bytes, size_t size);

/* What a core's size must be, from as much of its start as is given. */
uint64_t core_least_size(const uint8_t *bytes, size_t size);

static inline uint64_t segment_end_in_file(const Elf64_Phdr *header)
{
    bool is_needed = header->p_filesz && (header->p_type == PT_LOAD || header->p_type == PT_NOTE);
    return is_needed ? header->p_offset + header->p_filesz : 0;
}

/* *plain is the caller's to close even after a failure, unless it is -1. */
struct error *core_unpack(int descriptor, const char *name, int *plain);

/* Of a page at most. */
static inline bool is_all_zeros(const uint8_t *bytes, size_t size)
{
    static const uint8_t zeros[SMALLEST_PAGE];
    return memcmp(bytes, zeros, size) == 0;
}

struct error *core_cut_short(const char *path, const char *missing);
struct error *core_damaged(const char *path, const char *what);

/* Takes the threads, the mapped files and the process's identity from a PT_NOTE segment. Sets
 * *auxiliary_vector if the segment has it. */
struct error *core_read_notes(struct target *target, struct notes notes,
                              struct note *auxiliary_vector);

/* The notes keep only 80 bytes of the command. This takes all of it from the stack, if it can. */
void core_complete_command(struct target *target, const struct note *auxiliary_vector);
