/* Up to Ruby 3.2, the small buffer of a young array, hash, object or struct comes from an arena,
 * the "transient heap", where buffers.c cannot see it. So the sample of the object's slot stands
 * for that buffer too. Lines that make arrays with such buffers are sampled more often, in
 * proportion to the sizes of their recent arrays. */
#include "inspector/recorder/ring/writer.h"
#include "inspector/recorder/ruby/allocations.h"
#include "inspector/recorder/ruby/stack.h"

enum {
    ARRAY_OR_OBJECT_IS_TRANSIENT = 1 << (USER_FLAG_SHIFT + 13),
    SHAPED_OBJECT_IS_TRANSIENT = 1 << (USER_FLAG_SHIFT + 2),
    HASH_IS_TRANSIENT = 1 << (USER_FLAG_SHIFT + 12),
    STRUCT_IS_TRANSIENT = 1 << (USER_FLAG_SHIFT + 3),
    ARRAY_CAPACITY = 24,
    PREDICTIONS = 1024,
};

static uint16_t predictions[PREDICTIONS]; /* by the instruction that makes the array */

VALUE transient_last_object;
static uint16_t *last_prediction; /* NULL unless that object is an array */
static VALUE last_sampled;

static bool is_transient(VALUE object)
{
    VALUE flags = api_word(object, 0);
    switch (flags & T_MASK) {
    case T_ARRAY:
        return flags & ARRAY_OR_OBJECT_IS_TRANSIENT;
    case T_OBJECT:
        return flags & (ruby.layout->has_shapes ? SHAPED_OBJECT_IS_TRANSIENT
                                                : ARRAY_OR_OBJECT_IS_TRANSIENT);
    case T_HASH:
        return flags & HASH_IS_TRANSIENT;
    case T_STRUCT:
        return flags & STRUCT_IS_TRANSIENT;
    default:
        return false;
    }
}

/* A buffer that Ruby has moved out of the transient heap stays with its object's sample. One that
 * has been resized since then has gone through malloc, and is no longer counted here. */
void transient_measure(VALUE object, struct sample *sample)
{
    if (!sample->flags && !is_transient(object))
        return;
    int64_t slot_size = api_slot_size(object);
    int64_t size = (int64_t)ruby.rb_obj_memsize_of(object) - slot_size;
    if (size == sample->flags)
        return;
    if (!is_transient(object) || size < 0 || size > MAX_TRANSIENT_SIZE)
        size = 0;
    int64_t bytes = sample->bytes * (slot_size + size) / (slot_size + sample->flags);
    if (bytes > sample->bytes)
        ring_charge_allocations(sample->stack,
                                &(struct ring_allocations){.bytes = bytes - sample->bytes});
    *sample = (struct sample){sample->stack, (uint32_t)size, bytes};
}

int64_t transient_predict_array(const struct trace_arg *event, VALUE array)
{
    transient_last_object = array;
    last_prediction = &predictions[stack_innermost_pc(event->context) / WORD % PREDICTIONS];
    return *last_prediction;
}

void transient_note_sampled(VALUE object)
{
    if (ruby.layout->value.has_transient_heap)
        transient_last_object = last_sampled = object;
}

void transient_measure_last(void)
{
    VALUE object = transient_last_object;
    if (!object)
        return;
    bool has_buffer = is_transient(object);
    if (last_prediction) {
        size_t size = has_buffer ? api_word(object, ARRAY_CAPACITY) * WORD : 0;
        *last_prediction = (uint16_t)((*last_prediction + size) / 2);
    }
    if (has_buffer && object == last_sampled) {
        struct sample sample = samples_remove(object);
        if (sample.stack)
            transient_measure(object, &sample);
        samples_add(object, sample);
    }
    transient_forget_last();
}

void transient_forget_last(void)
{
    transient_last_object = last_sampled = 0;
    last_prediction = NULL;
}
