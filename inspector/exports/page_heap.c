/* The page's sections on one heap: the largest holders, each of which opens to its details, a flame
 * graph of what they retain, and the parts of memory. A size here includes the memory that objects
 * own outside the heap, as it does in the findings. */
#include "inspector/exports/page_tree.h"
#include "inspector/output/html.h"
#include "inspector/reports/allocation_parts.h"
#include "inspector/reports/memory.h"
#include "inspector/reports/paths.h"
#include "sql/embedded.h"

enum {
    GRAPH_BYTES = 400000,
    DETAILED_HOLDERS = 30,
    SHOWN_TYPES = 6,
    SHOWN_FIELDS = 24,
    SMALLEST_FIELD = 200, /* a field is listed if it has 1/SMALLEST_FIELD of its holder */
};

struct holder_list {
    const struct page *page;
    const struct heap *heap;
    struct profile *profile;
    const uint64_t *totals;    /* of the profile's nodes */
    struct type_total **types; /* for each holder with details, the total of each type */
};

/* Sets the key `total` to the sum of two sizes. The sum is an estimate if the external size is. */
static void add_total(json_t *row, const char *size, const char *external_size)
{
    uint64_t total = (uint64_t)row_integer(row, size) + (uint64_t)row_integer(row, external_size);
    json_object_set_new(row, "total", json_integer((json_int_t)total));
    json_object_set_new(row, "is_estimate", json_integer(row_integer(row, "external_is_estimate")));
}

/* The largest object of a row's holder. A holder of malloc's blocks has none. */
static object_id largest_object(const struct heap *heap, const json_t *row)
{
    object_id object = row_has(row, "address")
                           ? heap_find_around(heap, (address)row_integer(row, "address"))
                           : NO_OBJECT;
    return object != NO_OBJECT && heap->flags[object] & OBJECT_IS_REACHED ? object : NO_OBJECT;
}

/* ---- Fields ---- */

static int compare_totals(const void *one, const void *other, void *context)
{
    const uint64_t *totals = context;
    uint32_t a = *(const uint32_t *)one;
    uint32_t b = *(const uint32_t *)other;
    return totals[a] != totals[b] ? (totals[a] < totals[b] ? 1 : -1) : (a > b) - (a < b);
}

