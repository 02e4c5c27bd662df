/* What stack.c offers besides ruby_host_record_stack. */
#pragma once

#include "inspector/recorder/ruby/api.h"

/* Records the stack of a context that is running a function of the VM, but no hook. */
uint32_t stack_record_outside_hook(VALUE context);

/* Identifies the instruction that is running, or that called the running C method. May be 0. */
uintptr_t stack_innermost_pc(const struct execution_context *context);
