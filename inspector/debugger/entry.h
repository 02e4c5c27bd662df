/* The call that the stopped thread is in, at a function's first or last instruction. */
#pragma once

#include "core_reader/target/target.h"

/* How far the call has lowered the stack pointer: by the return address, if that is pushed. */
size_t entry_pushed_bytes(struct target *target);

struct error *entry_return_address(struct target *target, address *return_address);
