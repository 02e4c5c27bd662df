/* Names recorded stacks, and gives one id to all that read the same. */
#pragma once

#include "core_reader/model/history.h"
#include "core_reader/model/ring_reader.h"
#include "core_reader/model/runtime.h"

struct stack_names;

/* The ring and the targets are borrowed. `plugins` has the files of the RING_PLUGIN records. */
struct error *stack_names_create(const struct ring_reader *ring, struct target *target,
                                 struct target *plugins, const struct process *process,
                                 const struct recorded_file *script, struct stack_names **names);
void stack_names_destroy(struct stack_names *names);

void stack_names_preload(struct stack_names *names, const struct process *process);

/* Sets *id. A stack that is new is appended to `new_stacks`; its frames stay ours. An error says
 * why a frame has a poorer name, and *id holds all the same. */
struct error *stack_names_add(struct stack_names *names, const struct ring_stack *stack,
                              const uint64_t *words, GArray *new_stacks, int64_t *id);
