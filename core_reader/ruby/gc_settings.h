/* Finds and lists the RUBY_GC_* settings, for the reader and the recorder. Ruby's struct of them
 * (gc_params) may have no symbol, so it is found by its default values in libruby's file. */
#pragma once

#include "core_reader/model/figures.h"
#include "core_reader/ruby/layout.h"

enum { MAX_INITIAL_SIZES = 5, RUBY_PARAMETERS = 14 };

/* Ruby's gc_params. An older Ruby has fewer initial sizes, which fill the end of the array. */
struct ruby_parameters {
    uint64_t initial_sizes[MAX_INITIAL_SIZES];
    uint64_t others[RUBY_PARAMETERS];
};

/* Finds the struct in a file's initialized data, and copies its defaults. Returns the offset of
 * `others`, or 0. */
size_t ruby_find_parameters(const uint8_t *data, size_t size, uint64_t defaults[RUBY_PARAMETERS]);

void ruby_add_settings(struct figures *figures, const struct ruby_layout *layout,
                       const struct ruby_parameters *values,
                       const uint64_t defaults[RUBY_PARAMETERS], bool is_disabled);
