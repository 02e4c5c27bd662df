#include "inspector/recorder/ring_writer.h"

#include "inspector/recorder/clock.h"
#include "inspector/recorder/memory_file.h"
#include "inspector/recorder/ring_state.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    EVENTS_OFFSET = 4096,
    DEFAULT_EVENTS = 1 << 16,
    MIN_EVENTS = 64,
    CPU_SAMPLE_INTERVAL_NS = 10000000,
};

struct ring_state *ring_state;

bool ring_is_open(void)
{
    return ring_state && LOAD(ring_state->header);
}

static bool create_state(void)
{
    void *memory =
        mmap(NULL, sizeof *ring_state, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return false;
    if (madvise(memory, sizeof *ring_state, MADV_WIPEONFORK) != 0) {
        munmap(memory, sizeof *ring_state);
        return false;
    }
    ring_state = memory;
    return true;
}

/* A power of two, so that a slot is found without a division. */
static uint64_t event_capacity(void)
{
    const char *setting = getenv("GCWHY_RING_EVENTS");
    uint64_t wanted = setting ? strtoull(setting, NULL, 10) : 0;
    uint64_t capacity = wanted ? MIN_EVENTS : DEFAULT_EVENTS;
    while (capacity < wanted && capacity < RING_MAX_EVENTS)
        capacity *= 2;
    return capacity;
}

/* Shared, so that it outlives a SIGKILL; and a memfd, since cores leave out shared files. */
static void *map_ring(size_t size, int *descriptor)
{
    void *ring = memory_file_map(RING_NAME, size, MAP_SHARED, descriptor);
    if (ring)
        madvise(ring, size, MADV_DONTFORK);
    return ring;
}

static void read_command(char *command, size_t size)
{
    int file = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return;
    ssize_t length = read(file, command, size - 1);
    close(file);
    for (ssize_t i = 0; i < length - 1; i++) {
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
    header->arena_size = ARENA_SIZE;
    header->arena_used = sizeof(struct ring_record); /* offset 0 means none */
    read_command(header->command, sizeof header->command);
}

uint32_t allocate_record(size_t size, uint64_t limit)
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

int ring_open(const struct ring_identity *identity, int64_t start_ns, int64_t start_cpu_ns)
{
    if ((!ring_state && !create_state()) ||
        __atomic_exchange_n(&ring_state->was_tried, true, __ATOMIC_ACQ_REL))
        return -1;
    uint64_t capacity = event_capacity();
    uint64_t arena_offset = EVENTS_OFFSET + capacity * sizeof(struct ring_event);
    int descriptor;
    struct ring_header *header = map_ring(arena_offset + ARENA_SIZE, &descriptor);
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

void ring_close(void)
{
    if (ring_is_open())
        munmap(ring_state->header, ring_state->header->arena_offset + ARENA_SIZE);
    if (ring_state)
        munmap(ring_state, sizeof *ring_state);
    ring_state = NULL;
}

void ring_set_flag(enum ring_flag flag)
{
    if (ring_is_open())
        __atomic_fetch_or(&ring_state->header->flags, flag, __ATOMIC_RELEASE);
}

/* For what must be said even when the arena has run short. */
static ring_text add_message(const char *message)
{
    size_t length = strnlen(message, RING_MAX_TEXT - 1);
    uint32_t offset = allocate_record(length + 1, ARENA_SIZE);
    if (offset)
        memcpy(record_at(offset), message, length);
    return offset;
}

void ring_warn(const char *message)
{
    uint32_t offset = ring_is_open() ? allocate_record(sizeof(struct ring_warning), ARENA_SIZE) : 0;
    if (!offset)
        return;
    ((struct ring_warning *)record_at(offset))->message = add_message(message);
    publish_record(offset, RING_WARNING);
}

void ring_start_sampling(int64_t interval, const char *coverage)
{
    if (!ring_is_open())
        return;
    STORE(ring_state->header->sampling.coverage, add_message(coverage));
    STORE(ring_state->header->sampling.interval, interval);
}

void ring_stop_sampling(const char *reason)
{
    if (!ring_is_open())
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

void ring_add_pause(struct ring_event pause)
{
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

void ring_await_collection(uint64_t number)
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
    /* The CPU clock is a system call. A sample may be 1% of the process's age old, at most. */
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
