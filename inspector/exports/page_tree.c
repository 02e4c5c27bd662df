#include "inspector/exports/page_tree.h"

#include "inspector/output/html.h"

enum { NODE_BYTES = 16, ROOT_FRAME = 0, REST_FRAME = 1 };

/* Sorts by descending weight. A parent comes before a child of the same weight. */
static int compare_weights(const void *one, const void *other, void *context)
{
    const double *weights = context;
    uint32_t a = *(const uint32_t *)one;
    uint32_t b = *(const uint32_t *)other;
    if (weights[a] != weights[b])
        return weights[a] < weights[b] ? 1 : -1;
    return (a > b) - (a < b);
}

struct frame_table {
    json_t *frames, *files;
    json_t *file_numbers;  /* an object that maps each file to its index */
    const char *directory; /* files are relative to it; may be NULL */
    size_t bytes;          /* of the page */
};

static void append_counted(struct frame_table *table, json_t *array, json_t *entry)
{
    g_autofree char *text = json_dumps(entry, JSON_COMPACT | JSON_ENCODE_ANY);
    for (const char *at = text; *at; at++)
        table->bytes += *at == '<' ? strlen("\\u003c") : 1;
    json_array_append_new(array, entry);
}

static json_t *file_number(struct frame_table *table, const char *file)
{
    const char *directory = table->directory;
    if (directory && g_str_has_prefix(file, directory) && file[strlen(directory)] == '/')
        file += strlen(directory) + 1;
    g_autoptr(json_t) text = page_text(file, LONGEST_HTML_TEXT);
    const char *key = json_string_value(text);
    if (!json_object_get(table->file_numbers, key)) {
        json_object_set_new(table->file_numbers, key,
                            json_integer((json_int_t)json_array_size(table->files)));
        append_counted(table, table->files, json_incref(text));
    }
    return json_object_get(table->file_numbers, key);
}

static void add_frame(struct frame_table *table, const struct profile_frame *frame)
{
    json_t *entry = json_pack("[oi]", page_text(frame->function ?: NO_STACK, LONGEST_HTML_TEXT),
                              frame->is_library);
    if (frame->file) {
        json_array_append(entry, file_number(table, frame->file));
        json_array_append_new(entry, json_integer(frame->line));
    }
    append_counted(table, table->frames, entry);
}

/* Gives each node without a place the place of a rest node, under its nearest ancestor with one. */
static void add_rest_nodes(const struct profile *profile, json_t *nodes, uint32_t *places)
{
    uint32_t kept = json_array_size(nodes);
    g_autofree uint32_t *rests = g_new0(uint32_t, kept);
    for (uint32_t node = 1; node < profile->nodes->len; node++) {
        if (places[node])
            continue;
        uint32_t parent = places[profile_node(profile, node)->parent];
        if (parent < kept && !rests[parent]) {
            rests[parent] = json_array_size(nodes);
            json_array_append_new(nodes, json_pack("[ii]", parent, REST_FRAME));
        }
        places[node] = parent < kept ? rests[parent] : parent;
    }
}

json_t *page_tree(const struct page *page, const struct profile *profile, const double *weights,
                  struct tree_limit limit, uint32_t *places)
{
    uint32_t count = profile->nodes->len;
    g_autofree uint32_t *order = g_new(uint32_t, count);
    for (uint32_t node = 0; node < count; node++) {
        order[node] = node;
        places[node] = 0;
    }
    qsort_r(order + 1, count - 1, sizeof *order, compare_weights, (void *)weights);

    g_autofree uint32_t *frame_places = g_new0(uint32_t, profile->frames->len + 1);
    g_autoptr(json_t) file_numbers = json_object();
    struct frame_table table = {json_pack("[[s][s]]", "all", limit.rest_name), json_array(),
                                file_numbers, page->report->style.application_directory};
    json_t *nodes = json_pack("[[ni]]", ROOT_FRAME);
    for (size_t rank = 1; rank < count && table.bytes + (rank - 1) * NODE_BYTES <= limit.bytes;
         rank++) {
        const struct profile_node *node = profile_node(profile, order[rank]);
        if (!frame_places[node->frame]) {
            frame_places[node->frame] = json_array_size(table.frames);
            add_frame(&table, profile_frame(profile, node->frame));
        }
        json_array_append_new(nodes,
                              json_pack("[ii]", places[node->parent], frame_places[node->frame]));
        places[order[rank]] = rank;
    }
    add_rest_nodes(profile, nodes, places);
    return json_pack("{so so so}", "files", table.files, "frames", table.frames, "nodes", nodes);
}
