/* The recorder's writer against the reader. A process has one ring, so the tests share it. */
#include "core_reader/model/ring_reader.h"
#include "inspector/recorder/ring/writer.h"
#include "tests/unit/unit.h"

#include <sys/mman.h>
#include <unistd.h>

enum { CAPACITY = 64, WRITERS = 3, EVENTS_PER_WRITER = 100000, CORRUPTIONS = 2000 };

static int descriptor;
static struct ring_header *header;
static size_t ring_size;

static int open_ring(void **state G_GNUC_UNUSED)
{
    g_setenv("GCWHY_RING_EVENTS", "64", true);
    descriptor = ring_open(&(struct ring_identity){"ocaml", "4.14", "native"}, 0, 0);
    ring_size = (size_t)lseek(descriptor, 0, SEEK_END);
    header = mmap(NULL, ring_size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    return header == MAP_FAILED;
}

/* A reader that has seen all that earlier tests wrote. */
static struct ring_reader *open_reader(void)
{
    struct ring_reader *reader = NULL;
    assert_null(ring_reader_map(descriptor, &reader));
    assert_null(ring_reader_advance(reader));
    reader->lost_events = 0;
    return reader;
}

static struct ring_event numbered_event(uint64_t id)
{
    return (struct ring_event){.id = id, .cpu_ns = (int64_t)id * 3, .type = RING_PAUSE};
}

static void write_events(uint64_t first_id, uint64_t count)
{
    for (uint64_t id = first_id; id < first_id + count; id++) {
        struct ring_event event = numbered_event(id);
        ring_write(&event);
    }
}

static void assert_reads(struct ring_reader *reader, uint64_t first_id, size_t count)
{
    assert_null(ring_reader_advance(reader));
    assert_int_equal(reader->events->len, count);
    for (size_t i = 0; i < count; i++)
        assert_int_equal(g_array_index(reader->events, struct ring_event, i).id, first_id + i);
}

TEST(a_wrapped_ring_keeps_the_newest_and_counts_the_rest)
{
    CLEANUP(ring_reader) struct ring_reader *reader = open_reader();
    write_events(1, 10);
    assert_reads(reader, 1, 10);
    write_events(11, CAPACITY + 25);
    assert_reads(reader, 11 + 25, CAPACITY);
    assert_int_equal(reader->lost_events, 25);
}

TEST(events_wait_in_a_mapped_ring_only_while_it_is_nearly_empty)
{
    CLEANUP(ring_reader) struct ring_reader *reader = open_reader();
    write_events(1, 1);
    assert_true(ring_reader_can_wait(reader));
    assert_null(ring_reader_advance_records(reader));
    write_events(2, CAPACITY / 8);
    assert_false(ring_reader_can_wait(reader));
    assert_reads(reader, 1, 1 + CAPACITY / 8);
    assert_true(ring_reader_can_wait(reader));
}

TEST(a_half_written_event_is_read_once_it_is_whole)
{
    CLEANUP(ring_reader) struct ring_reader *reader = open_reader();
    uint64_t index = header->event_count++;
    struct ring_event event = numbered_event(1);
    event.check = ring_event_check(&event, index);
    char *slot = (char *)header + header->events_offset + index % CAPACITY * sizeof event;
    memcpy(slot, &event, sizeof event / 2);
    write_events(2, 3);
    assert_reads(reader, 2, 3);
    memcpy(slot, &event, sizeof event);
    assert_reads(reader, 1, 1);
    assert_int_equal(reader->lost_events, 0);
}

static void *write_many(void *running)
{
    write_events(1, EVENTS_PER_WRITER);
    g_atomic_int_add((int *)running, -1);
    return NULL;
}

static int64_t count_whole_events(struct ring_reader *reader)
{
    assert_null(ring_reader_advance(reader));
    for (size_t i = 0; i < reader->events->len; i++) {
        const struct ring_event *event = &g_array_index(reader->events, struct ring_event, i);
        assert_int_equal(event->cpu_ns, numbered_event(event->id).cpu_ns);
    }
    return reader->events->len;
}

TEST(every_event_of_racing_writers_is_read_whole_or_counted_as_lost)
{
    CLEANUP(ring_reader) struct ring_reader *reader = open_reader();
    int running = WRITERS;
    for (int i = 0; i < WRITERS; i++)
        g_thread_unref(g_thread_new(NULL, write_many, &running));
    int64_t read = 0;
    while (g_atomic_int_get(&running))
        read += count_whole_events(reader);
    /* One more lap settles the slots that a slow writer spoiled. */
    write_events(1, CAPACITY);
    read += count_whole_events(reader);
    assert_int_equal(read + reader->lost_events, WRITERS * EVENTS_PER_WRITER + CAPACITY);
}

static uint32_t charge_stack(uint64_t innermost)
{
    uint64_t frames[RING_MAX_WORDS] = {innermost};
    bool is_new;
    uint32_t stack = ring_stack(
        &(struct stack_key){.cause = "x", .frames = frames, .frame_count = RING_MAX_WORDS},
        &is_new);
    ring_charge(stack, &(struct ring_totals){.minor = 1});
    return stack;
}

TEST(a_named_frame_is_stored_once_and_its_name_is_cut_to_fit)
{
    g_autofree char *name = g_strnfill(RING_MAX_TEXT + 10, 'x');
    uint32_t word = ring_add_frame(name, NULL, 7, true);
    assert_int_equal(word, ring_add_frame(name, NULL, 7, true));
    assert_int_not_equal(word, ring_add_frame(name, NULL, 8, true));
    assert_int_not_equal(ring_add_text("parse"), ring_add_text("pars"));

    CLEANUP(ring_reader) struct ring_reader *reader = open_reader();
    struct ring_frame frame;
    assert_null(ring_reader_copy(reader, word, &frame, sizeof frame));
    name[RING_MAX_TEXT - 1] = '\0';
    assert_string_equal(ring_reader_intern(reader, frame.function), name);
    assert_null(ring_reader_intern(reader, frame.file));
}

/* The outer frames depend only on `family`. */
static uint64_t frame_of(uint64_t family, size_t count, size_t depth)
{
    return family << 32 | (count - depth);
}

static uint32_t record_within_budget(uint64_t family, size_t count)
{
    struct captured_stack stack;
    capture_begin(&stack);
    for (size_t i = 0; i < count && !stack.is_cut; i++)
        capture_add(&stack, frame_of(family, count, i));
    return ring_captured_stack(&stack, "x");
}

/* The budget for long walks depends on the clocks, so most tests do without it. */
static uint32_t record_deep_stack(uint64_t family, size_t count)
{
    STORE(ring_state->next_long_walk_ns, 0);
    return record_within_budget(family, count);
}

static GArray *words_of(uint32_t stack)
{
    CLEANUP(ring_reader) struct ring_reader *reader = open_reader();
    GArray *words = g_array_new(false, false, sizeof(uint64_t));
    assert_null(ring_reader_stack_words(reader, stack, words));
    return words;
}

static void assert_deep_stack(uint32_t stack, uint64_t family, size_t count)
{
    g_autoptr(GArray) expected = g_array_new(false, false, sizeof(uint64_t));
    for (size_t i = 0; i < count; i++) {
        bool is_kept = i < RING_MAX_FRAMES / 2 || count - i <= RING_MAX_FRAMES / 2;
        uint64_t word = is_kept ? frame_of(family, count, i) : RING_GAP;
        if (is_kept || i == RING_MAX_FRAMES / 2)
            g_array_append_val(expected, word);
    }
    g_autoptr(GArray) words = words_of(stack);
    assert_int_equal(words->len, expected->len);
    assert_memory_equal(words->data, expected->data, words->len * sizeof(uint64_t));
}

TEST(a_stack_of_any_depth_is_whole_or_keeps_both_ends)
{
    static const size_t counts[] = {1,    128,  129,  135,  136,  1024,
                                    2047, 2048, 2049, 3072, 5000, MAX_WALKED_FRAMES};
    for (size_t i = 0; i < G_N_ELEMENTS(counts); i++)
        assert_deep_stack(record_deep_stack(1, counts[i]), 1, counts[i]);
    const struct ring_stack *too_deep = record_at(record_deep_stack(1, MAX_WALKED_FRAMES + 1));
    assert_true(too_deep->is_cut);
}

TEST(a_walk_over_its_budget_keeps_the_inner_frames_and_is_marked_as_cut)
{
    record_deep_stack(1, 5000);
    assert_true(ring_state->next_long_walk_ns != 0);
    ring_state->next_long_walk_ns = INT64_MAX;
    assert_deep_stack(record_within_budget(1, RING_MAX_FRAMES), 1, RING_MAX_FRAMES);
    uint32_t stack = record_within_budget(1, 5000);
    g_autoptr(GArray) words = words_of(stack);
    assert_int_equal(words->len, RING_MAX_FRAMES);
    assert_int_equal(g_array_index(words, uint64_t, 0), frame_of(1, 5000, 0));
    assert_true(((struct ring_stack *)record_at(stack))->is_cut);
}

TEST(deep_stacks_share_their_outer_frames)
{
    enum { STACKS = 1000, BYTES_PER_STACK = 400 };
    uint64_t used = header->arena_used;
    for (size_t i = 0; i < STACKS; i++)
        assert_int_equal(record_deep_stack(2, 1000 + i), record_deep_stack(2, 1000 + i));
    assert_in_range(header->arena_used - used, 1, STACKS * BYTES_PER_STACK);
}

static void *record_one_stack_often(void *family)
{
    uint32_t stack = record_deep_stack(GPOINTER_TO_SIZE(family), RING_MAX_FRAMES);
    for (int i = 0; i < 500 && stack; i++)
        stack = record_deep_stack(GPOINTER_TO_SIZE(family), RING_MAX_FRAMES) == stack ? stack : 0;
    return GUINT_TO_POINTER(stack);
}

TEST(racing_threads_do_not_mix_their_deep_stacks)
{
    GThread *threads[WRITERS];
    for (size_t i = 0; i < WRITERS; i++)
        threads[i] = g_thread_new(NULL, record_one_stack_often, GSIZE_TO_POINTER(10 + i));
    for (size_t i = 0; i < WRITERS; i++)
        assert_deep_stack(GPOINTER_TO_UINT(g_thread_join(threads[i])), 10 + i, RING_MAX_FRAMES);
}

TEST(a_deep_stack_without_a_buffer_is_marked_as_cut)
{
    for (size_t i = 0; i < ring_state->buffer_count; i++)
        ring_state->buffers[i].is_taken = true;
    const struct ring_stack *stack = record_at(record_deep_stack(3, 500));
    for (size_t i = 0; i < ring_state->buffer_count; i++)
        ring_state->buffers[i].is_taken = false;
    assert_true(stack->is_cut);
    CLEANUP(ring_reader) struct ring_reader *reader = open_reader();
    g_autoptr(GArray) words = g_array_new(false, false, sizeof(uint64_t));
    assert_null(
        ring_reader_stack_words(reader, (uint32_t)((char *)stack - ring_state->arena), words));
    assert_int_equal(words->len, RING_MAX_WORDS);
}

TEST(a_cycle_of_segments_is_refused)
{
    uint32_t offset = record_deep_stack(4, 500);
    const struct ring_stack *stack = record_at(offset);
    uint32_t segment = ring_linked_segment(stack->frames[stack->frame_count - 1]);
    ((struct ring_segment *)record_at(segment))->outer = segment;
    CLEANUP(ring_reader) struct ring_reader *reader = open_reader();
    g_autoptr(GArray) words = g_array_new(false, false, sizeof(uint64_t));
    assert_false(succeeded(ring_reader_stack_words(reader, offset, words)));
}

TEST(a_damaged_header_is_refused_or_read_within_bounds)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    assert_int_equal(charge_stack(0), charge_stack(0));
    struct ring_header sound = *header;
    int refusals = 0;
    for (int i = 0; i < CORRUPTIONS; i++) {
        int byte = g_rand_int_range(random, 0, offsetof(struct ring_header, command));
        ((uint8_t *)header)[byte] = (uint8_t)g_rand_int(random);
        CLEANUP(ring_reader) struct ring_reader *reader = NULL;
        refusals += !succeeded(ring_reader_map(descriptor, &reader)) ||
                    !succeeded(ring_reader_advance(reader));
        *header = sound;
    }
    assert_true(refusals > 0);
}

