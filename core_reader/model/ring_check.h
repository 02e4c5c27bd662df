/* Detects a damaged ring by comparing what it records twice. Each collection and pause is both an
 * event and part of a stack's totals, and the header has the sum of all pause times. */
#pragma once

#include "core_reader/model/program.h"
#include "core_reader/model/ring_reader.h"

/* Fails if the ring contradicts itself. Call it after the reader's first read. `core_program` is
 * NULL unless the ring is in a core, where nothing changes between two reads. The checks are then
 * stricter, and include the runtime's own count of collections. */
struct error *ring_check(struct ring_reader *ring, struct program *core_program);
