#include "inspector/recorder/ring/writer.h"

#include "core_reader/base/decimal.h"
#include "inspector/recorder/base/clock.h"
#include "inspector/recorder/base/files.h"
#include "inspector/recorder/base/memory.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* The usual sizes. Under a tight resource limit all are halved, up to MOST_HALVINGS times. */
enum {
    DEFAULT_EVENTS = 1 << 16,
    ARENA_SIZE = 12 << 20,
    INDEX_SLOTS = 1 << 17,
    FRAME_BUFFERS = 64, /* how many threads can capture deep stacks at once */
    RING_SIZE = DEFAULT_EVENTS * sizeof(struct ring_event) + ARENA_SIZE,
    MOST_HALVINGS = 5,
    /* No ring is created if the smallest would take more than 1/16 of the free memory. */
    LARGEST_SHARE = 16,
};

enum { EVENTS_OFFSET = 4096, MIN_EVENTS = 64, CPU_SAMPLE_INTERVAL_NS = 10000000 };

struct ring_state *ring_state;

/* How many times the sizes must be halved to fit the limits; -1 if they cannot fit. */
static int count_halvings(void)
{
    uint64_t free_memory = limits_free_memory();
    uint64_t file_size = limits_file_size();
    for (int halvings = 0; halvings < MOST_HALVINGS; halvings++) {
        uint64_t size = RING_SIZE >> halvings;
        if (size <= free_memory / SHARE_OF_FREE_MEMORY && EVENTS_OFFSET + size <= file_size)
            return halvings;
    }
    return RING_SIZE >> MOST_HALVINGS <= free_memory / LARGEST_SHARE ? MOST_HALVINGS : -1;
}

/* A forked child inherits the state's mapping, so its ring can be no larger than its parent's. */
static int state_halvings;

static size_t buffers_offset(void)
{
    return sizeof *ring_state + 2 * (INDEX_SLOTS >> state_halvings) * sizeof *ring_state->indexes;
}

static size_t state_size(void)
{
    return buffers_offset() + (FRAME_BUFFERS >> state_halvings) * sizeof(struct frame_buffer);
}

