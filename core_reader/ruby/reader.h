/* The entry points of the Ruby reader: they open the VM of a program, and read its counters, heap
 * and values. Code outside this folder calls no other function of the reader. */
#pragma once

#include "core_reader/model/debugger_ops.h"
#include "core_reader/ruby/vm.h"

struct ruby_program {
    struct program program; /* first, so that the two pointers convert */
    const struct ruby_layout *layout;
    address allocation_cache; /* 0 until ruby_read_gc_totals finds it */
};

extern const struct debugger_ops ruby_debugger_ops;

/* The caller destroys *vm even after an error. ruby_open_at_stop is for a process that has run
 * since its mappings were read: if the VM is not found, it reads them again and retries. */
struct error *ruby_open_vm(struct program *program, struct vm **vm);
struct error *ruby_open_at_stop(struct program *program, struct vm **vm);

struct ruby_gc_state {
    bool is_collecting, is_marking, is_sweeping;
    uint64_t count, majors, compactions, pages;
    const char *gc_by, *major_by; /* as in GC.latest_gc_info; NULL for nil */
};

struct error *ruby_read_gc_state(struct vm *vm, struct ruby_gc_state *gc);

/* Appends the frames of the thread that runs Ruby code, labelled as the recorder labels them. */
struct error *ruby_read_running_frames(struct vm *vm, GArray *frames);

struct error *ruby_read_counters(struct vm *vm, struct snapshot *snapshot);
struct error *ruby_read_settings(struct vm *vm, struct snapshot *snapshot);
struct error *ruby_read_heap(struct vm *vm, struct snapshot *snapshot);
struct error *ruby_read_gc_totals(struct program *program, address function,
                                  struct gc_totals *totals);
struct error *ruby_print_value(struct program *program, struct printed_value *value);
