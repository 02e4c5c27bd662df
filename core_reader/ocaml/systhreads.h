/* Reads the state that OCaml's Thread module keeps for each thread (caml_thread_struct). The
 * structs of one domain form a circular list. */
#pragma once

#include "core_reader/ocaml/mutators.h"

bool systhreads_are_linked(const struct ocaml *ocaml);

/* The address of a thread's caml_thread_struct, or 0. */
address systhread_find(const struct ocaml *ocaml, const struct thread *thread);

/* The context that the thread saved when it last released the runtime lock. */
struct error *systhread_saved_context(const struct ocaml *ocaml, address systhread,
                                      struct stack_context *context);

/* Gives the addresses of the struct's fields that are roots, and the next struct in the list. */
enum { SYSTHREAD_SLOTS = 2 };
struct error *systhread_slots(const struct ocaml *ocaml, address systhread,
                              address slots[SYSTHREAD_SLOTS], address *next);