/* The largest nodes under a holder's node, the largest first. */
static GArray *largest_fields(const struct holder_list *list, uint32_t holder_node)
{
    GArray *nodes = g_array_new(false, false, sizeof(uint32_t));
    for (uint32_t node = holder_node + 1; node < list->profile->nodes->len; node++) {
        if (list->totals[node] <= list->totals[holder_node] / SMALLEST_FIELD)
            continue;
        uint32_t above = node;
        while (above > holder_node)
            above = profile_node(list->profile, above)->parent;
        if (above == holder_node)
            g_array_append_val(nodes, node);
    }
    g_array_sort_with_data(nodes, compare_totals, (void *)list->totals);
    return g_array_set_size(nodes, MIN(nodes->len, SHOWN_FIELDS));
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than SHOWN_FIELDS */
static void append_fields(const struct holder_list *list, const GArray *nodes, uint32_t parent)
{
    GString *html = g_string_append(list->page->body, "<ul>");
    for (size_t i = 0; i < nodes->len; i++) {
        uint32_t node = g_array_index(nodes, uint32_t, i);
        if (profile_node(list->profile, node)->parent != parent)
            continue;
        const struct profile_frame *frame =
            profile_frame(list->profile, profile_node(list->profile, node)->frame);
        const char *mark = profile_node(list->profile, node)->is_estimate ? ESTIMATE_MARK : "";
        g_autofree char *text =
            g_strdup_printf("%s%s%s, %s%s", frame->file ?: "", frame->file ? ": " : "",
                            frame->function, mark, size_text((int64_t)list->totals[node]));
        html_append_element(g_string_append(html, "<li>"), "span", text);
        append_fields(list, nodes, node);
    }
    g_string_append(html, "</ul>\n");
}

static void add_fields(const struct holder_list *list, uint32_t holder)
{
    uint32_t node = profile_holder_node(list->profile, list->heap, holder);
    g_autoptr(GArray) nodes = largest_fields(list, node);
    g_string_append(list->page->body,
                    "<h4>Fields, each with all that it retains</h4><div class=\"fields\">");
    append_fields(list, nodes, node);
    g_string_append(list->page->body, "</div>\n");
}

/* ---- Types and lines ---- */

static void count_types(const struct holder_list *list)
{
    const struct heap *heap = list->heap;
    for (object_id object = 0; object < heap->count; object++) {
        struct type_total *totals =
            heap->flags[object] & OBJECT_IS_REACHED ? list->types[heap->holder_of[object]] : NULL;
        if (!totals)
            continue;
        struct type_total *total = &totals[heap->types[object]];
        total->type = heap->types[object];
        total->count++;
        total->size += heap_size_of(heap, object) + heap_external_size(heap, object);
    }
}

static int compare_sizes(const void *one, const void *other)
{
    const struct type_total *a = one;
    const struct type_total *b = other;
    return (a->size < b->size) - (a->size > b->size);
}

static void add_types(const struct holder_list *list, uint32_t holder)
{
    static const struct column COLUMNS[] = {
        {"size", "total", format_marked_size, COLUMN_RIGHT},
        {"objects", "count", format_plain, COLUMN_RIGHT},
        {"type", "type", format_plain},
        {0},
    };
    const GPtrArray *names = list->heap->type_names;
    struct type_total *totals = list->types[holder];
    qsort(totals, names->len, sizeof *totals, compare_sizes);
    g_autoptr(json_t) rows = json_array();
    for (size_t i = 0; i < MIN(names->len, SHOWN_TYPES) && totals[i].count; i++) {
        const char *type = names->pdata[totals[i].type];
        json_array_append_new(rows,
                              json_pack("{sI sI so si}", "total", (json_int_t)totals[i].size,
                                        "count", (json_int_t)totals[i].count, "type",
                                        json_from_text(type), "is_estimate",
                                        g_hash_table_contains(list->heap->estimated_types, type)));
    }
    report_table(list->page->report, "Largest types", COLUMNS, rows);
}

static void format_site_share(GString *out, const json_t *row, const char *key)
{
    format_part_share(out, row, key);
    append_few_samples_mark(out, row);
}

static void add_lines(const struct page *page, const json_t *row)
{
    static const struct column COLUMNS[] = {
        {"size", "bytes", format_marked_size, COLUMN_RIGHT},
        {"share", "share", format_site_share, COLUMN_RIGHT},
        {"site", "function", format_site},
        {0},
    };
    const json_t *sites = row_value(row, "allocated_at");
    report_table(page->report, "Allocated at", COLUMNS, sites);
    if (json_is_array(sites) && json_array_size(sites) == 0)
        report_printf(page->report, "None of this memory has a known site of allocation.\n");
}

/* ---- Holders ---- */

static void open_holder(const struct page *page, const json_t *row)
{
    g_autofree char *total = formatted(format_marked_size, row, "total");
    g_autofree char *share = formatted(format_share, row, "share");
    g_autofree char *name = formatted(format_holder, row, "name");
    g_string_append(page->body, "<details class=\"holder\"><summary>");
    html_append_element(page->body, "b", total);
    html_append_element(page->body, "small", share);
    html_append_element(page->body, "span", name);
    g_string_append(page->body, "</summary>\n");
}

static void describe_holder(const struct page *page, const json_t *row)
{
    g_autofree char *external = formatted(format_external, row, "retained_external_size");
    int64_t count = row_integer(row, "retained_count");
    report_printf(page->report, "Kind: %s. It retains %ld object%s, with %s in the heap",
                  row_text(row, "kind") ?: "", count, plural(count),
                  size_text(row_integer(row, "retained_size")));
    if (row_integer(row, "retained_external_size"))
        report_printf(page->report, " and %s outside it", external);
    if (row_integer(row, "uncertain_size"))
        report_printf(page->report, ". Of that, %s is uncertain",
                      size_text(row_integer(row, "uncertain_size")));
    if (row_text(row, "closure"))
        report_printf(page->report, ". The objects include %ld of %s",
                      row_integer(row, "closure_count"), row_text(row, "closure"));
    report_printf(page->report, ".\n");
}

static struct error *add_holder(const struct holder_list *list, const json_t *row)
{
    const struct page *page = list->page;
    object_id object = largest_object(list->heap, row);
    open_holder(page, row);
    if (row_integer(row, "retained_count"))
        describe_holder(page, row);
    else
        report_printf(page->report, "These are blocks from malloc that no object owns.\n");
    if (object != NO_OBJECT && list->types[list->heap->holder_of[object]]) {
        g_autofree char *path = NULL;
        TRY(path_in_one_line(list->heap, object, true, &path));
        html_append_element(page->body, "h4", "Path from a root to its largest object");
        html_append_element(page->body, "code", path);
        add_fields(list, list->heap->holder_of[object]);
        add_types(list, list->heap->holder_of[object]);
    }
    add_lines(page, row);
    g_string_append(page->body, "</details>\n");
    return NULL;
}

static struct error *add_holder_list(struct holder_list list)
{
    const struct heap *heap = list.heap;
    g_autoptr(json_t) rows = NULL;
    TRY(query_top_holders(list.page->source, list.page->invocation, &rows));
    g_autoptr(GPtrArray) types = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_set_size(types, (int)heap->holders->len);
    list.types = (struct type_total **)types->pdata;
    for (size_t i = 0; i < MIN(json_array_size(rows), DETAILED_HOLDERS); i++) {
        object_id object = largest_object(heap, json_array_get(rows, i));
        if (object != NO_OBJECT && !list.types[heap->holder_of[object]])
            list.types[heap->holder_of[object]] = g_new0(struct type_total, heap->type_names->len);
    }
    count_types(&list);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        add_total(json_array_get(rows, i), "retained_size", "retained_external_size");
        TRY(add_holder(&list, json_array_get(rows, i)));
    }
    if (json_is_null(json_object_get(json_array_get(rows, 0), "allocated_at")))
        report_note(list.page->report, "No holder has its allocating lines, since this heap's "
                                       "allocations were not sampled.");
    return NULL;
}

