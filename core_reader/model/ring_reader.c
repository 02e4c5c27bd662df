#include "core_reader/model/ring_reader.h"

#include "core_reader/base/intern.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>

enum {
    EVENTS_PER_READ = 1024,
    /* Each unfinished event needs a thread that is writing it, so more than this is damage. */
    MAX_UNFINISHED = 1024,
    WAITING_SHARE = 32, /* events may stay unread until they fill one part in this many */
};

static struct error *damaged(const char *what)
{
    return error_advise(
        error_new("the recorder's ring buffer is damaged: %s.", what),
        "The program may have written over it. Counters, stacks and the heap can still be read.");
}

static struct error *read_bytes(const struct ring_reader *reader, uint64_t offset, void *buffer,
                                size_t size)
{
    if (offset > reader->size || size > reader->size - offset)
        return damaged("it points past its own end");
    if (!reader->mapped)
        return error_context(target_read(reader->target, reader->base + offset, buffer, size),
                             "cannot read the recorder's ring buffer");
    memcpy(buffer, reader->mapped + offset, size);
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    return NULL;
}

#define READ_FIELD(reader, field)                                                                  \
    read_bytes(reader, offsetof(struct ring_header, field), &(reader)->header.field,               \
               sizeof(reader)->header.field)

#define TERMINATE(text) ((text)[sizeof(text) - 1] = '\0')

static struct error *read_header(struct ring_reader *reader)
{
    struct ring_header *header = &reader->header;
    TRY(read_bytes(reader, 0, header, sizeof *header));
    if (memcmp(header->magic, RING_MAGIC, sizeof header->magic) != 0)
        return damaged("its header is missing");
    if (header->version < RING_OLDEST_VERSION || header->version > RING_VERSION)
        return error_advise(
            error_new(
                "the recorder's ring buffer has format %u, and this gcwhy reads formats up to %d.",
                header->version, RING_VERSION),
            "Read it with the gcwhy that recorded it, or a later one.");
    if (header->event_capacity == 0 || header->event_capacity > RING_MAX_EVENTS ||
        header->arena_size > RING_MAX_ARENA || header->events_offset > reader->size ||
        header->arena_offset > reader->size ||
        header->arena_size > reader->size - header->arena_offset)
        return damaged("its sizes make no sense");
    TERMINATE(header->runtime);
    TERMINATE(header->runtime_version);
    TERMINATE(header->mode);
    TERMINATE(header->command);
    return NULL;
}

static struct error *start(struct ring_reader source, struct ring_reader **reader)
{
    CLEANUP(ring_reader) struct ring_reader *started = g_memdup2(&source, sizeof source);
    started->events = g_array_new(false, false, sizeof(struct ring_event));
    started->records = g_array_new(false, false, sizeof(uint32_t));
    started->unfinished = g_array_new(false, false, sizeof(uint64_t));
    started->arena_copy = g_byte_array_new();
    TRY(read_header(started));
    *reader = g_steal_pointer(&started);
    return NULL;
}

struct error *ring_reader_find(struct target *target, struct ring_reader **reader)
{
    const struct mapping *mapping = target_mapping_named(target, "/memfd:" RING_NAME);
    *reader = NULL;
    return mapping ? start((struct ring_reader){.target = target,
                                                .base = mapping->start,
                                                .size = mapping->end - mapping->start},
                           reader)
                   : NULL;
}

static struct error *map_file(int descriptor, const char **bytes, uint64_t *size)
{
    struct stat status;
    void *mapped = MAP_FAILED;
    if (fstat(descriptor, &status) == 0)
        mapped = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_SHARED, descriptor, 0);
    if (mapped == MAP_FAILED)
        return error_new("cannot map the recorder's ring buffer: %s.", g_strerror(errno));
    *bytes = mapped;
    *size = (uint64_t)status.st_size;
    return NULL;
}

struct error *ring_reader_map(int descriptor, struct ring_reader **reader)
{
    struct ring_reader source = {0};
    TRY(map_file(descriptor, &source.mapped, &source.size));
    return start(source, reader);
}

struct error *ring_reader_continue_in(struct ring_reader *reader, int copy)
{
    return reader->mapped ? NULL : map_file(copy, &reader->mapped, &reader->size);
}

