/* The analyses against their definitions, on seeded random graphs and on the worst shapes. */
#include "core_reader/model/heap_builder.h"
#include "inspector/analysis/analysis.h"
#include "tests/unit/unit.h"

#ifdef __SANITIZE_ADDRESS__
enum { GRAPHS = 500 }; /* the naive algorithms are slow there */
#else
enum { GRAPHS = 3000 };
#endif
enum { MAX_OBJECTS = 60, HOLDERS = 4, SPACING = 64 };
enum { GUESSER = HOLDERS - 1 };

static const char *const HOLDER_NAMES[] = {"A", "B", "C", "D"};

typedef uint64_t set; /* of objects */

static struct heap *heap_of(uint32_t count)
{
    struct heap *heap = heap_create(true);
    g_ptr_array_add(heap->type_names, "cell");
    for (uint32_t i = 0; i < count; i++)
        assert_null(heap_add_object(heap, (address)(i + 1) * SPACING, 1 + i % 5, 0, 0));
    assert_null(heap_end_objects(heap));
    for (size_t i = 0; i < HOLDERS; i++)
        heap_add_holder(heap, (struct holder){"global", HOLDER_NAMES[i], .is_exact = i != GUESSER});
    return heap;
}

static void analyse(struct heap *heap)
{
    heap_end_refs(heap);
    assert_null(analyse_heap(heap, SNAPSHOT_WHOLE_HEAP));
}

static struct heap *random_heap(GRand *random)
{
    int count = g_rand_int_range(random, 1, MAX_OBJECTS);
    double density = g_rand_double_range(random, 0.3, 0.8);
    struct heap *heap = heap_of((uint32_t)count);
    for (int object = 0; object < count; object++) {
        heap_begin_refs(heap, (object_id)object);
        /* Near neighbours make deep trees, and far ones cross them. */
        while (g_rand_double(random) < density) {
            int to = object + g_rand_int_range(random, 1, g_rand_boolean(random) ? 3 : count + 2);
            assert_null(heap_add_ref(heap, (object_id)(to % count), 0));
        }
    }
    for (int roots = g_rand_int_range(random, 0, 6); roots > 0; roots--)
        assert_null(heap_add_root(heap, g_rand_int_range(random, 0, HOLDERS),
                                  g_rand_int_range(random, 0, count)));
    analyse(heap);
    return heap;
}

static set only(object_id object)
{
    return (set)1 << object;
}

static set step_from(const struct heap *heap, set objects)
{
    set next = objects;
    for (object_id object = 0; object < heap->count; object++) {
        for (uint32_t ref = heap->first_ref[object]; ref < heap->first_ref[object + 1]; ref++)
            next |= objects & only(object) ? only(heap->refs[ref]) : 0;
    }
    return next;
}

static set roots_of(const struct heap *heap, unsigned holders)
{
    set objects = 0;
    for (size_t i = 0; i < heap->root_count; i++)
        objects |= holders >> heap->roots[i].holder & 1 ? only(heap->roots[i].object) : 0;
    return objects;
}

static set reach(const struct heap *heap, unsigned holders, set removed)
{
    set reached = roots_of(heap, holders) & ~removed;
    for (set before = 0; reached != before; reached = step_from(heap, reached) & ~removed)
        before = reached;
    return reached;
}

/* The objects of one certainty: their holders, and the more certain objects that they leave out. */
struct tier {
    unsigned holders;
    set left_out, objects;
};

static set retained_by(const struct heap *heap, struct tier tier, object_id object)
{
    return tier.objects & ~reach(heap, tier.holders, tier.left_out | only(object));
}

static void check_dominator(const struct heap *heap, struct tier tier, object_id object)
{
    set retained = retained_by(heap, tier, object);
    uint64_t size = 0;
    object_id nearest = NO_OBJECT;
    for (object_id other = 0; other < heap->count; other++) {
        size += retained & only(other) ? heap_size_of(heap, other) : 0;
        if (other != object && retained_by(heap, tier, other) & only(object) &&
            (nearest == NO_OBJECT || retained_by(heap, tier, nearest) & only(other)))
            nearest = other;
    }
    assert_int_equal(heap->dominators[object], nearest);
    assert_int_equal(heap_retained_size(heap, object), size);
    assert_int_equal(heap_retained_count(heap, object), __builtin_popcountll(retained));
}