static bool create_state(void)
{
    int halvings = count_halvings();
    state_halvings = halvings < 0 ? MOST_HALVINGS : halvings;
    void *memory =
        mmap(NULL, state_size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return false;
    if (madvise(memory, state_size(), MADV_WIPEONFORK) != 0) {
        munmap(memory, state_size());
        return false;
    }
    ring_state = memory;
    return true;
}

/* A power of two, so that a slot is found without a division. */
static uint64_t event_capacity(int halvings)
{
    const char *setting = getenv("GCWHY_RING_EVENTS") ?: "";
    uint64_t wanted = take_decimal(&setting);
    uint64_t capacity = wanted ? MIN_EVENTS : DEFAULT_EVENTS >> halvings;
    while (capacity < wanted && capacity < RING_MAX_EVENTS)
        capacity *= 2;
    return capacity;
}

/* Shared memory outlives a SIGKILL. It is a memfd because cores leave out other shared files. */
static void *map_ring(size_t size, int *descriptor)
{
    void *ring = memory_file_map(RING_NAME, size, MAP_SHARED, descriptor);
    if (ring)
        madvise(ring, size, MADV_DONTFORK);
    return ring;
}

static void read_command(char *command, size_t size)
{
    size_t length = file_read_start("/proc/self/cmdline", command, size);
    while (length > 0 && !command[length - 1]) /* a process title is padded with NULs */
        length--;
    for (size_t i = 0; i < length; i++) {
        if (!command[i])
            command[i] = ' ';
    }
}

static void fill_header(struct ring_header *header, const struct ring_identity *identity,
                        int64_t start_ns)
{
    header->version = RING_VERSION;
    header->flags = identity->flags;
    COPY_TEXT(header->runtime, identity->runtime);
    COPY_TEXT(header->runtime_version, identity->runtime_version);
    COPY_TEXT(header->mode, identity->mode);
    header->pid = getpid();
    header->parent_pid = getppid();
    header->started_at = clock_ns(CLOCK_REALTIME) - (clock_ns(CLOCK_MONOTONIC) - start_ns);
    header->start_ns = header->latest_ns = start_ns;
    header->arena_size = ring_state->arena_size;
    header->arena_used = sizeof(struct ring_record); /* offset 0 means none */
    read_command(header->command, sizeof header->command);
}

uint32_t allocate_record_below(size_t size, uint64_t limit)
{
    size = (size + sizeof(uint64_t) - 1) & -sizeof(uint64_t);
    uint64_t offset = LOAD(ring_state->header->arena_used);
    do {
        if (offset + size > limit)
            return 0;
    } while (!REPLACE(ring_state->header->arena_used, &offset, offset + size));
    return (uint32_t)offset;
}

void publish_record(uint32_t offset, enum ring_record_type type)
{
    struct ring_record *record = record_at(offset);
    record->type = type;
    uint64_t previous = LOAD(ring_state->header->newest_record);
    do
        record->previous = (uint32_t)previous;
    while (!REPLACE(ring_state->header->newest_record, &previous, offset));
}

/* Sizes the arena for this process, and returns the ring's capacity for events. Returns 0, with
 * errno set, if the process is to have no ring. */
static uint64_t plan_ring(void)
{
    static bool lacks_state;
    errno = EALREADY;
    lacks_state = lacks_state || (!ring_state && !create_state());
    if (lacks_state || __atomic_exchange_n(&ring_state->was_tried, true, __ATOMIC_ACQ_REL))
        return 0;
    int halvings = count_halvings();
    if (halvings < 0) {
        errno = ENOMEM;
        return 0;
    }
    halvings = halvings > state_halvings ? halvings : state_halvings;
    ring_state->arena_size = ARENA_SIZE >> halvings;
    ring_state->index_slots = INDEX_SLOTS >> halvings;
    ring_state->buffers = (void *)((char *)ring_state + buffers_offset());
    ring_state->buffer_count = FRAME_BUFFERS >> halvings;
    return event_capacity(halvings);
}

int ring_open(const struct ring_identity *identity, int64_t start_ns, int64_t start_cpu_ns)
{
    uint64_t capacity = plan_ring();
    if (!capacity)
        return -1;
    uint64_t arena_offset = EVENTS_OFFSET + capacity * sizeof(struct ring_event);
    int descriptor;
    struct ring_header *header = map_ring(arena_offset + ring_state->arena_size, &descriptor);
    if (!header)
        return -1;
    fill_header(header, identity, start_ns);
    header->start_cpu_ns = start_cpu_ns;
    header->events_offset = EVENTS_OFFSET;
    header->event_capacity = capacity;
    header->arena_offset = arena_offset;
    __atomic_thread_fence(__ATOMIC_RELEASE);
    memcpy(header->magic, RING_MAGIC, sizeof header->magic);

    ring_state->events = (struct ring_event *)((char *)header + EVENTS_OFFSET);
    ring_state->arena = (char *)header + arena_offset;
    STORE(ring_state->header, header);
    return descriptor;
}

void ring_disable(void)
{
    if (ring_state)
        ring_state->was_tried = true;
}

static size_t ring_size(void)
{
    return ring_state->header->arena_offset + ring_state->arena_size;
}

static bool write_at(int file, const void *bytes, size_t size, uint64_t offset)
{
    return pwrite(file, bytes, size, (off_t)offset) == (ssize_t)size;
}

/* Other threads may still be writing. Copying the header first keeps the copy consistent. */
int ring_copy(void)
{
    struct ring_header header = *ring_state->header;
    header.arena_used = LOAD(ring_state->header->arena_used);
    uint64_t events =
        header.event_count < header.event_capacity ? header.event_count : header.event_capacity;
    int copy = memory_file_create(RING_NAME, ring_size());
    if (copy < 0 ||
        (write_at(copy, &header, sizeof header, 0) &&
         write_at(copy, ring_state->events, events * sizeof(struct ring_event), EVENTS_OFFSET) &&
         write_at(copy, ring_state->arena, header.arena_used, header.arena_offset)))
        return copy;
    close(copy);
    return -1;
}

void ring_close(void)
{
    if (ring_is_open())
        munmap(ring_state->header, ring_size());
    if (ring_state)
        munmap(ring_state, state_size());
    ring_state = NULL;
}

void ring_set_flag(enum ring_flag flag)
{
    if (ring_is_open())
        __atomic_fetch_or(&ring_state->header->flags, flag, __ATOMIC_RELEASE);
}

/* Stores a string without interning, so it may use the arena's reserve. */
static ring_text add_message(const char *message)
{
    size_t length = message ? strnlen(message, RING_MAX_TEXT - 1) : 0;
    uint32_t offset = message ? allocate_record(length + 1) : 0;
    if (offset)
        memcpy(record_at(offset), message, length);
    return offset;
}

void ring_warn(const char *message)
{
    uint32_t offset = ring_is_open() ? allocate_record(sizeof(struct ring_warning)) : 0;
    if (!offset)
        return;
    ((struct ring_warning *)record_at(offset))->message = add_message(message);
    publish_record(offset, RING_WARNING);
}

void ring_add_peak(int64_t resident_size)
{
    uint32_t offset = allocate_record(sizeof(struct ring_peak));
    if (!offset)
        return;
    ((struct ring_peak *)record_at(offset))->resident_size = resident_size;
    publish_record(offset, RING_PEAK);
}

void ring_add_figures(const struct figures *figures)
{
    size_t count = figures->counter_count + figures->setting_count;
    uint32_t offset =
        allocate_record(sizeof(struct ring_figures) + count * sizeof(struct ring_figure));
    if (!offset)
        return;
    struct ring_figures *record = record_at(offset);
    *record = (struct ring_figures){.taken_ns = clock_ns(CLOCK_MONOTONIC),
                                    .heap_size = figures->heap_size,
                                    .counter_count = (uint32_t)figures->counter_count,
                                    .setting_count = (uint32_t)figures->setting_count};
    struct ring_figure *next = record->all;
    for (size_t i = 0; i < figures->counter_count; i++) {
        const struct counter *each = &figures->counters[i];
        *next++ = (struct ring_figure){each->value, 0, add_message(each->name),
                                       add_message(each->unit), add_message(each->caveat)};
    }
    for (size_t i = 0; i < figures->setting_count; i++) {
        const struct setting *each = &figures->settings[i];
        *next++ = (struct ring_figure){each->value,
                                       each->fraction,
                                       add_message(each->name),
                                       add_message(each->unit),
                                       add_message(each->origin),
                                       add_message(each->set_by)};
    }
    publish_record(offset, RING_FIGURES);
}

void ring_add_sample_table(const struct ring_sample *slots, size_t slot_count)
{
    uint32_t offset = ring_is_open() ? allocate_record(sizeof(struct ring_sample_table)) : 0;
    if (!offset)
        return;
    *(struct ring_sample_table *)record_at(offset) =
        (struct ring_sample_table){.address = (uintptr_t)slots, .slot_count = slot_count};
    publish_record(offset, RING_SAMPLE_TABLE);
    ring_set_flag(RING_MEASURES_LIVE_BYTES);
}

void ring_start_sampling(int64_t interval, const char *coverage)
{
    if (!ring_is_open())
        return;
    struct ring_sampling *sampling = &ring_state->header->sampling;
    STORE(sampling->coverage, add_message(coverage));
    STORE(sampling->stopped_ns, 0);
    STORE(sampling->stop_reason, 0);
    /* An interval of 1 says that the totals are exact, which earlier samples would make untrue. */
    if (interval > 1 || !sampling->interval)
        STORE(sampling->interval, interval);
}

void ring_stop_sampling(const char *reason)
{
    if (!ring_is_open() || !LOAD(ring_state->header->sampling.interval))
        return;
    STORE(ring_state->header->sampling.stop_reason, add_message(reason));
    STORE(ring_state->header->sampling.stopped_ns, clock_ns(CLOCK_MONOTONIC));
}

void ring_count_untracked(int64_t bytes)
{
    if (!ring_is_open())
        return;
    ADD(ring_state->header->sampling.untracked_samples, 1);
    ADD(ring_state->header->sampling.untracked_bytes, bytes);
}

void ring_write(struct ring_event *event)
{
    if (!ring_is_open())
        return;
    uint64_t index = __atomic_fetch_add(&ring_state->header->event_count, 1, __ATOMIC_ACQ_REL);
    event->check = ring_event_check(event, index);
    ring_state->events[index & (ring_state->header->event_capacity - 1)] = *event;
}

void ring_add_pause(struct pause_times times, struct ring_event pause)
{
    pause.start_ns = times.start_ns;
    pause.duration_ns = times.duration_ns;
    pause.cpu_ns = times.cpu_ns;
    pause.type = RING_PAUSE;
    pause.id = ring_next_pause_id();
    pause.domain = -1;
    ring_charge(pause.stack, &(struct ring_totals){.pauses = 1,
                                                   .pause_ns = pause.duration_ns,
                                                   .max_pause_ns = pause.duration_ns,
                                                   .cpu_ns = pause.cpu_ns});
    ring_tick(pause.start_ns + pause.duration_ns, false);
    ring_write(&pause);
}

uint64_t ring_next_pause_id(void)
{
    return ring_is_open() ? ADD(ring_state->pause_count, 1) + 1 : 0;
}

void ring_count_unseen(uint64_t collections)
{
    if (ring_is_open())
        ADD(ring_state->header->unseen_collections, collections);
}

void ring_mark_unseen_from(uint64_t number)
{
    if (ring_is_open())
        STORE(ring_state->header->awaited_collection, number);
}

void ring_tick(int64_t now_ns, bool is_last)
{
    if (!ring_is_open())
        return;
    struct ring_header *header = ring_state->header;
    STORE(header->latest_ns, now_ns);
    if (is_last)
        ring_set_flag(RING_HAS_ENDED);
    /* Reading the CPU clock is a system call, so a sample may be up to 1% of the run time old. */
    int64_t sample_age = now_ns - LOAD(ring_state->cpu_sampled_ns);
    if (is_last || sample_age > CPU_SAMPLE_INTERVAL_NS ||
        sample_age > (now_ns - header->start_ns) / 100) {
        STORE(ring_state->cpu_sampled_ns, now_ns);
        STORE(header->cpu_ns, clock_ns(CLOCK_PROCESS_CPUTIME_ID) - header->start_cpu_ns);
    }
}

bool ring_has_ended(void)
{
    return ring_is_open() && LOAD(ring_state->header->flags) & RING_HAS_ENDED;
}

int64_t ring_pause_ns(void)
{
    return ring_is_open() ? LOAD(ring_state->header->pause_ns) : 0;
}
