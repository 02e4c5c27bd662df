/* A lock-free hash table with open addressing. Only an object's owner adds or removes its entry,
 * but the collector may drop any. libgc does not scan the table, and a forked child's is empty. */
#include "inspector/recorder/boehm/live.h"

#include "inspector/recorder/base/atomics.h"
#include "inspector/recorder/base/memory.h"
#include "inspector/recorder/boehm/api.h"
#include "inspector/recorder/ring/writer.h"

#include <sys/mman.h>

enum {
    MOST_SAMPLES = 1 << 22,
    FEWEST_SAMPLES = 1 << 16,
    COVERED_BITS = 35, /* within those bounds, there is room for samples of 32 GiB */
    GROUP = 64,        /* slots */
    BEING_WRITTEN = 1,
};

static struct table {
    int64_t count;
    size_t longest_probe;
    uint8_t may_be_used[2 * MOST_SAMPLES / GROUP]; /* so that a collection skips empty groups */
    struct slot {
        uintptr_t object;
        struct sample sample;
    } slots[];
} * table;

static int64_t capacity;
static size_t slot_count;

bool live_prepare(int64_t interval)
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
    madvise(memory, size, MADV_DONTDUMP);
    madvise(memory, size, MADV_NOHUGEPAGE);
    table = memory;
    return true;
}

static size_t slot_of(const void *object, size_t probe)
{
    return (ring_mix(0, (uintptr_t)object) + probe) & (slot_count - 1);
}

static void charge(uint32_t stack, int64_t bytes)
{
    ring_charge_allocations(stack, &(struct ring_allocations){.live_bytes = bytes});
}

void live_add(const void *object, struct sample sample)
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
         !REPLACE(table->slots[slot_of(object, probe)].object, &empty, BEING_WRITTEN);
         empty = 0)
        probe++;
    size_t longest = LOAD(table->longest_probe);
    while (longest < probe && !REPLACE(table->longest_probe, &longest, probe)) {
    }
    size_t index = slot_of(object, probe);
    table->slots[index].sample = sample;
    charge(sample.stack, sample.bytes);
    STORE(table->slots[index].object, (uintptr_t)object);
    STORE(table->may_be_used[index / GROUP], true);
}

static struct sample take(struct slot *slot, uintptr_t object)
{
    struct sample sample = slot->sample;
    if (!REPLACE(slot->object, &object, 0))
        return (struct sample){0};
    ADD(table->count, -1);
    charge(sample.stack, -sample.bytes);
    return sample;
}

struct sample live_remove(const void *object)
{
    size_t probes = table && object ? LOAD(table->longest_probe) + 1 : 0;
    for (size_t probe = 0; probe < probes; probe++) {
        struct slot *slot = &table->slots[slot_of(object, probe)];
        if (LOAD(slot->object) == (uintptr_t)object)
            return take(slot, (uintptr_t)object);
    }
    return (struct sample){0};
}

/* Returns whether any sample is left. libgc has already freed blocks with no marked object. */
static bool sweep_group(struct slot *slots)
{
    bool is_used = false;
    for (struct slot *slot = slots; slot < slots + GROUP; slot++) {
        uintptr_t object = LOAD(slot->object);
        if (object <= BEING_WRITTEN)
            continue;
        const void *base = libgc.GC_base((const void *)object);
        if (base && libgc.GC_is_marked(base))
            is_used = true;
        else
            take(slot, object);
    }
    return is_used;
}

void live_drop_unmarked(void)
{
    size_t groups = table ? slot_count / GROUP : 0;
    const uint8_t *end = groups ? table->may_be_used + groups : NULL;
    for (uint8_t *flag = groups ? table->may_be_used : NULL;
         flag && (flag = memchr(flag, true, (size_t)(end - flag))); flag++) {
        /* Cleared first, so that a sample that is added meanwhile sets it again. */
        __atomic_store_n(flag, false, __ATOMIC_SEQ_CST);
        if (sweep_group(table->slots + (flag - table->may_be_used) * GROUP))
            STORE(*flag, true);
    }
}
