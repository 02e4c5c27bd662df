/* Finds holders for objects that no single holder dominates, such as records in two indexes, by
 * grouping them by the holders that share them. Only the outermost shared objects are examined;
 * each stands for all objects that it dominates. */
#include "inspector/analysis/analysis.h"

#include "core_reader/base/progress.h"

enum { IS_OUTERMOST = OBJECT_MARK };

#define HAS_MORE (1U << 31)

/* The indices, plus one, of an object's first two holders. `second` may include HAS_MORE.
 * `users` is its first holder in the user's code, which may be one of those. */
struct sharers {
    uint32_t first, second, users;
};

/* A reference from within one outermost object to another. */
struct link {
    object_id to;
    uint32_t next; /* an index plus one */
};

struct sharing {
    struct heap *heap;
    struct sharers *sharers;
    bool *is_users; /* by holder */
    uint32_t *first_links;
    struct link *links;
    object_id *changed;     /* a queue of objects whose new sharers must be passed on */
    struct root *of_frames; /* roots in stack frames, which are propagated last */
    size_t link_count, changed_count, frame_count;
};

static void sharing_clear(struct sharing *sharing)
{
    scratch_clear(&sharing->sharers);
    g_free(sharing->is_users);
    scratch_clear(&sharing->first_links);
    scratch_clear(&sharing->links);
    scratch_clear(&sharing->changed);
    scratch_clear(&sharing->of_frames);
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

static void add_root(struct sharing *sharing, struct root root)
{
    struct sharers *sharers = &sharing->sharers[root.object];
    add_sharer(sharers, root.holder + 1);
    if (!sharers->users && sharing->is_users[root.holder])
        sharers->users = root.holder + 1;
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

static struct error *note_change(struct sharing *sharing, object_id object)
{
    if (!sharing->first_links[object])
        return NULL;
    TRY(SCRATCH_FIT(sharing->changed, sharing->changed_count + 1));
    sharing->changed[sharing->changed_count++] = object;
    return NULL;
}

static struct error *take_holder(struct sharing *sharing, struct root root)
{
    if (!holder_is_frame(heap_holder(sharing->heap, root.holder))) {
        add_root(sharing, root);
        return NULL;
    }
    TRY(SCRATCH_FIT(sharing->of_frames, sharing->frame_count + 1));
    sharing->of_frames[sharing->frame_count++] = root;
    return NULL;
}

static struct error *take_ref(struct sharing *sharing, object_id from, object_id to)
{
    const struct heap *heap = sharing->heap;
    uint32_t holder = heap->holder_of[from];
    if (holder == (IS_SHARED | to) || (heap->flags[from] & ~heap->flags[to] & OBJECT_IS_UNCERTAIN))
        return NULL;
    if (!(holder & IS_SHARED))
        return take_holder(sharing, (struct root){holder, to});
    uint32_t *first = &sharing->first_links[holder & ~IS_SHARED];
    TRY(SCRATCH_FIT(sharing->links, sharing->link_count + 1));
    sharing->links[sharing->link_count++] = (struct link){to, *first};
    *first = (uint32_t)sharing->link_count;
    return NULL;
}

static struct error *take_refs(struct sharing *sharing)
{
    const struct heap *heap = sharing->heap;
    for (size_t i = 0; i < heap->root_count; i++) {
        if (heap->flags[heap->roots[i].object] & IS_OUTERMOST)
            TRY(take_holder(sharing, heap->roots[i]));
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

static struct error *propagate_from(struct sharing *sharing, object_id from)
{
    struct sharers added = sharing->sharers[from];
    for (uint32_t link = sharing->first_links[from]; link; link = sharing->links[link - 1].next) {
        object_id to = sharing->links[link - 1].to;
        struct sharers *sharers = &sharing->sharers[to];
        struct sharers before = *sharers;
        add_sharer(sharers, added.first);
        add_sharer(sharers, added.second & ~HAS_MORE);
        sharers->second |= added.second & HAS_MORE;
        sharers->users = sharers->users ?: added.users;
        if (!sharers_equal(sharers, &before))
            TRY(note_change(sharing, to));
    }
    return NULL;
}

/* Propagates sharers along the links until nothing changes, at most four times for each object. */
static struct error *propagate(struct sharing *sharing)
{
    const struct heap *heap = sharing->heap;
    sharing->changed_count = 0;
    for (object_id object = 0; object < heap->count; object++) {
        if (heap->flags[object] & IS_OUTERMOST && sharing->sharers[object].first)
            TRY(note_change(sharing, object));
    }
    for (size_t i = 0; i < sharing->changed_count; i++)
        TRY(propagate_from(sharing, sharing->changed[i]));
    return NULL;
}

/* Joins the names of the holders. One in the user's code comes first. */
static char *join_names(const struct sharing *sharing, struct sharers sharers, const char *format)
{
    uint32_t second = sharers.second & ~HAS_MORE;
    uint32_t low = MIN(sharers.first, second) - 1;
    uint32_t high = MAX(sharers.first, second) - 1;
    const struct holder *a = heap_holder(sharing->heap, low);
    const struct holder *b = heap_holder(sharing->heap, high);
    if (sharing->is_users[low] || !sharers.users)
        return g_strdup_printf(format, a->name, b->name);
    if (sharing->is_users[high])
        return g_strdup_printf(format, b->name, a->name);
    return g_strdup_printf("%s and others, such as %s and %s",
                           heap_holder(sharing->heap, sharers.users - 1)->name, a->lasting_name,
                           b->lasting_name);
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
    TRY(SCRATCH_NEW_SPARSE(sharing.sharers, heap->count));
    TRY(SCRATCH_NEW_SPARSE(sharing.first_links, heap->count));
    for (object_id object = 0; object < heap->count; object++) {
        if (heap->flags[object] & OBJECT_IS_REACHED &&
            heap->holder_of[object] == (IS_SHARED | object))
            heap->flags[object] |= IS_OUTERMOST;
    }
    TRY(take_refs(&sharing));
    TRY(propagate(&sharing));
    for (size_t i = 0; i < sharing.frame_count; i++)
        add_root(&sharing, sharing.of_frames[i]);
    if (sharing.frame_count)
        TRY(propagate(&sharing));
    assign_holders(&sharing);
    heap_clear_flags(heap, IS_OUTERMOST);
    return NULL;
}
