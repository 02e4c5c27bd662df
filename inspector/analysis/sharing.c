/* Finds holders for objects that no single holder dominates, such as records in two indexes, by
 * grouping them by the holders that share them. Only the outermost shared objects are examined;
 * each stands for all objects that it dominates.
 *
 * A breadth-first search from all holders gives each object its two nearest. The holders start in
 * the order of their names, so the result depends on the graph's shape and not on addresses. */
#include "inspector/analysis/analysis.h"

#include "core_reader/base/progress.h"

enum { IS_OUTERMOST = OBJECT_MARK };

#define HAS_MORE (1U << 31)

/* The indices, plus one, of an object's first two holders. `second` may include HAS_MORE.
 * `users` is its first holder in the user's code, which may be one of those. */
struct sharers {
    uint32_t first, second, users;
};

/* A reference to an outermost object, from a holder or from within another such object. */
struct link {
    object_id to;
    uint32_t next; /* an index plus one */
};

struct sharing {
    struct heap *heap;
    struct sharers *sharers;
    bool *is_users;               /* by holder */
    uint32_t *first_links;        /* by object */
    uint32_t *first_holder_links; /* by holder */
    struct link *links;
    struct root *queue; /* objects, each with a new sharer that must be passed on */
    size_t link_count, queue_count;
};

static void sharing_clear(struct sharing *sharing)
{
    scratch_clear(&sharing->sharers);
    g_free(sharing->is_users);
    scratch_clear(&sharing->first_links);
    g_free(sharing->first_holder_links);
    scratch_clear(&sharing->links);
    scratch_clear(&sharing->queue);
}

static void add_sharer(struct sharers *sharers, uint32_t holder)
{
    if (!holder || holder == sharers->first || holder == (sharers->second & ~HAS_MORE))
        return;
    if (!sharers->first)
        sharers->first = holder;
    else
        sharers->second |= sharers->second ? HAS_MORE : holder;
}

static gboolean sharers_equal(const void *one, const void *other)
{
    return memcmp(one, other, sizeof(struct sharers)) == 0;
}

static guint sharers_hash(const void *key)
{
    const struct sharers *sharers = key;
    return (sharers->first * 8191 + sharers->second) * 8191 + sharers->users;
}

static struct error *add_link(struct sharing *sharing, uint32_t *first, object_id to)
{
    if (*first && sharing->links[*first - 1].to == to)
        return NULL;
    TRY(SCRATCH_FIT(sharing->links, sharing->link_count + 1));
    sharing->links[sharing->link_count++] = (struct link){to, *first};
    *first = (uint32_t)sharing->link_count;
    return NULL;
}

static struct error *take_ref(struct sharing *sharing, object_id from, object_id to)
{
    const struct heap *heap = sharing->heap;
    uint32_t holder = heap->holder_of[from];
    if (holder == (IS_SHARED | to) || (heap->flags[from] & ~heap->flags[to] & OBJECT_IS_UNCERTAIN))
        return NULL;
    return add_link(sharing,
                    holder & IS_SHARED ? &sharing->first_links[holder & ~IS_SHARED]
                                       : &sharing->first_holder_links[holder],
                    to);
}

static struct error *take_refs(struct sharing *sharing)
{
    const struct heap *heap = sharing->heap;
    for (size_t i = 0; i < heap->root_count; i++) {
        struct root root = heap->roots[i];
        if (heap->flags[root.object] & IS_OUTERMOST)
            TRY(add_link(sharing, &sharing->first_holder_links[root.holder], root.object));
    }
    for (object_id from = 0; from < heap->count; from++) {
        TRY(progress_step("Finding what is shared", from, heap->count));
        if (!(heap->flags[from] & OBJECT_IS_REACHED))
            continue;
        for (uint32_t ref = heap->first_ref[from]; ref < heap->first_ref[from + 1]; ref++) {
            if (heap->flags[heap->refs[ref]] & IS_OUTERMOST)
                TRY(take_ref(sharing, from, heap->refs[ref]));
        }
    }
    return NULL;
}

/* Offers a holder to the objects in a list of links, and queues those whose sharers change. */
static struct error *pass_on(struct sharing *sharing, uint32_t holder, uint32_t link)
{
    for (; link; link = sharing->links[link - 1].next) {
        object_id to = sharing->links[link - 1].to;
        struct sharers *sharers = &sharing->sharers[to];
        struct sharers before = *sharers;
        add_sharer(sharers, holder + 1);
        if (!sharers->users && sharing->is_users[holder])
            sharers->users = holder + 1;
        if (sharers_equal(sharers, &before) || !sharing->first_links[to])
            continue;
        TRY(SCRATCH_FIT(sharing->queue, sharing->queue_count + 1));
        sharing->queue[sharing->queue_count++] = (struct root){holder, to};
    }
    return NULL;
}

static int compare_holders(const void *one, const void *other, void *heap)
{
    const struct holder *a = heap_holder(heap, *(const uint32_t *)one);
    const struct holder *b = heap_holder(heap, *(const uint32_t *)other);
    return b->is_exact - a->is_exact ?: strcmp(a->lasting_name, b->lasting_name)
                                     ?: strcmp(a->name, b->name);
}

/* Searches from the stack frames, or from the other holders. An object is queued at most four
 * times, since its sharers cannot change more often. */
