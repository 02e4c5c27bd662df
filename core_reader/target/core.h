/* What the files that read a core dump share. Private to this folder. */
#pragma once

#include "core_reader/target/backend.h"

#define HOW_TO_GET_A_CORE                                                                          \
    "Give a core file (from a crash under `ulimit -c unlimited`, or from `gcore PID`), a gcwhy "   \
    "database, a file from Ruby's ObjectSpace.dump_all, or -p PID."

#define WHY_CORES_ARE_SHORT                                                                        \
    "Copy it again, or take another with `ulimit -c unlimited` and enough room on the disk."

/* A core, unpacked if it was compressed or piped, and mapped into memory. */
struct core_file {
    int descriptor;
    GMappedFile *mapped;
    int64_t modified_at; /* 0 for a pipe */
};

/* If the file is no core, the error says what it is. The caller frees *file even then. */
struct error *core_file_open(struct input *input, struct core_file *file);

/* Fails unless a file's first bytes are the header of a supported core. */
struct error *core_check_header(const char *name, const uint8_t *bytes, size_t size);

/* The least size of a complete core, by the program headers that are in its first bytes. */
uint64_t core_least_size(const uint8_t *bytes, size_t size);

static inline uint64_t segment_end_in_file(const Elf64_Phdr *header)
{
    bool is_needed = header->p_filesz && (header->p_type == PT_LOAD || header->p_type == PT_NOTE);
    return is_needed ? header->p_offset + header->p_filesz : 0;
}

/* Unpacks a core into a temporary file. The caller closes *plain, unless -1, even on failure. */
struct error *core_unpack(struct input *input, int *plain);

struct error *core_cut_short(const char *path, const char *missing);
struct error *core_damaged(const char *path, const char *what);

/* Takes the threads, the mapped files and the process's identity from a PT_NOTE segment. Sets
 * *auxiliary_vector if the segment has it. */
struct error *core_read_notes(struct target *target, struct notes notes,
                              struct note *auxiliary_vector);

/* The notes hold only 80 bytes of the command line. This reads the rest from the stack. */
void core_complete_command(struct target *target, const struct note *auxiliary_vector);