static void check_holder(const struct heap *heap, struct tier tier, object_id object)
{
    const char *name = heap_holder(heap, heap->holder_of[object])->name;
    int reaching = 0;
    int named = 0;
    for (unsigned holder = 0; holder < HOLDERS; holder++) {
        bool reaches = reach(heap, tier.holders & 1U << holder, tier.left_out) & only(object);
        assert_true(reaches || !strstr(name, HOLDER_NAMES[holder]));
        reaching += reaches;
        named += strstr(name, HOLDER_NAMES[holder]) != NULL;
    }
    assert_int_equal(named, MIN(reaching, 2));
    assert_int_equal(strstr(name, "others") != NULL, reaching > 2);
}

static void check_path(const struct heap *heap, struct tier tier, object_id object)
{
    uint64_t length = 1;
    for (set near = roots_of(heap, tier.holders); !(near & only(object)); length++)
        near = step_from(heap, near) & ~tier.left_out;
    g_autoptr(GArray) steps = g_array_new(false, false, sizeof(struct step));
    size_t root = 0;
    assert_null(steps_to(heap, object, steps, &root));
    assert_int_equal(g_array_index(steps, struct step, 0).objects[0], heap->roots[root].object);
    for (size_t i = 0; i < steps->len; i++)
        length -= g_array_index(steps, struct step, i).count;
    assert_int_equal(length, 0);
}

TEST(random_graphs_agree_with_the_definitions)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int graph = 0; graph < GRAPHS; graph++) {
        CLEANUP(heap) struct heap *heap = random_heap(random);
        struct tier certain = {(1U << GUESSER) - 1};
        certain.objects = reach(heap, certain.holders, 0);
        struct tier guessed = {1U << GUESSER, certain.objects,
                               reach(heap, 1U << GUESSER, certain.objects)};
        for (object_id object = 0; object < heap->count; object++) {
            struct tier tier = certain.objects & only(object) ? certain : guessed;
            assert_int_equal(!(heap->flags[object] & OBJECT_IS_REACHED),
                             !(tier.objects & only(object)));
            assert_int_equal(!(heap->flags[object] & OBJECT_IS_UNCERTAIN),
                             !(guessed.objects & only(object)));
            if (!(tier.objects & only(object)))
                continue;
            check_dominator(heap, tier, object);
            check_holder(heap, tier, object);
            check_path(heap, tier, object);
        }
    }
}

enum { UNREACHED = MAX_OBJECTS + 1 };

struct edge {
    object_id from, to;
    bool is_guess;
};

static struct heap *heap_with_guesses(GRand *random, GArray *edges)
{
    int count = g_rand_int_range(random, 2, MAX_OBJECTS);
    struct heap *heap = heap_of((uint32_t)count);
    for (object_id object = 0; object < heap->count; object++) {
        heap_begin_refs(heap, object);
        while (g_rand_double(random) < 0.6) {
            struct edge edge = {object, g_rand_int_range(random, 0, count), g_rand_boolean(random)};
            assert_null((edge.is_guess ? heap_add_guess : heap_add_ref)(heap, edge.to, 0));
            g_array_append_val(edges, edge);
        }
    }
    assert_null(heap_add_root(heap, 0, 0));
    analyse(heap);
    return heap;
}

/* The fewest guesses on a path from object 0 to each object. */
static void count_guesses(const GArray *edges, unsigned guesses[MAX_OBJECTS])
{
    for (size_t i = 0; i < MAX_OBJECTS; i++)
        guesses[i] = i ? UNREACHED : 0;
    for (size_t round = 0; round < MAX_OBJECTS; round++) {
        for (size_t i = 0; i < edges->len; i++) {
            struct edge edge = g_array_index(edges, struct edge, i);
            guesses[edge.to] = MIN(guesses[edge.to], guesses[edge.from] + edge.is_guess);
        }
    }
}