static struct error *propagate(struct sharing *sharing, bool from_frames)
{
    struct heap *heap = sharing->heap;
    g_autoptr(GArray) holders = g_array_new(false, false, sizeof(uint32_t));
    for (uint32_t i = 0; i < heap->holders->len; i++) {
        if (sharing->first_holder_links[i] && holder_is_frame(heap_holder(heap, i)) == from_frames)
            g_array_append_val(holders, i);
    }
    g_array_sort_with_data(holders, compare_holders, heap);
    sharing->queue_count = 0;
    for (size_t i = 0; i < holders->len; i++) {
        uint32_t holder = g_array_index(holders, uint32_t, i);
        TRY(pass_on(sharing, holder, sharing->first_holder_links[holder]));
    }
    for (size_t i = 0; i < sharing->queue_count; i++) {
        struct root next = sharing->queue[i];
        TRY(pass_on(sharing, next.holder, sharing->first_links[next.object]));
    }
    return NULL;
}

/* The name without a location, or the name from the source. */
static const char *short_name(const struct holder *holder)
{
    return holder_has_source_name(holder) ? holder->name : holder->lasting_name;
}

/* Joins the names of the holders. One in the user's code comes first. */
static char *join_names(const struct sharing *sharing, struct sharers sharers, const char *format)
{
    uint32_t second = sharers.second & ~HAS_MORE;
    uint32_t low = MIN(sharers.first, second) - 1;
    uint32_t high = MAX(sharers.first, second) - 1;
    const struct holder *a = heap_holder(sharing->heap, low);
    const struct holder *b = heap_holder(sharing->heap, high);
    /* A value is not shared in the user's eyes if only its own module has it too. */
    bool is_one_value = a->name == b->name && holder_has_source_name(a);
    if (is_one_value || holder_is_member_of(a, b->name) || holder_is_member_of(b, a->name))
        return g_strconcat(strlen(a->name) > strlen(b->name) ? a->name : b->name,
                           sharers.second & HAS_MORE ? " and others" : "", NULL);
    if (sharing->is_users[low] || !sharers.users)
        return g_strdup_printf(format, a->name, b->name);
    if (sharing->is_users[high])
        return g_strdup_printf(format, b->name, a->name);
    return g_strdup_printf("%s and others, such as %s and %s",
                           heap_holder(sharing->heap, sharers.users - 1)->name, short_name(a),
                           short_name(b));
}

static uint32_t name_sharers(const struct sharing *sharing, struct sharers sharers)
{
    struct heap *heap = sharing->heap;
    uint32_t second = sharers.second & ~HAS_MORE;
    if (!second) /* one variable of several closures, or the others may be garbage */
        return sharers.first - 1;
    const struct holder *a = heap_holder(heap, MIN(sharers.first, second) - 1);
    const struct holder *b = heap_holder(heap, MAX(sharers.first, second) - 1);
    const char *format = sharers.second & HAS_MORE ? "%s, %s and others" : "%s and %s";
    g_autofree char *name = join_names(sharing, sharers, format);
    g_autofree char *lasting_name = g_strdup_printf(format, a->lasting_name, b->lasting_name);
    struct holder shared = {HOLDER_SHARED, name, lasting_name,
                            .is_exact = a->is_exact && b->is_exact};
    /* Frames come and go, so lasting_name has only the holder that is not a frame. */
    if (holder_is_frame(a) != holder_is_frame(b))
        shared.lasting_name = (holder_is_frame(a) ? b : a)->lasting_name;
    return heap_add_holder(heap, shared);
}

static void assign_holders(struct sharing *sharing)
{
    struct heap *heap = sharing->heap;
    g_autoptr(GHashTable) known = g_hash_table_new(sharers_hash, sharers_equal);
    for (object_id object = 0; object < heap->count; object++) {
        if (!(heap->flags[object] & IS_OUTERMOST))
            continue;
        struct sharers *sharers = &sharing->sharers[object];
        if (!g_hash_table_contains(known, sharers))
            g_hash_table_insert(known, sharers, GUINT_TO_POINTER(name_sharers(sharing, *sharers)));
        heap->holder_of[object] = GPOINTER_TO_UINT(g_hash_table_lookup(known, sharers));
    }
    for (size_t i = 0; i < heap->stored_holding_count; i++) {
        struct root stored = heap->stored_holdings[i];
        if (heap->flags[stored.object] & IS_OUTERMOST)
            heap->holder_of[stored.object] = stored.holder;
    }
    for (object_id object = 0; object < heap->count; object++) {
        if (heap->flags[object] & OBJECT_IS_REACHED && heap->holder_of[object] & IS_SHARED)
            heap->holder_of[object] = heap->holder_of[heap->holder_of[object] & ~IS_SHARED];
    }
}

struct error *sharing_resolve(struct heap *heap)
{
    __attribute__((cleanup(sharing_clear))) struct sharing sharing = {heap};
    sharing.is_users = g_new0(bool, heap->holders->len + 1);
    for (uint32_t i = 0; i < heap->holders->len; i++) {
        const struct holder *holder = heap_holder(heap, i);
        sharing.is_users[i] = holder->is_exact && heap_origin_of(heap, holder->name) == ORIGIN_USER;
    }
    sharing.first_holder_links = g_new0(uint32_t, heap->holders->len + 1);
    TRY(SCRATCH_NEW_SPARSE(sharing.sharers, heap->count));
    TRY(SCRATCH_NEW_SPARSE(sharing.first_links, heap->count));
    for (object_id object = 0; object < heap->count; object++) {
        if (heap->flags[object] & OBJECT_IS_REACHED &&
            heap->holder_of[object] == (IS_SHARED | object))
            heap->flags[object] |= IS_OUTERMOST;
    }
    TRY(take_refs(&sharing));
    TRY(propagate(&sharing, false));
    TRY(propagate(&sharing, true));
    assign_holders(&sharing);
    heap_clear_flags(heap, IS_OUTERMOST);
    return NULL;
}
