#include "inspector/recorder/ocaml/sampled_blocks.h"

#include "inspector/recorder/tracking/ocaml/runtime.h"

#include <errno.h>
#include <sys/mman.h>

enum { FIRST_LIST_SIZE = 64 << 10, LARGEST_LIST_SIZE = 128 << 20 };
enum { COLOUR_MASK = 3 << 8, FIELDS_SHIFT = 10 }; /* in a header */

/* Only the thread that holds a domain uses that domain's list. A forked child's lists are empty. */
static struct young_list {
    size_t size; /* of the mapping */
    struct young_samples {
        size_t count;
        struct young_sample {
            uintptr_t block;
            struct sample sample;
        } all[];
    } * samples;
} lists[MAX_DOMAINS];

static uint64_t dead_colour;

static struct young_list *list_of(const char *state)
{
    if (!ocaml.version->has_domains)
        return lists;
    return &lists[host_read_word(state, ocaml.version->state.id) % MAX_DOMAINS];
}

static bool is_young(const char *state, uintptr_t block)
{
    return block > host_read_word(state, ocaml.version->state.young_start) &&
           block < host_read_word(state, ocaml.version->state.young_end);
}

static uint64_t header_of(uintptr_t block)
{
    return host_read_word((const char *)block - WORD, 0);
}

uint64_t block_words(uintptr_t block)
{
    return (header_of(block) >> FIELDS_SHIFT) + 1;
}

static bool grow(struct young_list *list)
{
    size_t size = list->size ? 2 * list->size : FIRST_LIST_SIZE;
    if (size > LARGEST_LIST_SIZE)
        return false;
    void *memory =
        list->size ? mremap(list->samples, list->size, size, MREMAP_MAYMOVE)
                   : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return false;
    madvise(memory, size, MADV_WIPEONFORK);
    *list = (struct young_list){size, memory};
    return true;
}

static bool make_room(struct young_list *list)
{
    if (list->samples &&
        (char *)&list->samples->all[list->samples->count + 1] <= (char *)list->samples + list->size)
        return true;
    int saved_errno = errno;
    bool has_grown = grow(list);
    errno = saved_errno;
    return has_grown;
}

static void add_young(struct young_list *list, uintptr_t block, struct sample sample)
{
    size_t count = list->samples ? list->samples->count : 0;
    if (count && list->samples->all[count - 1].block == block)
        list->samples->all[count - 1].sample.bytes += sample.bytes;
    else if (make_room(list))
        list->samples->all[list->samples->count++] = (struct young_sample){block, sample};
    else
        ring_count_untracked(sample.bytes);
}

void sampled_blocks_add(const char *state, uintptr_t block, struct sample sample, bool is_external)
{
    if (is_young(state, block)) {
        add_young(list_of(state), block, sample);
        return;
    }
    /* OCaml 4 makes a small custom block young, but may promote it before it reports its memory. */
    if (is_external && !ocaml.version->has_domains && block_words(block) <= MAX_YOUNG_WORDS + 1)
        ring_charge_promotion(sample.stack, sample.bytes);
    if (is_external)
        sample.bytes += samples_remove(block).bytes;
    samples_add(block, sample);
}

void sampled_blocks_follow_young(const char *state)
{
    struct young_samples *samples = list_of(state)->samples;
    if (!samples)
        return;
    for (size_t i = 0; i < samples->count; i++) {
        const struct young_sample *young = &samples->all[i];
        /* A promoted block has the header 0, and its new address in its first field. */
        if (is_young(state, young->block) && header_of(young->block) == 0) {
            ring_charge_promotion(young->sample.stack, young->sample.bytes);
            samples_add(host_read_word((const void *)young->block, 0), young->sample);
        }
    }
    samples->count = 0;
}

static uintptr_t keep_if_marked(uintptr_t block, struct sample *sample)
{
    (void)sample;
    return (header_of(block) & COLOUR_MASK) == dead_colour ? 0 : block;
}

void sampled_blocks_drop_dead(uint64_t colour)
{
    dead_colour = colour;
    samples_update(keep_if_marked);
}
