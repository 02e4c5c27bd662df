#include "tests/fuzz/edits.h"

#include "core_reader/base/word.h"
#include "core_reader/target/backend.h"
#include "tests/fuzz/harness.h"

#include <sys/mman.h>

enum { MOST_EDITS = 32, LARGEST_SMALL_READ = 1024 };

struct edit {
    uint32_t place;
    uint8_t pool, change;
    uint16_t small;
    uint64_t operand;
};

static struct target *target;
static const struct target_operations *original;

/* Of address. The runtime's own structures are few, and would be lost among the objects. */
enum pool { STRUCTURES, OBJECTS, POOLS };
static GArray *pools[POOLS];
static GHashTable *noted;

/* The core is mapped privately, so the file stays as it is. */
static unaligned_word *word_at(address at)
{
    return (unaligned_word *)original->view(target, at, WORD);
}

static void note(address from, size_t size)
{
    enum pool pool = size > LARGEST_SMALL_READ ? OBJECTS : STRUCTURES;
    for (address at = from / WORD * WORD; at < from + size; at += WORD) {
        const unaligned_word *word = word_at(at);
        if (word && (*word || pool == STRUCTURES) && g_hash_table_add(noted, GSIZE_TO_POINTER(at)))
            g_array_append_val(pools[pool], at);
    }
}

static struct error *read_and_note(struct target *same, address from, void *buffer, size_t size)
{
    note(from, size);
    return original->read(same, from, buffer, size);
}

static const void *view_and_note(struct target *same, address from, size_t size)
{
    note(from, size);
    return original->view(same, from, size);
}

static struct error *open_and_read(reading *read)
{
    CLEANUP(program) struct program *program = NULL;
    TRY(program_open(target, &program));
    return read(program);
}

void edits_prepare(reading *read)
{
    require(target_open_core(g_getenv("GCWHY_FUZZ_CORE"), NULL, &target));
    noted = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < POOLS; i++)
        pools[i] = g_array_new(false, false, sizeof(address));
    original = target->operations;
    struct target_operations noting = *original;
    noting.read = read_and_note;
    noting.view = view_and_note;
    target->operations = &noting;
    require(open_and_read(read));
    target->operations = original;
}

static address choose(unsigned pool, uint64_t place)
{
    const GArray *words = pools[pool % POOLS]->len ? pools[pool % POOLS] : pools[STRUCTURES];
    return g_array_index(words, address, place % words->len);
}

static uint64_t changed(const struct edit *edit, address at)
{
    uint64_t old = *word_at(at);
    address other = choose(edit->small, edit->operand);
    const uint64_t choices[] = {edit->operand,
                                old ^ UINT64_C(1) << edit->small % 64,
                                old + (uint64_t)(int8_t)edit->small,
                                old + (uint64_t)(int8_t)edit->small * WORD,
                                at - (address)(edit->small % 16) * WORD, /* a cycle, if it links */
                                other,
                                *word_at(other),
                                0};
    return choices[edit->change % G_N_ELEMENTS(choices)];
}

static void store(address at, uint64_t value)
{
    unaligned_word *word = word_at(at);
    size_t offset = (uintptr_t)word % SMALLEST_PAGE;
    if (mprotect((char *)word - offset, offset + WORD, PROT_READ | PROT_WRITE) != 0)
        g_error("cannot change the core");
    *word = value;
}

void edits_try(const uint8_t *bytes, size_t size, reading *read)
{
    address places[MOST_EDITS];
    uint64_t olds[MOST_EDITS];
    size_t count = MIN(size / sizeof(struct edit), MOST_EDITS);
    for (size_t i = 0; i < count; i++) {
        struct edit edit;
        memcpy(&edit, bytes + i * sizeof edit, sizeof edit);
        places[i] = choose(edit.pool, edit.place);
        olds[i] = *word_at(places[i]);
        store(places[i], changed(&edit, places[i]));
    }
    error_ignore(open_and_read(read));
    target_forget_views(target);
    while (count-- > 0)
        store(places[count], olds[count]);
}
