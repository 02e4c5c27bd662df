/* Follows OCaml's sampled blocks without keeping them alive. A young block waits in a list of its
 * domain, and enters the table of samples.h if it is promoted. */
#pragma once

#include "inspector/recorder/samples.h"

/* A block's size, with its header. */
uint64_t block_words(uintptr_t block);

/* Adds a sample of a block that the running domain allocates. A young block's header need not be
 * written yet. A sample of external memory is joined to the block's own, if it has one. */
void sampled_blocks_add(const char *state, uintptr_t block, struct sample sample, bool is_external);

/* Call in a minor collection, once every domain has promoted its blocks. */
void sampled_blocks_follow_young(const char *state);

/* Call from one thread when marking has ended, with the colour of the headers of dead blocks. */
void sampled_blocks_drop_dead(uint64_t colour);
