/* The descriptors that the Thread module keeps (caml_thread_struct), in a ring for each domain. */
#pragma once

#include "core_reader/ocaml/world.h"

bool systhreads_are_linked(const struct ocaml *ocaml);

/* A thread's descriptor, or 0. */
address systhread_find(const struct ocaml *ocaml, const struct thread *thread);

/* What the thread saved when it last gave way to another. */
struct error *systhread_saved_top(const struct ocaml *ocaml, address descriptor,
                                  struct stack_top *top);

/* Where a descriptor holds values besides its stack, and the next descriptor. */
enum { SYSTHREAD_SLOTS = 2 };
struct error *systhread_slots(const struct ocaml *ocaml, address descriptor,
                              address slots[SYSTHREAD_SLOTS], address *next);
