/* The parts of --allocations in Ruby. allocations.c samples the slots of new objects, and
 * survivors.c follows those samples through collections. Most of a large string, array or hash is
 * in a buffer from malloc, which buffers.c samples separately and in proportion to its size. */
#pragma once

#include "inspector/recorder/ruby/api.h"
#include "inspector/recorder/samples.h"

/* A sample with this flag is of a buffer. In the sample of an object, the flags are the size of the
 * object's buffer in the transient heap. */
#define SAMPLE_IS_BUFFER (1U << 31)

/* ---- allocations.c ---- */

/* Call whenever Ruby marks. Without the hook on new objects, the samples cannot catch up with a
 * collection that sent no events, so they are dropped. */
void allocations_note_marking(void);

/* ---- buffers.c ---- */

/* False if this Ruby's calls of malloc cannot be redirected. */
bool buffers_start(void);
void buffers_stop(void);

/* Call for the events GC_ENTER and GC_EXIT. */
void buffers_follow_collector(const struct trace_arg *event);

/* Call from a hook. No buffer is sampled before the first call. */
void buffers_learn_context(const struct trace_arg *event);

/* ---- survivors.c ---- */

/* Allocates an object the first time, so it must not run in a hook. */
void survivors_start(void);

/* Call for the event GC_END_MARK. Drops the samples of dead objects. */
void survivors_drop_dead(void);

/* True from survivors_start to survivors_stop, and so also after a lease has ended. */
extern bool survivors_are_followed;

/* While this is false, there is no need for survivors_catch_up. */
extern bool survivors_may_be_behind;

/* Call before any sampled object is read. Ruby sends no events for a collection that starts in
 * another tool's hook, and this makes up for them. `new_object` is the object of a NEWOBJ event, or
 * 0. Returns false if the samples can no longer be read safely. */
bool survivors_catch_up(VALUE new_object);

/* Empties the table of samples, whose addresses are about to go stale. The live bytes stay. */
void survivors_stop(void);

/* ---- transient.c ---- */

enum { MAX_TRANSIENT_SIZE = 2048 };

/* The latest new object, if it is an array or was sampled; otherwise 0. */
extern VALUE transient_last_object;

/* Measures the buffer of that object, which has been initialised by now, and forgets the object. */
void transient_measure_last(void);
void transient_forget_last(void);

int64_t transient_predict_array(const struct trace_arg *event, VALUE array);

/* Call for each new object. Returns the size of the buffer that it will probably get in the
 * transient heap. */
static inline int64_t transient_predict(const struct trace_arg *event, VALUE object)
{
    if (!ruby.layout->value.has_transient_heap)
        return 0;
    if (transient_last_object)
        transient_measure_last();
    return (api_word(object, 0) & T_MASK) == T_ARRAY ? transient_predict_array(event, object) : 0;
}

void transient_note_sampled(VALUE object);

/* Makes a sample's bytes include its object's buffer in the transient heap. */
void transient_measure(VALUE object, struct sample *sample);
