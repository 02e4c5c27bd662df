/* Interns strings, frames and stacks in the ring's arena, and keeps each stack's totals. */
#include "inspector/recorder/ring/writer.h"

#include <string.h>

enum { ARENA_RESERVE = 64 << 10 };
enum index { STACK_INDEX, VALUE_INDEX };

/* How many 32nds of the arena may be in use when something new is added. A costly stack, which has
 * more than RING_MAX_WORDS frames that the ring lacks, stops early and leaves room for the rest. */
static const struct marks {
    uint8_t segments;
    uint8_t stacks;       /* with all the words that capture_end left */
    uint8_t short_stacks; /* with SHORT_STACK frames, a gap and the link to their outer frames */
} ORDINARY = {24, 28, 31}, COSTLY = {16, 18, 20};

static uint64_t limit_at(uint8_t mark)
{
    return (ring_state->arena_size - ARENA_RESERVE) / 32 * mark;
}

/* Past this mark, new stacks have no frames. The reserve is for their totals and for messages. */
static uint64_t limit_for_frames(void)
{
    return ring_state->arena_size - ARENA_RESERVE;
}

static uint32_t *slot_in(enum index index, uint64_t hash)
{
    size_t slots = ring_state->index_slots;
    return &ring_state->indexes[index * slots + (hash & (slots - 1))];
}

uint64_t hash_bytes(const char *bytes, size_t size)
{
    uint64_t hash = size;
    uint64_t word;
    for (; size >= sizeof word; bytes += sizeof word, size -= sizeof word) {
        memcpy(&word, bytes, sizeof word);
        hash = ring_mix(hash, word);
    }
    word = 0;
    memcpy(&word, bytes, size);
    return ring_mix(hash, word);
}

/* Copies the bytes into the arena, followed by a NUL. Returns 0 if they would end past `limit`. */
static uint32_t add_value(const void *bytes, size_t size, uint64_t limit)
{
    uint32_t offset = LOAD(ring_state->value_count) < ring_state->index_slots / 4 * 3
                          ? allocate_record_below(size + 1, limit)
                          : 0;
    if (!offset) {
        ring_set_flag(RING_STACKS_WERE_CUT);
        return 0;
    }
    ADD(ring_state->value_count, 1);
    memcpy(record_at(offset), bytes, size);
    return offset;
}

static uint32_t intern_value(const void *bytes, size_t size, uint64_t limit)
{
    for (uint64_t hash = hash_bytes(bytes, size);; hash++) {
        uint32_t *slot = slot_in(VALUE_INDEX, hash);
        uint32_t offset = LOAD(*slot);
        if (!offset) {
            uint32_t added = add_value(bytes, size, limit);
            REPLACE(*slot, &offset, added);
            return added;
        }
        const char *known = record_at(offset);
        if (memcmp(known, bytes, size) == 0 && known[size] == '\0')
            return offset;
    }
}

ring_text ring_add_text(const char *text)
{
    if (!ring_is_open() || !text)
        return 0;
    return intern_value(text, strnlen(text, RING_MAX_TEXT - 1), limit_for_frames());
}

uint32_t ring_add_frame(const char *function, const char *file, int line, bool is_library)
{
    struct ring_frame frame = {ring_add_text(function), ring_add_text(file), line, is_library};
    return frame.function ? intern_value(&frame, sizeof frame, limit_for_frames()) : 0;
}

uint32_t add_segment(const struct ring_segment *segment, bool is_costly)
{
    return intern_value(segment, sizeof *segment,
                        limit_at((is_costly ? COSTLY : ORDINARY).segments));
}

static uint64_t hash_key(const struct stack_key *key)
{
    /* The multiplications are independent of each other, so the processor overlaps them. */
    uint64_t hash = (uint8_t)key->cause[0];
    for (size_t i = 0; i < key->frame_count; i++)
        hash = (hash << 7 | hash >> 57) + ring_mix(0, key->frames[i]);
    return ring_mix(hash, key->frame_count);
}

static bool stack_matches(const struct ring_stack *stack, const struct stack_key *key)
{
    return stack->frame_count == key->frame_count && stack->is_exact == key->is_exact &&
           stack->is_cut == key->is_cut &&
           memcmp(stack->frames, key->frames, key->frame_count * sizeof *key->frames) == 0 &&
           strcmp(stack->cause, key->cause) == 0 &&
           strcmp(stack->primitive, key->primitive ? key->primitive : "") == 0;
}

static uint32_t add_stack(const struct stack_key *key, uint64_t limit)
{
    size_t frames_size = key->frame_count * sizeof *key->frames;
    uint32_t offset = allocate_record_below(sizeof(struct ring_stack) + frames_size, limit);
    if (!offset)
        return 0;
    struct ring_stack *stack = record_at(offset);
    COPY_TEXT(stack->cause, key->cause);
    if (key->primitive)
        COPY_TEXT(stack->primitive, key->primitive);
    stack->frame_count = (uint16_t)key->frame_count;
    stack->is_exact = key->is_exact;
    stack->is_cut = key->is_cut;
    memcpy(stack->frames, key->frames, frames_size);
    publish_record(offset, RING_STACK);
    return offset;
}

