/* Reads the counters, settings, stacks and heap of a stopped OCaml program into a snapshot. A
 * function that fails leaves in the snapshot what it had read until then. */
#pragma once

#include "core_reader/model/debugger_ops.h"
#include "core_reader/model/printed_value.h"
#include "core_reader/ocaml/mutators.h"

extern const struct debugger_ops ocaml_debugger_ops;

struct error *read_counters(const struct mutators *mutators, struct snapshot *snapshot);
struct error *read_settings(const struct mutators *mutators, struct snapshot *snapshot);
void read_stacks(const struct mutators *mutators, struct snapshot *snapshot);
struct error *read_heap(const struct mutators *mutators, struct snapshot *snapshot);

struct error *ocaml_show(struct program *program, struct printed_value *value);
struct error *ocaml_show_named(struct program *program, const char *name,
                               struct printed_value *value);
struct error *ocaml_read_string(struct program *program, address block, size_t limit, GString *text,
                                int64_t *length);

/* Returns an array of struct frame. Frames that cannot be read become a warning in the snapshot. */
GArray *read_frames(const struct ocaml *ocaml, const struct ocaml_thread *thread,
                    struct snapshot *snapshot);

/* Running totals for GDB. In OCaml 5, collections are global but allocations are per domain. */
struct error *read_collection_counts(const struct ocaml *ocaml, const struct domain *domain,
                                     struct gc_totals *totals);
struct error *read_allocation_counts(const struct ocaml *ocaml, const struct domain *domain,
                                     struct gc_totals *totals);