void ring_reader_destroy(struct ring_reader *reader)
{
    if (reader->mapped)
        munmap((void *)reader->mapped, reader->size);
    g_array_unref(reader->events);
    g_array_unref(reader->records);
    g_array_unref(reader->unfinished);
    g_byte_array_unref(reader->arena_copy);
    g_free(reader);
}

/* Reads one batch of events, from *index up to at most `end`, and advances *index. */
static struct error *read_some_events(struct ring_reader *reader, uint64_t *index, uint64_t end)
{
    struct ring_event events[EVENTS_PER_READ] = {0};
    uint64_t slot = *index % reader->header.event_capacity;
    uint64_t count = MIN(end - *index, reader->header.event_capacity - slot);
    count = MIN(count, EVENTS_PER_READ);
    TRY(read_bytes(reader, reader->header.events_offset + slot * sizeof *events, events,
                   count * sizeof *events));
    for (size_t i = 0; i < count; i++, ++*index) {
        if (events[i].check == ring_event_check(&events[i], *index))
            g_array_append_val(reader->events, events[i]);
        else
            g_array_append_val(reader->unfinished, *index);
    }
    return NULL;
}

/* An event with a wrong checksum is either still being written, or has been overwritten. */
static struct error *drop_overwritten(struct ring_reader *reader)
{
    TRY(READ_FIELD(reader, event_count));
    GArray *unfinished = reader->unfinished;
    guint dropped = 0;
    while (dropped < unfinished->len &&
           (unfinished->len - dropped > MAX_UNFINISHED ||
            reader->header.event_count - g_array_index(unfinished, uint64_t, dropped) >
                reader->header.event_capacity))
        dropped++;
    if (dropped)
        g_array_remove_range(unfinished, 0, dropped);
    reader->lost_events += dropped;
    return NULL;
}

static struct error *read_events(struct ring_reader *reader)
{
    uint64_t end = reader->header.event_count;
    if (end < reader->next_event || end > INT64_MAX / 2)
        return damaged("its count of events makes no sense");
    g_autoptr(GArray) earlier = reader->unfinished;
    reader->unfinished = g_array_new(false, false, sizeof(uint64_t));
    for (size_t i = 0; i < earlier->len; i++) {
        uint64_t index = g_array_index(earlier, uint64_t, i);
        TRY(read_some_events(reader, &index, index + 1));
    }
    if (end - reader->next_event > reader->header.event_capacity) {
        uint64_t oldest = end - reader->header.event_capacity;
        reader->lost_events += (int64_t)(oldest - reader->next_event);
        reader->next_event = oldest;
    }
    while (reader->next_event < end)
        TRY(read_some_events(reader, &reader->next_event, end));
    return drop_overwritten(reader);
}

static const char *arena(const struct ring_reader *reader)
{
    return reader->mapped ? reader->mapped + reader->header.arena_offset
                          : (const char *)reader->arena_copy->data;
}

bool ring_reader_still_awaits(struct ring_reader *reader)
{
    return succeeded(READ_FIELD(reader, awaited_collection)) && reader->header.awaited_collection;
}

bool ring_reader_has_uncounted_event(const struct ring_reader *reader)
{
    const struct ring_header *header = &reader->header;
    struct ring_event event = {0};
    uint64_t slot = header->event_count % header->event_capacity;
    return succeeded(read_bytes(reader, header->events_offset + slot * sizeof event, &event,
                                sizeof event)) &&
           event.check == ring_event_check(&event, header->event_count);
}

struct error *ring_reader_copy(const struct ring_reader *reader, uint64_t offset, void *buffer,
                               size_t size)
{
    if (offset > reader->header.arena_used || size > reader->header.arena_used - offset)
        return damaged("a record lies outside it");
    memcpy(buffer, arena(reader) + offset, size);
    return NULL;
}

static size_t stack_size(const struct ring_reader *reader)
{
    return reader->header.version == 1 ? offsetof(struct ring_stack, promoted_bytes)
                                       : sizeof(struct ring_stack);
}

struct error *ring_reader_stack(const struct ring_reader *reader, uint32_t offset,
                                struct ring_stack *stack)
{
    *stack = (struct ring_stack){0};
    return ring_reader_copy(reader, offset, stack, stack_size(reader));
}

