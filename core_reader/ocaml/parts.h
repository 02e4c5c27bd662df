/* The parts of a snapshot. Each adds what it can before it fails. */
#pragma once

#include "core_reader/model/debugger_ops.h"
#include "core_reader/ocaml/world.h"

extern const struct debugger_ops ocaml_debugger_ops;

struct error *read_counters(const struct world *world, struct snapshot *snapshot);
struct error *read_settings(const struct world *world, struct snapshot *snapshot);
void read_stacks(const struct world *world, struct snapshot *snapshot);
struct error *read_heap(const struct world *world, struct snapshot *snapshot);

/* Of struct frame. What cannot be read is omitted from the snapshot. */
GArray *read_frames(const struct ocaml *ocaml, const struct ocaml_thread *thread,
                    struct snapshot *snapshot);

/* For a meter. OCaml 5 needs no domain for the first, and the second is of that domain alone. */
struct error *read_collection_counts(const struct ocaml *ocaml, const struct domain *domain,
                                     struct meter *meter);
struct error *read_allocation_counts(const struct ocaml *ocaml, const struct domain *domain,
                                     struct meter *meter);