TEST(costly_stacks_leave_room_for_ordinary_ones)
{
    for (uint64_t family = 100; family < 5000; family++)
        record_deep_stack(family, 1000);
    assert_true(header->flags & RING_STACKS_WERE_CUT);
    assert_deep_stack(record_deep_stack(6, 35), 6, 35);
    assert_deep_stack(record_deep_stack(7, 128), 7, 128);
    /* Few frames of this one are new. */
    assert_deep_stack(record_deep_stack(100, 1100), 100, 1100);
}

/* The stack of family 7 has left its outer 112 frames in segments. */
static void assert_has_gap_after(size_t inner, size_t count)
{
    enum { KNOWN = 112 };
    g_autoptr(GArray) words = words_of(record_deep_stack(7, count));
    assert_int_equal(words->len, inner + 1 + KNOWN);
    for (size_t i = 0; i < words->len; i++) {
        uint64_t frame = frame_of(7, count, i < inner ? i : count - (words->len - i));
        assert_int_equal(g_array_index(words, uint64_t, i), i == inner ? RING_GAP : frame);
    }
}

TEST(when_room_is_short_a_stack_keeps_its_inner_frames_and_its_known_callers)
{
    uint64_t family = 10000;
    while (header->arena_used < header->arena_size / 4 * 3)
        record_deep_stack(family++, 40);
    assert_deep_stack(record_deep_stack(7, 170), 7, 170);
    assert_has_gap_after(64, 200);
    while (header->arena_used < header->arena_size / 8 * 7)
        record_deep_stack(family++, 40);
    assert_has_gap_after(SHORT_STACK, 201);
    assert_has_gap_after(64, 200);
}

