/* Detects overwritten static data, by comparing words that a program never changes with its ELF
 * file. */
#pragma once

#include "core_reader/target/target.h"

/* The two readers fail if the word has been overwritten. They do not check a word that is outside
 * `data` or is 0 in the file. */

/* For a word that keeps the value that it has in the file. */
struct error *static_data_read_constant(struct target *target, const struct data_segment *data,
                                        address at, uint64_t *word);

/* For a pointer that changes only when the dynamic linker adds the load bias. */
struct error *static_data_read_pointer(struct target *target, const struct data_segment *data,
                                       address at, address *pointer);

/* Checks the constant words that a linker puts in front of a file's variables: the table of
 * imported functions and __dso_handle. `inside` is any address in the file. */
struct error *static_data_check_linkage(struct target *target, address inside);
