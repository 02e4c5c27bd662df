#include "core_reader/ocaml/containers.h"

enum { MAX_TREE_HEIGHT = 128, BUCKETS_PER_READ = 512 };

struct walk {
    struct target *target;
    struct contents *contents;
    uint64_t found; /* elements so far */
};

static bool is_done(const struct walk *walk)
{
    return walk->found >= MIN(walk->contents->limit, walk->contents->count);
}

static bool add_field(struct walk *walk, const struct checked_value *node, const char *name)
{
    struct typed_word field;
    if (!value_field(walk->target, node, name, &field))
        return false;
    g_array_append_val(walk->contents->values, field);
    return true;
}

static bool add_element(struct walk *walk, const struct checked_value *node, const char *key,
                        const char *data)
{
    walk->found++;
    return add_field(walk, node, key) && (!walk->contents->has_keys || add_field(walk, node, data));
}

static bool read_count(struct target *target, const struct checked_value *record, const char *name,
                       uint64_t *count)
{
    struct typed_word field;
    if (!value_field(target, record, name, &field))
        return false;
    *count = field.word >> 1;
    return field.word & 1 && (int64_t)field.word > 0;
}

/* Follows the field `next` from cell to cell. */
static bool add_chain(struct walk *walk, struct typed_word link, const char *key, const char *data)
{
    struct checked_value cell;
    while (!(link.word & 1) && !is_done(walk)) {
        if (!value_check(walk->target, link, &cell) || !add_element(walk, &cell, key, data) ||
            !value_field(walk->target, &cell, "next", &link))
            return false;
    }
    return true;
}

static bool read_queue(struct walk *walk, struct typed_word value)
{
    struct checked_value queue;
    struct typed_word first;
    return value_check(walk->target, value, &queue) &&
           read_count(walk->target, &queue, "length", &walk->contents->count) &&
           value_field(walk->target, &queue, "first", &first) &&
           add_chain(walk, first, "content", NULL) && is_done(walk);
}

static bool read_table(struct walk *walk, struct typed_word value)
{
    struct checked_value table;
    struct checked_value buckets;
    struct typed_word data;
    if (!value_check(walk->target, value, &table) ||
        !read_count(walk->target, &table, "size", &walk->contents->count) ||
        !value_field(walk->target, &table, "data", &data) || data.type->kind != TYPE_ARRAY ||
        !value_check(walk->target, data, &buckets))
        return false;
    uint64_t words[BUCKETS_PER_READ];
    for (uint64_t i = 0; i < buckets.block.count && !is_done(walk); i++) {
        size_t size = MIN(buckets.block.count - i, BUCKETS_PER_READ) * WORD;
        if (i % BUCKETS_PER_READ == 0 &&
            !succeeded(target_read(walk->target, data.word + i * WORD, words, size)))
            return false;
        struct typed_word bucket = {words[i % BUCKETS_PER_READ], data.type->arguments[0]};
        if (!add_chain(walk, bucket, "key", "data"))
            return false;
    }
    return is_done(walk);
}

static bool read_tree(struct walk *walk, struct typed_word link)
{
    struct typed_word ancestors[MAX_TREE_HEIGHT]; /* whose own elements are still to come */
    struct checked_value node;
    size_t height = 0;
    for (;;) {
        if (!value_check(walk->target, link, &node))
            return false;
        if (!(link.word & 1)) {
            if (height == MAX_TREE_HEIGHT)
                return false;
            ancestors[height++] = link;
            if (!value_field(walk->target, &node, "l", &link))
                return false;
        } else if (height == 0 || walk->found == walk->contents->limit) {
            walk->contents->count = walk->found + height;
            walk->contents->is_count_short = height > 0;
            return true;
        } else if (!value_check(walk->target, ancestors[--height], &node) ||
                   !add_element(walk, &node, "v", "d") ||
                   !value_field(walk->target, &node, "r", &link)) {
            return false;
        }
    }
}

static const struct {
    const char *path, *module;
    bool has_keys;
    bool (*read)(struct walk *walk, struct typed_word value);
} CONTAINERS[] = {
    {"Stdlib.Hashtbl.t", "Hashtbl", true, read_table},
    {"Stdlib.Map.Make.t", "Map", true, read_tree},
    {"Stdlib.Set.Make.t", "Set", false, read_tree},
    {"Stdlib.Queue.t", "Queue", false, read_queue},
};

bool container_read(struct target *target, struct typed_word value, struct contents *contents)
{
    for (size_t i = 0; i < G_N_ELEMENTS(CONTAINERS); i++) {
        if (g_str_equal(value.type->path, CONTAINERS[i].path)) {
            contents->module = CONTAINERS[i].module;
            contents->has_keys = CONTAINERS[i].has_keys;
            return CONTAINERS[i].read(&(struct walk){target, contents}, value);
        }
    }
    return false;
}

bool buffer_read(struct target *target, struct typed_word value, address *bytes, uint64_t *length)
{
    struct checked_value record;
    struct typed_word field;
    if (!g_str_equal(value.type->path, "Stdlib.Buffer.t") || !value_check(target, value, &record) ||
        !read_count(target, &record, "position", length))
        return false;
    /* OCaml 5 keeps the bytes in a record of their own. */
    if (value_field(target, &record, "inner", &field) && !value_check(target, field, &record))
        return false;
    if (!value_field(target, &record, "buffer", &field) || !value_check(target, field, &record))
        return false;
    *bytes = field.word;
    return record.block.tag == STRING_TAG && *length < record.block.count * WORD;
}

bool ocaml_is_inside_container(const char *container, const char *type, const char *label)
{
    if (g_str_has_suffix(container, " Hashtbl.t"))
        return g_str_has_suffix(type, " Hashtbl.bucketlist array") ||
               g_str_has_suffix(type, " Hashtbl.bucketlist");
    if (g_str_has_suffix(container, " Queue.t"))
        return g_str_has_suffix(type, " Queue.cell");
    if (g_str_equal(container, "Buffer.t"))
        return true;
    /* A Map or Set is named after its functor's application, so only its fields give it away. */
    bool is_subtree = g_strcmp0(label, ".l") == 0 || g_strcmp0(label, ".r") == 0;
    return g_str_equal(container, type) && (is_subtree || g_str_has_suffix(type, " list"));
}