TEST(totals_are_whole_when_the_arena_is_full)
{
    enum { STACKS = 100000 };
    CLEANUP(ring_reader) struct ring_reader *reader = open_reader();
    for (uint64_t i = 1; i <= STACKS; i++)
        charge_stack(i);
    assert_null(ring_reader_advance(reader));
    assert_true(reader->header.flags & RING_STACKS_WERE_CUT);
    int64_t minor = 0;
    for (size_t i = 0; i < reader->records->len; i++) {
        struct ring_stack stack;
        assert_null(ring_reader_copy(reader, g_array_index(reader->records, uint32_t, i), &stack,
                                     sizeof stack));
        minor += stack.totals.minor;
    }
    assert_int_equal(minor, STACKS);
    const struct ring_stack *deep = record_at(record_deep_stack(5, 500));
    assert_true(deep->is_cut);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_wrapped_ring_keeps_the_newest_and_counts_the_rest),
        cmocka_unit_test(events_wait_in_a_mapped_ring_only_while_it_is_nearly_empty),
        cmocka_unit_test(a_half_written_event_is_read_once_it_is_whole),
        cmocka_unit_test(every_event_of_racing_writers_is_read_whole_or_counted_as_lost),
        cmocka_unit_test(a_named_frame_is_stored_once_and_its_name_is_cut_to_fit),
        cmocka_unit_test(a_stack_of_any_depth_is_whole_or_keeps_both_ends),
        cmocka_unit_test(a_walk_over_its_budget_keeps_the_inner_frames_and_is_marked_as_cut),
        cmocka_unit_test(deep_stacks_share_their_outer_frames),
        cmocka_unit_test(racing_threads_do_not_mix_their_deep_stacks),
        cmocka_unit_test(a_deep_stack_without_a_buffer_is_marked_as_cut),
        cmocka_unit_test(a_cycle_of_segments_is_refused),
        cmocka_unit_test(a_damaged_header_is_refused_or_read_within_bounds),
        cmocka_unit_test(costly_stacks_leave_room_for_ordinary_ones),
        cmocka_unit_test(when_room_is_short_a_stack_keeps_its_inner_frames_and_its_known_callers),
        cmocka_unit_test(totals_are_whole_when_the_arena_is_full),
    };
    return cmocka_run_group_tests(tests, open_ring, NULL);
}