TEST(a_guess_counts_only_where_fewer_guesses_do_not_lead)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    for (int graph = 0; graph < GRAPHS; graph++) {
        g_autoptr(GArray) edges = g_array_new(false, false, sizeof(struct edge));
        CLEANUP(heap) struct heap *heap = heap_with_guesses(random, edges);
        unsigned guesses[MAX_OBJECTS];
        count_guesses(edges, guesses);
        for (object_id object = 0; object < heap->count; object++) {
            bool is_reached = guesses[object] < UNREACHED;
            assert_int_equal(!(heap->flags[object] & OBJECT_IS_REACHED), !is_reached);
            assert_int_equal(!(heap->flags[object] & OBJECT_IS_UNCERTAIN),
                             !(is_reached && guesses[object] > 0));
        }
        for (size_t ref = 0; ref < edges->len; ref++) {
            struct edge edge = g_array_index(edges, struct edge, ref);
            if (edge.is_guess && guesses[edge.from] < UNREACHED)
                assert_int_equal(heap->labels[ref] != LABEL_OF_NO_REF,
                                 guesses[edge.to] > guesses[edge.from]);
        }
    }
}

/* Plain semi-NCA would take 10^12 steps on this. */
TEST(a_long_list_that_leads_to_shared_objects)
{
    enum { LENGTH = 1000000, OTHER_INDEX = 2 * LENGTH };
    CLEANUP(heap) struct heap *heap = heap_of(OTHER_INDEX + 1);
    for (object_id object = 0; object <= OTHER_INDEX; object++) {
        heap_begin_refs(heap, object);
        if (object < LENGTH - 1)
            assert_null(heap_add_ref(heap, object + 1, 0));
        for (object_id to = LENGTH;
             (object == LENGTH - 1 || object == OTHER_INDEX) && to < OTHER_INDEX; to++)
            assert_null(heap_add_ref(heap, to, 0));
    }
    assert_null(heap_add_root(heap, 0, 0));
    assert_null(heap_add_root(heap, 1, OTHER_INDEX));
    analyse(heap);
    assert_int_equal(heap_retained_count(heap, 0), LENGTH);
    assert_int_equal(heap_holder(heap, heap->holder_of[LENGTH])->retained_count, LENGTH);
}

TEST(equally_near_sharers_are_chosen_by_name_and_not_by_address)
{
    enum { SHARERS = 3, SHARED = SHARERS };
    for (uint32_t shift = 0; shift < SHARERS; shift++) {
        CLEANUP(heap) struct heap *heap = heap_of(SHARERS + 1);
        for (object_id object = 0; object < SHARERS; object++) {
            heap_begin_refs(heap, object);
            assert_null(heap_add_ref(heap, SHARED, 0));
            assert_null(heap_add_root(heap, (object + shift) % SHARERS, object));
        }
        heap_begin_refs(heap, SHARED);
        analyse(heap);
        assert_string_equal(heap_holder(heap, heap->holder_of[SHARED])->name, "A, B and others");
    }
}

/* Each ephemeron's data is the key of the one before it, so rounds over all would be quadratic. */
TEST(a_long_chain_of_conditional_references)
{
    enum { LENGTH = 200000 };
    CLEANUP(heap) struct heap *heap = heap_of(LENGTH + 2);
    g_autoptr(GArray) keys = g_array_new(false, true, sizeof(object_id));
    g_array_set_size(keys, 1);
    for (object_id object = 1; object <= LENGTH; object++) {
        g_array_index(keys, object_id, 0) = object + 1;
        assert_null(heap_add_conditional_ref(heap, 0, object, 0, keys));
    }
    for (object_id object = 1; object < heap->count; object++)
        heap_begin_refs(heap, object);
    assert_null(heap_add_root(heap, 0, 0));
    assert_null(heap_add_root(heap, 1, LENGTH));
    analyse(heap);
    assert_int_equal(heap->reached_count, LENGTH + 1);
}

TEST(an_object_past_the_limit_is_refused_before_any_memory_is_taken)
{
    CLEANUP(heap) struct heap *heap = heap_create(false);
    heap->count = heap->object_capacity = HEAP_MAX_OBJECTS;
    CLEANUP(error) struct error *error = heap_add_object(heap, SPACING, 1, 0, 0);
    assert_non_null(strstr(error->cause, "2^31 objects"));
    assert_null(heap->low_addresses);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_graphs_agree_with_the_definitions),
        cmocka_unit_test(a_guess_counts_only_where_fewer_guesses_do_not_lead),
        cmocka_unit_test(a_long_list_that_leads_to_shared_objects),
        cmocka_unit_test(equally_near_sharers_are_chosen_by_name_and_not_by_address),
        cmocka_unit_test(a_long_chain_of_conditional_references),
        cmocka_unit_test(an_object_past_the_limit_is_refused_before_any_memory_is_taken),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
