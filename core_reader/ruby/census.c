/* The first pass of the heap walk: adds the object in each slot, with its type, to the graph. */
#include "core_reader/base/progress.h"
#include "core_reader/ruby/graph.h"
#include "core_reader/ruby/names.h"
#include "core_reader/ruby/pages.h"

enum { RECENT_TYPES = 256 };

struct census {
    struct graph *graph;
    GHashTable *by_key; /* key_of's result to a type's number plus one */
    struct recent {
        uint64_t key;
        uint32_t type;
    } recent[RECENT_TYPES];
};

/* Objects with the same key have the same type. The key is never 0. */
static inline uint64_t key_of(struct vm *vm, const struct object *object)
{
    enum { IMEMO_KEY_MASK = 0xf << USER_FLAG_SHIFT | T_MASK };
    enum ruby_type type = type_of(object);
    if (type >= T_IMEMO)
        return type == T_IMEMO ? object->flags & IMEMO_KEY_MASK : type;
    address class = field_of(vm, object, OBJECT_CLASS);
    return class ?: (type == T_DATA ? data_unwrap(vm, object).type : 0) ?: type;
}

static uint32_t find_type(struct census *census, const struct object *object, uint64_t key)
{
    void *number = g_hash_table_lookup(census->by_key, GSIZE_TO_POINTER(key));
    if (number)
        return GPOINTER_TO_UINT(number) - 1;
    const char *name = type_name_of(census->graph->vm, object);
    number = GUINT_TO_POINTER(heap_type_number(census->graph->heap, name) + 1);
    g_hash_table_insert(census->by_key, GSIZE_TO_POINTER(key), number);
    return GPOINTER_TO_UINT(number) - 1;
}

static inline uint32_t type_number_of(struct census *census, const struct object *object)
{
    uint64_t key = key_of(census->graph->vm, object);
    struct recent *recent = &census->recent[key / BASE_SLOT_SIZE % RECENT_TYPES];
    if (G_UNLIKELY(recent->key != key))
        *recent = (struct recent){key, find_type(census, object, key)};
    return recent->type;
}

static struct error *add_page(struct census *census, const struct page *page)
{
    struct vm *vm = census->graph->vm;
    uint64_t old_flags = vm->layout->value.old_flags;
    struct marks marks;
    page_read_marks(vm, page, &marks);
    graph_warn_on_failure(census->graph, "the heap is incomplete");
    const unaligned_word *words = page->words;
    for (address at = page->slots.start; at < page->slots.end;
         at += page->slot_size, words += page->slot_size / WORD) {
        struct object object = {at, *words, words, page->slot_size};
        if (type_of(&object) == T_NONE)
            continue;
        bool is_dead = !is_marked(&marks, at) || type_of(&object) >= T_ZOMBIE;
        uint8_t flags = (is_dead ? OBJECT_IS_DEAD : 0) |
                        ((object.flags & old_flags) == old_flags ? 0 : OBJECT_IS_YOUNG);
        TRY(heap_add_object(census->graph->heap, at, page->slot_size / HEAP_UNIT,
                            type_number_of(census, &object), flags));
    }
    /* A dead object's class may be freed. For a live object, the next pass reports a fault. */
    error_ignore(vm_take_failure(vm));
    return NULL;
}

static void view_pages(struct graph *graph)
{
    struct page *pages = (void *)graph->pages->data;
    guint kept = 0;
    for (size_t i = 0; i < graph->pages->len; i++) {
        struct range slots = pages[i].slots;
        const void *words = NULL;
        struct error *error =
            target_view(graph->vm->target, slots.start, slots.end - slots.start, &words);
        pages[i].words = words;
        graph_never_scan(graph, pages[i].header);
        if (!error)
            pages[kept++] = pages[i];
        vm_fail(graph->vm, error);
    }
    g_array_set_size(graph->pages, kept);
}

/* Compares with Ruby's own count, since a slot that was overwritten with zeros looks free. */
static struct error *check_against_runtime(const struct graph *graph)
{
    enum { SLACK = 16 }; /* for objects that threads are allocating or finalizing */
    const GArray *counters = graph->snapshot->counters;
    for (size_t i = 0; i < counters->len && !graph->heap->lacks_roots; i++) {
        const struct counter *counter = &g_array_index(counters, struct counter, i);
        if (g_str_equal(counter->name, "heap_live_slots") && !counter->caveat &&
            counter->value > (int64_t)graph->heap->count + SLACK)
            return error_new("it has %u objects where the runtime counts %" PRId64 ".",
                             graph->heap->count, counter->value);
    }
    return NULL;
}

struct error *census_add_objects(struct graph *graph)
{
    vm_fail(graph->vm, pages_list(graph->vm, graph->pages));
    view_pages(graph);
    graph_warn_on_failure(graph, "the heap is incomplete");

    g_autoptr(GHashTable) by_key = g_hash_table_new(NULL, NULL);
    struct census census = {graph, by_key};
    for (size_t i = 0; i < graph->pages->len; i++) {
        TRY(progress_report("Finding the objects", i, graph->pages->len));
        TRY(add_page(&census, &g_array_index(graph->pages, struct page, i)));
    }
    vm_fail(graph->vm, check_against_runtime(graph));
    graph_warn_on_failure(graph, "the heap is incomplete");
    return heap_end_objects(graph->heap);
}