/* Two threads may add the same stack at once. That is harmless, since readers sum the totals. */
static uint32_t intern_stack(const struct stack_key *key, uint64_t limit, bool *is_new)
{
    for (uint64_t hash = hash_key(key);; hash++) {
        uint32_t *slot = slot_in(STACK_INDEX, hash);
        uint32_t offset = LOAD(*slot);
        if (!offset) {
            uint32_t added = add_stack(key, limit);
            REPLACE(*slot, &offset, added);
            if (is_new && added)
                *is_new = true;
            return added;
        }
        if (stack_matches(record_at(offset), key))
            return offset;
    }
}

/* Drops the frames between the innermost few and the segments, which take no more room. */
static uint32_t intern_with_gap(struct stack_key key, uint64_t limit, bool *is_new)
{
    uint64_t words[SHORT_STACK + 2] = {[SHORT_STACK] = RING_GAP};
    if (key.frame_count > SHORT_STACK + 2) {
        words[SHORT_STACK + 1] = key.frames[key.frame_count - 1];
        if (!ring_linked_segment(words[SHORT_STACK + 1]))
            return 0;
        key.frames = memcpy(words, key.frames, SHORT_STACK * sizeof *words);
        key.frame_count = SHORT_STACK + 2;
    }
    return intern_stack(&key, limit, is_new);
}

uint32_t ring_stack(const struct stack_key *key, bool *is_new)
{
    if (!ring_is_open())
        return 0;
    const struct marks *marks = key->is_costly ? &COSTLY : &ORDINARY;
    uint32_t offset = intern_stack(key, limit_at(marks->stacks), is_new);
    if (offset)
        return offset;

    ring_set_flag(RING_STACKS_WERE_CUT);
    offset = intern_with_gap(*key, limit_at(marks->short_stacks), is_new);
    if (offset)
        return offset;
    struct stack_key shorter = *key;
    if (key->frame_count > SHORT_STACK) {
        shorter.frame_count = SHORT_STACK;
        shorter.is_cut = true;
    }
    offset = intern_stack(&shorter, limit_for_frames(), is_new);
    shorter.frame_count = 0;
    shorter.is_cut = true;
    return offset ? offset : intern_stack(&shorter, ring_state->arena_size, is_new);
}

uint32_t ring_captured_stack(struct captured_stack *stack, const char *cause)
{
    capture_end(stack);
    struct stack_key key = {.cause = cause,
                            .is_exact = true,
                            .frames = stack->frames,
                            .frame_count = stack->count,
                            .is_cut = stack->is_cut,
                            .is_costly = stack->is_costly};
    return ring_stack(&key, NULL);
}

uint32_t ring_stack_with_cause(uint32_t stack, const char *cause, bool is_exact)
{
    if (!ring_is_open() || !stack)
        return 0;
    const struct ring_stack *model = record_at(stack);
    if (model->is_exact == is_exact && strcmp(model->cause, cause) == 0)
        return stack;
    struct stack_key key = {.cause = cause,
                            .is_exact = is_exact,
                            .primitive = model->primitive,
                            .frames = model->frames,
                            .frame_count = model->frame_count,
                            .is_cut = model->is_cut};
    return ring_stack(&key, NULL);
}

/* Most amounts are zero, and an atomic addition is not free. */
#define ADD_TOTAL(field) (amounts->field ? ADD(totals->field, amounts->field) : 0)

void ring_charge(uint32_t stack, const struct ring_totals *amounts)
{
    if (!ring_is_open() || !stack)
        return;
    struct ring_totals *totals = &((struct ring_stack *)record_at(stack))->totals;
    ADD_TOTAL(minor);
    ADD_TOTAL(major);
    ADD_TOTAL(compactions);
    ADD_TOTAL(pauses);
    ADD_TOTAL(pause_ns);
    ADD_TOTAL(cpu_ns);
    if (amounts->pause_ns)
        ADD(ring_state->header->pause_ns, amounts->pause_ns);
    int64_t longest = LOAD(totals->max_pause_ns);
    while (longest < amounts->max_pause_ns &&
           !REPLACE(totals->max_pause_ns, &longest, amounts->max_pause_ns)) {
    }
}

void ring_charge_allocations(uint32_t stack, const struct ring_allocations *amounts)
{
    if (!ring_is_open() || !stack)
        return;
    struct ring_allocations *totals = &((struct ring_stack *)record_at(stack))->allocations;
    ADD_TOTAL(samples);
    ADD_TOTAL(bytes);
    ADD_TOTAL(live_bytes);
}

void ring_charge_promotion(uint32_t stack, int64_t bytes)
{
    if (ring_is_open() && stack)
        ADD(((struct ring_stack *)record_at(stack))->promoted_bytes, bytes);
}
