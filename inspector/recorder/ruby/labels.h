/* Names a Ruby frame as Ruby 3.4's backtraces do, in every version, and adds it to the ring. */
#pragma once

#include "inspector/recorder/ruby/api.h"

struct live_frame {
    VALUE iseq;      /* 0 for a method in C */
    VALUE method;    /* its method entry, or 0 */
    const VALUE *pc; /* within the instruction that runs, or NULL if that is not known */
    size_t position; /* pc as an offset in words */
};

/* Room for a frame's names while they are put together. */
struct label {
    struct text {
        size_t length;
        char bytes[RING_MAX_TEXT];
    } function, file;
};

/* Returns the frame's record. Sets *may_change if its class is anonymous and may get a name. */
uint32_t label_frame(const struct live_frame *frame, struct label *label, bool *may_change);
