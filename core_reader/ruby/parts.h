/* The parts of a snapshot, and a value as text. */
#pragma once

#include "core_reader/ruby/vm.h"

struct error *ruby_read_counters(struct vm *vm, struct snapshot *snapshot);
struct error *ruby_read_settings(struct vm *vm, struct snapshot *snapshot);
struct error *ruby_read_heap(struct vm *vm, struct snapshot *snapshot);
struct error *ruby_print_value(struct vm *vm, struct shown_value *value);
