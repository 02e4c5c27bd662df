/* A lock-free hash table with open addressing. Only an object's owner adds or removes its entry,
 * but the collector may drop any. No collector scans the table, and a forked child's is empty. */
#include "inspector/recorder/samples.h"

#include "inspector/recorder/base/atomics.h"
#include "inspector/recorder/base/memory.h"
#include "inspector/recorder/ring/writer.h"

#include <string.h>
#include <sys/mman.h>

enum {
    MOST_SAMPLES = RING_MAX_SAMPLE_SLOTS / 2,
    FEWEST_SAMPLES = 1 << 16,
    COVERED_BITS = 35, /* within those bounds, there is room for samples of 32 GiB */
    GROUP = 64,        /* slots */
};

static struct table {
    int64_t count;
    size_t longest_probe;
    uint8_t may_be_used[2 * MOST_SAMPLES / GROUP]; /* so that a collection skips empty groups */
    struct ring_sample slots[];
} * table;

static int64_t capacity;
static size_t slot_count;

bool samples_prepare(int64_t interval)
{
    capacity = FEWEST_SAMPLES;
    while (capacity < MOST_SAMPLES && capacity < (INT64_C(1) << COVERED_BITS) / interval)
        capacity *= 2;
    uint64_t budget = limits_free_memory() / SHARE_OF_FREE_MEMORY;
    while (capacity > GROUP && 2 * (uint64_t)capacity * sizeof *table->slots > budget)
        capacity /= 2;
    slot_count = 2 * (size_t)capacity;
    size_t size = sizeof *table + slot_count * sizeof *table->slots;
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        return false;
    madvise(memory, size, MADV_WIPEONFORK);
    madvise(memory, size, MADV_NOHUGEPAGE);
    table = memory;
    return true;
}

void samples_begin(void)
{
    if (!table)
        return;
    ADD(table->count, 0); /* a core leaves out a mapping that was never written to */
    ring_add_sample_table(table->slots, slot_count);
}

void samples_clear(void)
{
    if (table)
        madvise(table, sizeof *table + slot_count * sizeof *table->slots, MADV_DONTNEED);
}

static struct sample load(const struct ring_sample *slot)
{
    return (struct sample){slot->stack, slot->flags, slot->bytes};
}

static void store(struct ring_sample *slot, struct sample sample)
{
    slot->stack = sample.stack;
    slot->flags = sample.flags;
    slot->bytes = sample.bytes;
}

static size_t slot_of(uintptr_t object, size_t probe)
{
    return (ring_mix(0, object) + probe) & (slot_count - 1);
}

static void charge(uint32_t stack, int64_t bytes)
{
    ring_charge_allocations(stack, &(struct ring_allocations){.live_bytes = bytes});
}

void samples_add(uintptr_t object, struct sample sample)
{
    if (!table || !sample.stack)
        return;
    if (ADD(table->count, 1) >= capacity) {
        ADD(table->count, -1);
        ring_count_untracked(sample.bytes);
        return;
    }
    size_t probe = 0;
    for (uintptr_t empty = 0;
         LOAD(table->slots[slot_of(object, probe)].object) ||
         !REPLACE(table->slots[slot_of(object, probe)].object, &empty, RING_SAMPLE_UNFINISHED);
         empty = 0)
        probe++;
    size_t longest = LOAD(table->longest_probe);
    while (longest < probe && !REPLACE(table->longest_probe, &longest, probe)) {
    }
    size_t index = slot_of(object, probe);
    store(&table->slots[index], sample);
    charge(sample.stack, sample.bytes);
    STORE(table->slots[index].object, object);
    STORE(table->may_be_used[index / GROUP], true);
}

static struct sample take(struct ring_sample *slot, uintptr_t object)
{
    struct sample sample = load(slot);
    if (!REPLACE(slot->object, &object, 0))
        return (struct sample){0};
    ADD(table->count, -1);
    charge(sample.stack, -sample.bytes);
    return sample;
}

struct sample samples_remove(uintptr_t object)
{
    size_t probes = table && object ? LOAD(table->longest_probe) + 1 : 0;
    for (size_t probe = 0; probe < probes; probe++) {
        struct ring_sample *slot = &table->slots[slot_of(object, probe)];
        if (LOAD(slot->object) == object)
            return take(slot, object);
    }
    return (struct sample){0};
}

/* Returns whether the sample is still alive. A sample that moves keeps its slot. */
static bool update_slot(struct ring_sample *slot, sample_follower *follow)
{
    uintptr_t object = LOAD(slot->object);
    if (object <= RING_SAMPLE_UNFINISHED)
        return false;
    struct sample sample = load(slot);
    uintptr_t now = follow(object, &sample);
    if (!now) {
        take(slot, object);
        return false;
    }
    /* Writing only what has changed keeps the pages clean, and leaves a slot to its owner. */
    if (sample.bytes != slot->bytes || sample.flags != slot->flags) {
        charge(sample.stack, sample.bytes - slot->bytes);
        store(slot, sample);
    }
    if (now != object)
        STORE(slot->object, now);
    return true;
}

static bool update_group(struct ring_sample *slots, sample_follower *follow)
{
    bool is_used = false;
    for (size_t i = 0; i < GROUP; i++)
        is_used |= update_slot(&slots[i], follow);
    return is_used;
}

void samples_update(sample_follower *follow)
{
    size_t groups = table ? slot_count / GROUP : 0;
    const uint8_t *end = groups ? table->may_be_used + groups : NULL;
    for (uint8_t *flag = groups ? table->may_be_used : NULL;
         flag && (flag = memchr(flag, true, (size_t)(end - flag))); flag++) {
        /* Cleared first, so that a sample that is added meanwhile sets it again. */
        __atomic_store_n(flag, false, __ATOMIC_SEQ_CST);
        if (update_group(table->slots + (flag - table->may_be_used) * GROUP, follow))
            STORE(*flag, true);
    }
}

void samples_visit_addresses(void (*visit)(uint64_t *object))
{
    for (size_t group = 0; table && group < slot_count / GROUP; group++) {
        struct ring_sample *slots = table->slots + group * GROUP;
        for (size_t i = 0; table->may_be_used[group] && i < GROUP; i++) {
            if (slots[i].object > RING_SAMPLE_UNFINISHED)
                visit(&slots[i].object);
        }
    }
}
