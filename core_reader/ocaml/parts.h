/* The parts of a snapshot. Each adds what it can before it fails. */
#pragma once

#include "core_reader/ocaml/world.h"

struct error *read_counters(const struct world *world, struct snapshot *snapshot);
struct error *read_settings(const struct world *world, struct snapshot *snapshot);
void read_stacks(const struct world *world, struct snapshot *snapshot);
struct error *read_heap(const struct world *world, struct snapshot *snapshot);
