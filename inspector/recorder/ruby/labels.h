/* Names a frame as Ruby 3.4's backtraces do, in all versions, and copies it to the ring. */
#pragma once

#include "inspector/recorder/ruby/api.h"

struct live_frame {
    VALUE iseq;      /* 0 for a method in C */
    VALUE method;    /* its method entry, or 0 */
    const VALUE *pc; /* within the instruction that runs, or NULL if that is not known */
    size_t position; /* the same, in words from the first */
};

/* The frame's word in the ring. *may_change is set if its class may yet get a name. */
uint32_t label_frame(const struct live_frame *frame, bool *may_change);
