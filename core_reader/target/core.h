/* The parts of the core back end. Private to this folder. */
#pragma once

#include "core_reader/target/backend.h"

/* Maps a file if it starts like an x86-64 core, and otherwise says what it is instead. */
struct error *core_map(const char *path, GMappedFile **file);

struct error *core_cut_short(const char *path, const char *missing);
struct error *core_damaged(const char *path, const char *what);

/* Takes the threads, the mapped files and the process's identity from a PT_NOTE segment. Sets
 * *auxiliary_vector if the segment has it. */
struct error *core_read_notes(struct target *target, struct notes notes,
                              struct note *auxiliary_vector);

/* The notes keep only 80 bytes of the command. This takes all of it from the stack, if it can. */
void core_complete_command(struct target *target, const struct note *auxiliary_vector);
