/* What a host provides for Ruby (see ../host.h): the collector's state, and the running stack. */
#pragma once

#include "inspector/recorder/tracking/host.h"

struct ruby_progress {
    uint64_t count, majors, compactions;
    enum gc_state { STATE_NONE, STATE_MARKING, STATE_SWEEPING } state;
};

struct ruby_progress ruby_host_progress(void);
int64_t ruby_host_heap_size(void);

/* The latest collection's reasons, as GC.latest_gc_info gives them; NULL for nil. */
const char *ruby_host_gc_by(void);
const char *ruby_host_major_by(void);

/* Adds the running stack to the ring, and returns its record. */
uint32_t ruby_host_record_stack(const void *context, const char *cause);

/* Drops any cache of frames, since their code may have been freed or moved. */
void ruby_host_forget_frames(void);
