/* Follows OCaml's sampled blocks without keeping them alive. A young block waits in a list of its
 * domain, and enters the table of samples.h if it is promoted. */
#pragma once

#include "inspector/recorder/samples.h"

/* Adds a sample of a block that the running domain allocates. A young block's header need not be
 * written yet. With `may_be_known`, the sample is joined to one that the same block has already. */
void sampled_blocks_add(const char *state, uintptr_t block, struct sample sample,
                        bool may_be_known);

/* Call in a minor collection, once every domain has promoted its blocks. */
void sampled_blocks_follow_young(const char *state);

/* Call from one thread when marking has ended, with the colour of the headers of dead blocks. */
void sampled_blocks_drop_dead(uint64_t colour);
