/* Names the stack frames of C and C++ code from symbols and DWARF. */
#pragma once

#include "core_reader/model/frame.h"
#include "core_reader/target/target.h"

/* Appends the functions inlined at an address, and then the function that contains them. With
 * `is_return`, pc is a return address, and the call before it is named. */
void native_frames_append(struct target *target, address pc, bool is_return, GArray *frames);

/* Whether a function belongs to the standard library or libgc, even if statically linked. */
bool native_is_library_function(const char *name);
