/* Follows the sampled objects. The collector does not know of the samples, so they neither keep an
 * object alive nor pin it. The samples of unmarked objects are dropped when marking ends, before a
 * sweep can reuse their slots or free their pages. So every sample is of an object that exists. */
#include "inspector/recorder/ruby/allocations.h"

enum { PAGE_AWAITS_SWEEP = 1, BITS_PER_WORD = 64 };

bool survivors_may_be_behind;

bool survivors_are_followed;
static bool has_missed_compaction;
static uint64_t followed_count; /* GC.count of the last marking that the samples have followed */
static uint64_t freed_pages;    /* when all samples were last known to be valid */
static VALUE newest_object;

static bool is_marked(VALUE object)
{
    size_t bit = (object & (ruby.layout->space.page_size - 1)) / BASE_SLOT_SIZE;
    VALUE bits =
        api_word(api_page_of(object), ruby.layout->space.page_marks + bit / BITS_PER_WORD * WORD);
    return bits >> bit % BITS_PER_WORD & 1;
}

static uintptr_t keep_if_marked(uintptr_t object, struct sample *sample)
{
    if (sample->flags & SAMPLE_IS_BUFFER)
        return object;
    if (ruby.layout->value.has_transient_heap)
        transient_measure(object, sample);
    return is_marked(object) ? object : 0;
}

static void note_followed(uint64_t count)
{
    followed_count = count;
    freed_pages = api_freed_pages();
}

void survivors_drop_dead(void)
{
    samples_update(keep_if_marked);
    note_followed(ruby.rb_gc_count());
    survivors_may_be_behind = false;
}

/* Sweeping a page resets its marks, and leaves only its live objects. */
static uintptr_t keep_if_left_by_sweep(uintptr_t object, struct sample *sample)
{
    if (sample->flags & SAMPLE_IS_BUFFER)
        return object;
    if (object == newest_object) /* the slot has been reused */
        return 0;
    if (api_word(api_page_of(object), ruby.layout->space.page_flags) & PAGE_AWAITS_SWEEP)
        return is_marked(object) ? object : 0;
    return api_type(object) == T_NONE || api_type(object) == T_ZOMBIE ? 0 : object;
}

static uint64_t count_markings(struct ruby_progress progress)
{
    return progress.count - (progress.state == STATE_MARKING);
}

bool survivors_catch_up(VALUE new_object)
{
    if (has_missed_compaction)
        return false;
    struct ruby_progress now = {.count = ruby.rb_gc_count(), .state = api_gc_state()};
    survivors_may_be_behind = now.state == STATE_MARKING;
    if (count_markings(now) == followed_count) {
        if (!new_object)
            note_followed(followed_count);
        return true;
    }
    /* Pages are freed only at the end of a sweep. */
    uint64_t sweeps = now.count - (now.state != STATE_NONE);
    if (sweeps != followed_count && api_freed_pages() != freed_pages)
        return false;
    transient_forget_last();
    newest_object = new_object;
    samples_update(keep_if_left_by_sweep);
    note_followed(count_markings(now));
    return true;
}

/* From 3.2 an object may move to a slot of another size. */
static uintptr_t follow_move(uintptr_t object, struct sample *sample)
{
    if (sample->flags & SAMPLE_IS_BUFFER)
        return object;
    VALUE now = ruby.rb_gc_location(object);
    sample->bytes = sample->bytes * (api_slot_size(now) + sample->flags) /
                    (api_slot_size(object) + sample->flags);
    return now;
}

/* Ruby calls this after it has moved objects, while their old slots still say where to. */
static void on_compaction(void *data)
{
    (void)data;
    if (!survivors_are_followed)
        return;
    transient_forget_last();
    if (ruby.rb_gc_count() == followed_count)
        samples_update(follow_move);
    else
        has_missed_compaction = true;
}

static void on_marking(void *data)
{
    (void)data;
    survivors_may_be_behind = true;
    allocations_note_marking();
}

/* Even a collection that sends no events calls the functions of a T_DATA object's type. The object
 * has no write barrier, so minor collections mark it too. */
static void watch_collector(void)
{
    static struct data_type type = {"gcwhy", .mark = on_marking, .compact = on_compaction};
    static bool is_watching;
    if (!is_watching)
        ruby.rb_gc_register_mark_object(ruby.rb_data_typed_object_wrap(0, &type, &type));
    is_watching = true;
}

void survivors_start(void)
{
    watch_collector();
    note_followed(count_markings(ruby_host_progress()));
    has_missed_compaction = false;
    survivors_are_followed = survivors_may_be_behind = true;
}

void survivors_stop(void)
{
    survivors_are_followed = false;
    samples_clear();
}
