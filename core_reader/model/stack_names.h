/* Turns the raw words of recorded stacks into named frames. Equal stacks get the same id. */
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

/* Sets *id, and appends a new stack to `new_stacks`; `names` owns its frames. An error says why a
 * frame is poorly named, and *id is valid even then. */
struct error *stack_names_add(struct stack_names *names, const struct ring_stack *stack,
                              const GArray *words, GArray *new_stacks, int64_t *id);

/* Only names the frames of a stack, into an empty array. Errors are as in stack_names_add. */
struct error *stack_names_fill(struct stack_names *names, const struct ring_stack *stack,
                               const GArray *words, GArray *frames);
