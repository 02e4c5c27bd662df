/* Writes the data of the HTML page's charts as JSON, reduced to what a screen can show. */
#include "inspector/exports/page.h"

#include "inspector/output/format.h"
#include "inspector/output/html.h"
#include "sql/embedded.h"

enum {
    FLAME_BYTES = 500000,
    NODE_BYTES = 40,
    TIME_BUCKETS = 1000,
    LONGEST_SITE = 160, /* characters */
};

static char *safe_json(const json_t *value)
{
    g_autofree char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
    GString *safe = g_string_new(NULL);
    for (const char *at = text; *at; at++)
        *at == '<' ? g_string_append(safe, "\\u003c") : g_string_append_c(safe, *at);
    return g_string_free(safe, false);
}

static void append_chart(GString *body, const char *kind, const json_t *data)
{
    g_autofree char *text = safe_json(data);
    g_string_append_printf(body,
                           "<figure class=\"%s\"><script type=\"application/json\">%s</script>"
                           "<noscript>This chart needs JavaScript.</noscript></figure>\n",
                           kind, text);
}

/* Sorts by descending total. A parent comes before a child with the same total. */
static int compare_by_total(const void *one, const void *other, void *context)
{
    const uint64_t *totals = context;
    uint32_t a = *(const uint32_t *)one;
    uint32_t b = *(const uint32_t *)other;
    if (totals[a] != totals[b])
        return totals[a] < totals[b] ? 1 : -1;
    return (a > b) - (a < b);
}

/* Appends [name, is_library], and returns its size in the page. */
static size_t add_frame(json_t *frames, const struct profile *profile, uint32_t frame)
{
    g_autofree char *whole = profile_frame_name(profile, frame);
    g_autofree char *name = shortened(whole, LONGEST_HTML_TEXT);
    g_autoptr(json_t) entry = json_pack("[si]", name, profile_frame(profile, frame)->is_library);
    g_autofree char *text = safe_json(entry);
    json_array_append(frames, entry);
    return strlen(text);
}

/* Keeps the widest nodes that fit in FLAME_BYTES, each as [parent, frame, total]. */
void page_add_flame_graph(GString *body, const struct profile *profile, const char *mark)
{
    uint32_t count = profile->nodes->len;
    g_autofree uint64_t *totals = g_new0(uint64_t, count);
    g_autofree uint32_t *order = g_new0(uint32_t, count);
    for (uint32_t node = count - 1; node != PROFILE_ROOT; node--) {
        totals[node] += profile_node(profile, node)->amount;
        totals[profile_node(profile, node)->parent] += totals[node];
        order[node] = node;
    }
    qsort_r(order + 1, count - 1, sizeof *order, compare_by_total, totals);

    g_autofree uint32_t *node_places = g_new0(uint32_t, count);
    g_autofree uint32_t *frame_places = g_new0(uint32_t, profile->frames->len);
    json_t *frames = json_pack("[[si]]", "all", true);
    json_t *nodes = json_pack("[[niI]]", 0, (json_int_t)profile->total);
    uint32_t kept = 1;
    for (size_t size = 0; kept < count && size < FLAME_BYTES; size += NODE_BYTES) {
        const struct profile_node *node = profile_node(profile, order[kept]);
        if (!frame_places[node->frame]) {
            frame_places[node->frame] = json_array_size(frames);
            size += add_frame(frames, profile, node->frame);
        }
        json_array_append_new(nodes, json_pack("[iiI]", node_places[node->parent],
                                               frame_places[node->frame],
                                               (json_int_t)totals[order[kept]]));
        node_places[order[kept]] = kept;
        kept++;
    }
    const char *legend =
        profile->kind->origin == FROM_HEAP
            ? "Holders are orange, and the types that they retain blue."
            : "Callers are above. The program's code is orange, and libraries blue.";
    g_autoptr(json_t) data = json_pack("{ss ss ss ss si so so}", "meaning", profile->kind->meaning,
                                       "legend", legend, "unit", profile->kind->unit, "mark", mark,
                                       "leftOut", count - kept, "frames", frames, "nodes", nodes);
    append_chart(body, "flame", data);
}

/* Appends each time bucket as [number, pauses, total time, longest pause, site of the longest]. */
static struct error *query_pauses(struct database *database, int64_t from, int64_t step,
                                  json_t *buckets)
{
    g_autoptr(json_t) rows = NULL;
    TRY(rows_query(database, sql_timeline_pauses,
                   VALUES(value_integer(from), value_integer(step), value_integer(TIME_BUCKETS)),
                   &rows));
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        g_autofree char *whole = formatted(format_site, row, "function");
        g_autofree char *site = shortened(whole, LONGEST_SITE);
        json_array_append_new(buckets,
                              json_pack("[IIIIs]", (json_int_t)row_integer(row, "bucket"),
                                        (json_int_t)row_integer(row, "pauses"),
                                        (json_int_t)row_integer(row, "pause_ns"),
                                        (json_int_t)row_integer(row, "max_pause_ns"), site));
    }
    return NULL;
}

/* A line for each process and series, whose points are [bucket, least, most]. */
static struct error *query_memory(struct database *database, int64_t from, int64_t step,
                                  json_t *lines)
{
    g_autoptr(json_t) rows = NULL;
    TRY(rows_query(database, sql_timeline_memory,
                   VALUES(value_integer(from), value_integer(step), value_integer(TIME_BUCKETS),
                          value_integer(TIMELINE_PROCESSES)),
                   &rows));
    json_t *points = NULL;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        if (row_integer(row, "starts_line") || !points) {
            points = json_array();
            json_array_append_new(lines, json_pack("{sI ss so}", "pid",
                                                   (json_int_t)row_integer(row, "pid"), "series",
                                                   row_text(row, "series"), "points", points));
        }
        json_array_append_new(points, json_pack("[III]", (json_int_t)row_integer(row, "bucket"),
                                                (json_int_t)row_integer(row, "least"),
                                                (json_int_t)row_integer(row, "most")));
    }
    return NULL;
}

struct error *page_add_timeline(GString *body, struct database *database, const char *mark)
{
    g_autoptr(json_t) window = NULL;
    TRY(rows_query_one(database, sql_timeline_window, NO_VALUES, &window));
    int64_t from = row_integer(window, "from_ns");
    int64_t step = MAX(row_integer(window, "length"), 0) / TIME_BUCKETS + 1;
    g_autofree char *start = formatted(format_date, window, "started_at");
    g_autoptr(json_t) data =
        json_pack("{ss sI sI si ss s[] s[]}", "start", start, "from",
                  (json_int_t)row_integer(window, "offset"), "step", (json_int_t)step, "buckets",
                  TIME_BUCKETS, "mark", mark, "pauses", "lines");
    TRY(query_pauses(database, from, step, json_object_get(data, "pauses")));
    TRY(query_memory(database, from, step, json_object_get(data, "lines")));
    append_chart(body, "timeline", data);
    return NULL;
}
