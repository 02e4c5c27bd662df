/* Names the frames of native code, as well as its symbols and DWARF allow. */
#pragma once

#include "core_reader/model/frame.h"
#include "core_reader/target/target.h"

/* Appends the function at an address, after those that are inlined there. A return address stands
 * for the call before it. */
void native_frames_append(struct target *target, address pc, bool is_return, GArray *frames);

/* Whether a function of that name is the standard library's or libgc's, wherever it is linked. */
bool native_is_library_function(const char *name);
