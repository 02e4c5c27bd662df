/* The Ruby stack of the thread or fiber that is in a hook. It is walked here, since
 * rb_profile_frames gives a block as its method, and no line for a frame that YJIT runs. */
#pragma once

#include "inspector/recorder/ruby/api.h"

/* The stack's record in the ring. */
uint32_t ruby_stack_record(const struct trace_arg *event, const char *cause);

/* Frames are remembered by address. Call this when the code of one that was seen may have been
 * freed or moved, and for a new ring. */
void ruby_stack_forget_frames(void);
