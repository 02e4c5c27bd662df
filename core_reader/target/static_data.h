/* Finds damage in the static data of an ELF file, by comparing the words that a program never
 * changes with the file itself. */
#pragma once

#include "core_reader/target/target.h"

/* Each of these reads a word, and fails if the file shows that it has been overwritten. A word
 * outside `data`, or one that is 0 in the file, is taken as it is. */

/* For a word that keeps the value that it has in the file. */
struct error *static_data_read_constant(struct target *target, const struct data_segment *data,
                                        address at, uint64_t *word);

/* For a pointer that only the dynamic linker changes, by the address at which it loads the file. */
struct error *static_data_read_pointer(struct target *target, const struct data_segment *data,
                                       address at, address *pointer);

/* Checks the constant words that a linker puts in front of a file's variables: the table of
 * imported functions and __dso_handle. `inside` is any address in the file. */
struct error *static_data_check_linkage(struct target *target, address inside);
