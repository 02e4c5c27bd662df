#include "inspector/exports/profile.h"

#include "core_reader/base/hash.h"
#include "core_reader/base/intern.h"
#include "inspector/output/format.h"

enum { NODE_BITS = 32 };

static guint hash_frame(const void *key)
{
    const struct profile_frame *frame = key;
    return (g_direct_hash(frame->function) * 31 + g_direct_hash(frame->file)) * 31 +
           (guint)frame->line;
}

static gboolean are_equal_frames(const void *one, const void *other)
{
    const struct profile_frame *a = one;
    const struct profile_frame *b = other;
    return a->function == b->function && a->file == b->file && a->line == b->line &&
           a->is_library == b->is_library;
}

static void *child_key(uint32_t parent, uint32_t frame)
{
    return GSIZE_TO_POINTER((uint64_t)parent << NODE_BITS | frame);
}

struct profile *profile_create(const struct profile_kind *kind)
{
    struct profile *profile = g_new0(struct profile, 1);
    profile->kind = kind;
    profile->frames = g_array_new(false, false, sizeof(struct profile_frame));
    profile->nodes = g_array_new(false, true, sizeof(struct profile_node));
    profile->frame_numbers = g_hash_table_new_full(hash_frame, are_equal_frames, g_free, NULL);
    profile->children = g_hash_table_new(hash_wide_key, NULL);
    g_array_set_size(profile->nodes, 1);
    return profile;
}

void profile_destroy(struct profile *profile)
{
    g_array_unref(profile->frames);
    g_array_unref(profile->nodes);
    g_hash_table_unref(profile->frame_numbers);
    g_hash_table_unref(profile->children);
    g_free(profile);
}

uint32_t profile_add_frame(struct profile *profile, struct profile_frame frame)
{
    frame.function = frame.function ? intern_bytes(frame.function) : NULL;
    frame.file = frame.file ? intern_bytes(frame.file) : NULL;
    void *number = NULL;
    if (g_hash_table_lookup_extended(profile->frame_numbers, &frame, NULL, &number))
        return GPOINTER_TO_UINT(number);
    g_hash_table_insert(profile->frame_numbers, g_memdup2(&frame, sizeof frame),
                        GUINT_TO_POINTER(profile->frames->len));
    return g_array_append_val(profile->frames, frame)->len - 1;
}

uint32_t profile_find_child(const struct profile *profile, uint32_t parent, uint32_t frame)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(profile->children, child_key(parent, frame)));
}

uint32_t profile_child(struct profile *profile, uint32_t parent, uint32_t frame)
{
    uint32_t child = profile_find_child(profile, parent, frame);
    if (child != PROFILE_ROOT)
        return child;
    struct profile_node node = {parent, frame, profile_node(profile, parent)->depth + 1};
    g_hash_table_insert(profile->children, child_key(parent, frame),
                        GUINT_TO_POINTER(profile->nodes->len));
    return g_array_append_val(profile->nodes, node)->len - 1;
}

void profile_charge(struct profile *profile, uint32_t node, uint64_t amount)
{
    profile_node(profile, node)->amount += amount;
    profile->total += amount;
}

uint64_t *profile_totals(const struct profile *profile)
{
    uint64_t *totals = g_new0(uint64_t, profile->nodes->len);
    for (uint32_t node = profile->nodes->len - 1; node != PROFILE_ROOT; node--) {
        totals[node] += profile_node(profile, node)->amount;
        totals[profile_node(profile, node)->parent] += totals[node];
    }
    return totals;
}

char *profile_frame_name(const struct profile *profile, uint32_t frame)
{
    const struct profile_frame *named = profile_frame(profile, frame);
    GString *name = g_string_new(NULL);
    append_frame(name, named->function, named->file, named->line);
    return g_string_free(name, false);
}