static struct error *append_stack_words(const struct ring_reader *reader, uint32_t offset,
                                        GArray *words)
{
    struct ring_stack stack = {0};
    uint64_t inner[RING_MAX_WORDS] = {0};
    TRY(ring_reader_stack(reader, offset, &stack));
    guint count = MIN(stack.frame_count, RING_MAX_WORDS);
    TRY(ring_reader_copy(reader, offset + stack_size(reader), inner, count * sizeof *inner));
    struct ring_segment segment = {.outer = count ? ring_linked_segment(inner[count - 1]) : 0};
    g_array_append_vals(words, inner, count - (segment.outer != 0));
    while (segment.outer) {
        if (words->len > RING_MAX_FRAMES)
            return damaged("a stack has no end");
        TRY(ring_reader_copy(reader, segment.outer, &segment, sizeof segment));
        g_array_append_vals(words, segment.frames, RING_SEGMENT_FRAMES);
    }
    return NULL;
}

struct error *ring_reader_stack_words(const struct ring_reader *reader, uint32_t offset,
                                      GArray *words)
{
    struct error *error = append_stack_words(reader, offset, words);
    if (error)
        g_array_append_vals(words, &(uint64_t){RING_GAP}, 1);
    return error;
}

char *ring_reader_text(const struct ring_reader *reader, uint64_t offset, size_t limit)
{
    if (offset >= reader->header.arena_used)
        return g_strdup("");
    return g_strndup(arena(reader) + offset, MIN(limit, reader->header.arena_used - offset));
}

const char *ring_reader_intern(const struct ring_reader *reader, ring_text offset)
{
    g_autofree char *text = offset ? ring_reader_text(reader, offset, RING_MAX_TEXT) : NULL;
    return intern_text(text);
}

/* The writer grows the arena and then links a record. Reading the two fields in the opposite order
 * ensures that arena_used covers every linked record. */
static struct error *read_records(struct ring_reader *reader)
{
    const struct ring_header *header = &reader->header;
    TRY(READ_FIELD(reader, newest_record));
    TRY(READ_FIELD(reader, arena_used));
    if (header->arena_used > header->arena_size)
        return damaged("its arena overflows");
    if (!reader->mapped) {
        g_byte_array_set_size(reader->arena_copy, (guint)header->arena_used);
        TRY(read_bytes(reader, header->arena_offset, reader->arena_copy->data, header->arena_used));
    }

    GArray *records = reader->records;
    for (uint32_t offset = (uint32_t)header->newest_record; offset != reader->newest_record;) {
        struct ring_record record = {0};
        if (!offset || records->len > header->arena_used / sizeof(struct ring_warning))
            return damaged("its records are not a list");
        TRY(ring_reader_copy(reader, offset, &record, sizeof record));
        g_array_append_val(records, offset);
        offset = record.previous;
    }
    reader->newest_record = (uint32_t)header->newest_record;
    uint32_t *offsets = (uint32_t *)(void *)records->data;
    for (size_t i = 0; i < records->len / 2; i++) {
        uint32_t newer = offsets[i];
        offsets[i] = offsets[records->len - 1 - i];
        offsets[records->len - 1 - i] = newer;
    }
    return NULL;
}

struct error *ring_reader_advance(struct ring_reader *reader)
{
    if (!reader->last_read_failed)
        g_array_set_size(reader->events, 0);
    g_array_set_size(reader->records, 0);
    reader->last_read_failed = true;
    TRY(read_header(reader));
    TRY(read_events(reader));
    TRY(read_records(reader));
    reader->last_read_failed = false;
    return NULL;
}

struct error *ring_reader_advance_records(struct ring_reader *reader)
{
    g_array_set_size(reader->records, 0);
    /* Nothing in a mapped arena is copied, and a ring in a process's memory is read only whole. */
    return reader->mapped ? read_records(reader) : NULL;
}

bool ring_reader_can_wait(const struct ring_reader *reader)
{
    struct ring_header now = {0};
    if (reader->last_read_failed || !succeeded(read_bytes(reader, 0, &now, sizeof now)) ||
        now.awaited_collection)
        return false;
    uint64_t unread = now.event_count - reader->next_event;
    if (reader->mapped)
        return unread < reader->header.event_capacity / WAITING_SHARE;
    /* A sample changes its stack's totals, and may leave the header as it is. */
    bool is_sampling = now.sampling.interval && !now.sampling.stopped_ns;
    return unread == 0 && reader->unfinished->len == 0 && !is_sampling &&
           now.latest_ns == reader->header.latest_ns &&
           now.newest_record == reader->header.newest_record;
}