/* The tree also gets `amounts`, the bytes of each node without those of its children; `estimates`,
 * the nodes whose totals are estimates; and `restName`, which is HEAP_PROFILE_REST. */
static void add_graph(const struct page *page, const struct profile *profile,
                      const uint64_t *totals)
{
    uint32_t count = profile->nodes->len;
    g_autofree double *weights = g_new(double, count);
    for (uint32_t node = 0; node < count; node++)
        weights[node] = (double)totals[node];
    g_autofree uint32_t *places = g_new(uint32_t, count);
    json_t *tree = page_tree(page, profile, weights,
                             (struct tree_limit){GRAPH_BYTES, "(small parts)"}, places);
    size_t kept = json_array_size(json_object_get(tree, "nodes"));
    g_autofree uint64_t *amounts = g_new0(uint64_t, kept);
    g_autofree bool *is_estimate = g_new0(bool, kept);
    for (uint32_t node = 0; node < count; node++) {
        amounts[places[node]] += profile_node(profile, node)->amount;
        is_estimate[places[node]] |= profile_node(profile, node)->is_estimate;
    }
    json_object_update_new(
        tree, json_pack("{s[] s[] ss}", "amounts", "estimates", "restName", HEAP_PROFILE_REST));
    for (size_t i = 0; i < kept; i++) {
        json_array_append_new(json_object_get(tree, "amounts"),
                              json_integer((json_int_t)amounts[i]));
        if (is_estimate[i])
            json_array_append_new(json_object_get(tree, "estimates"), json_integer((json_int_t)i));
    }
    json_object_set_new(page->data, "heap", tree);
    html_append_element(page->body, "h3", "All holders");
    page_add_chart(page, "heap");
}

struct error *page_add_holders(const struct page *page)
{
    struct heap *heap = NULL;
    TRY(heap_source_graph(page->source, &heap));
    TRY(use_relative_paths(page->source, page->invocation));
    CLEANUP(profile) struct profile *profile = profile_create(&RETAINED_PROFILE);
    TRY(profile_add_heap_fields(profile, heap));
    g_autofree uint64_t *totals = profile_totals(profile);
    show_heap_heading(page->source, page->report);
    TRY(add_holder_list((struct holder_list){page, heap, profile, totals}));
    if (profile->total > 0)
        add_graph(page, profile, totals);
    if (profile->has_marks)
        note_uncertain(page->report);
    return NULL;
}

struct error *page_add_memory_parts(const struct page *page)
{
    static const struct column COLUMNS[] = {
        {"reachable", "total", format_marked_size, COLUMN_RIGHT},
        {"share", "share", format_share, COLUMN_RIGHT},
        {"of it external", "external_size", format_external, COLUMN_RIGHT | COLUMN_IF_ANY},
        {"objects", "count", format_plain, COLUMN_RIGHT},
        {"garbage", "garbage_size", format_size, COLUMN_RIGHT | COLUMN_IF_ANY},
        {"type", "type", format_plain},
        {0},
    };
    report_printf(page->report,
                  "The first rows divide the collector's own heap. The findings and the holders "
                  "also count what objects own outside it, which is the row \"external\" here.\n");
    TRY(show_memory(page->source, page->report));
    g_autoptr(json_t) types = NULL;
    TRY(rows_query(page->source->database, sql_heap_types, NO_VALUES, &types));
    apply_limit(page->invocation, types, DEFAULT_HEAP_ROWS);
    note_if_estimated(page->report, types);
    for (size_t i = 0; i < json_array_size(types); i++)
        add_total(json_array_get(types, i), "size", "external_size");
    report_table(page->report, "Types", COLUMNS, types);
    return NULL;
}
