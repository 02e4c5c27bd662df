/* A real core, named by GCWHY_FUZZ_CORE, in which a fuzzer's input changes words. Raw bytes would
 * hardly ever get as far as the heap, so the words are those that an undamaged run has read. */
#pragma once

#include "core_reader/model/program.h"

typedef struct error *reading(struct program *program);

/* Opens the core, and notes what `read` looks at. */
void edits_prepare(reading *read);

/* Applies the edits, reads, and undoes them. */
void edits_try(const uint8_t *bytes, size_t size, reading *read);
