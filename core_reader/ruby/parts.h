/* The parts of a snapshot, and a value as text. */
#pragma once

#include "core_reader/model/debugger_ops.h"
#include "core_reader/ruby/vm.h"

struct ruby_program {
    struct program program; /* first, so that the two convert */
    const struct ruby_layout *layout;
    address allocation_cache; /* once a meter has found it */
};

extern const struct debugger_ops ruby_debugger_ops;

/* *vm is the caller's to destroy even after a failure. The second is for a target whose mappings
 * may be out of date. */
struct error *ruby_open_vm(struct program *program, struct vm **vm);
struct error *ruby_open_at_stop(struct program *program, struct vm **vm);

struct error *ruby_read_counters(struct vm *vm, struct snapshot *snapshot);
struct error *ruby_read_meter(struct vm *vm, address *cache, struct meter *meter);
struct error *ruby_read_settings(struct vm *vm, struct snapshot *snapshot);
struct error *ruby_read_heap(struct vm *vm, struct snapshot *snapshot);
struct error *ruby_print_value(struct vm *vm, struct shown_value *value);
