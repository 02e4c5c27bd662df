#include "inspector/exports/page_stacks.h"

#include "core_reader/base/hash.h"
#include "core_reader/base/progress.h"
#include "inspector/exports/page_tree.h"
#include "sql/embedded.h"

#define OTHER_STACKS "(other stacks)"

enum { STACK_BYTES = 1600000, SITE_BYTES = 200000, MAX_ROWS = 20000, DEFAULT_SITES = 20 };
enum { PROCESS_ID, STACK_ID, FUNCTION, FILE_NAME, LINE, FIRST_FIGURE };

/* The totals of one stack. Its row has nodes of the reader's two profiles. */
struct stack_entry {
    int64_t id;
    struct stack_row row;
};

struct reader {
    GArray *stacks; /* of struct stack_entry */
    struct profile *frames;
    struct profile *sites; /* each site is a child of the root */
    uint64_t totals[FIGURE_COUNT];
};

static void *stack_key(uint32_t slot, int64_t stack_id)
{
    return GSIZE_TO_POINTER((uint64_t)stack_id * (MAX_LISTED_PROCESSES + 1) + slot);
}

static void add_figures(uint64_t *sums, const uint64_t *figures)
{
    for (size_t i = 0; i < FIGURE_COUNT; i++)
        sums[i] = i == LONGEST_NS ? MAX(sums[i], figures[i]) : sums[i] + figures[i];
}

static struct error *read_stack(const struct page *page, struct reader *reader, sqlite3_stmt *row)
{
    struct stack_entry stack = {sqlite3_column_int64(row, STACK_ID),
                                {page_slot_of(page, sqlite3_column_int64(row, PROCESS_ID))}};
    for (int i = 0; i < FIGURE_COUNT; i++)
        stack.row.figures[i] = MAX(sqlite3_column_int64(row, FIRST_FIGURE + i), 0);
    add_figures(reader->totals, stack.row.figures);
    struct profile_frame site = {(const char *)sqlite3_column_text(row, FUNCTION),
                                 (const char *)sqlite3_column_text(row, FILE_NAME),
                                 sqlite3_column_int64(row, LINE)};
    stack.row.site =
        profile_child(reader->sites, PROFILE_ROOT, profile_add_frame(reader->sites, site));
    TRY(profile_add_stack(reader->frames, page->source->database, stack.id, &stack.row.node));
    g_array_append_val(reader->stacks, stack);
    return NULL;
}

static struct error *read_stacks(const struct page *page, struct reader *reader)
{
    struct database *database = page->source->database;
    g_autoptr(sqlite3_stmt) row = NULL;
    TRY(statement_prepare(database, sql_page_stacks, NO_VALUES, &row));
    int result = 0;
    for (size_t i = 0; (result = sqlite3_step(row)) == SQLITE_ROW; i++) {
        TRY(progress_step(NULL, i, 0));
        TRY(read_stack(page, reader, row));
    }
    return result == SQLITE_DONE ? NULL : database_error(database);
}

/* A stack is worth keeping if it is wide in any graph, or if it has a spike on the timeline. */
static double weight_of(const struct reader *reader, const struct stack_row *row)
{
    static const double WORTH[FIGURE_COUNT] = {
        [PAUSE_NS] = 1,       [COLLECTIONS] = 1, [ALLOCATED_BYTES] = 1,
        [PROMOTED_BYTES] = 1, [LIVE_BYTES] = 1,  [LONGEST_NS] = 0.01};
    double weight = 0;
    for (size_t i = 0; i < FIGURE_COUNT; i++)
        weight += WORTH[i] * (double)row->figures[i] / (double)MAX(reader->totals[i], 1);
    return weight;
}

/* The first node of both profiles is OTHER_STACKS, which gets a weight that always keeps it. */
enum { OTHER_NODE = PROFILE_ROOT + 1 };

static double *weigh_nodes(const struct reader *reader, const struct profile *profile)
{
    double *weights = g_new0(double, MAX(profile->nodes->len, OTHER_NODE + 1));
    weights[OTHER_NODE] = G_MAXDOUBLE;
    for (size_t i = 0; i < reader->stacks->len; i++) {
        const struct stack_row *row = &g_array_index(reader->stacks, struct stack_entry, i).row;
        weights[profile == reader->sites ? row->site : row->node] += weight_of(reader, row);
    }
    for (uint32_t node = profile->nodes->len - 1; node > OTHER_NODE; node--)
        weights[profile_node(profile, node)->parent] += weights[node];
    return weights;
}

/* Adds a tree to the page's data, and returns the places of the profile's nodes in it. */
static uint32_t *add_tree(const struct page *page, const struct reader *reader, const char *key,
                          const struct profile *profile, struct tree_limit limit)
{
    g_autofree double *weights = weigh_nodes(reader, profile);
    uint32_t *places = g_new(uint32_t, profile->nodes->len);
    json_object_set_new(page->data, key, page_tree(page, profile, weights, limit, places));
    return places;
}

/* Sums the stacks into rows, with trees that have a `divisor`th of their full room. */
static void merge_stacks(const struct page *page, const struct reader *reader, size_t divisor,
                         struct page_stacks *stacks)
{
    g_autofree uint32_t *nodes =
        add_tree(page, reader, "stacks", reader->frames,
                 (struct tree_limit){STACK_BYTES / divisor, "(frames left out)"});
    g_autofree uint32_t *sites =
        add_tree(page, reader, "sites", reader->sites,
                 (struct tree_limit){SITE_BYTES / divisor, "(other sites)"});
    g_array_set_size(stacks->rows, 0);
    for (uint32_t slot = 0; slot < page->slot_count; slot++)
        g_array_append_vals(stacks->rows,
                            &(struct stack_row){slot, nodes[OTHER_NODE], sites[OTHER_NODE]}, 1);
    g_autoptr(GHashTable) numbers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t i = 0; i < reader->stacks->len; i++) {
        const struct stack_entry *stack = &g_array_index(reader->stacks, struct stack_entry, i);
        struct stack_row row = {stack->row.slot, nodes[stack->row.node], sites[stack->row.site]};
        g_autofree char *key = g_strdup_printf("%u %u %u", row.slot, row.node, row.site);
        void *number = g_hash_table_lookup(numbers, key);
        if (!number) {
            number = GUINT_TO_POINTER(stacks->rows->len);
            g_hash_table_insert(numbers, g_steal_pointer(&key), number);
            g_array_append_val(stacks->rows, row);
        }
        add_figures(g_array_index(stacks->rows, struct stack_row, GPOINTER_TO_UINT(number)).figures,
                    stack->row.figures);
        g_hash_table_insert(stacks->row_numbers, stack_key(row.slot, stack->id), number);
    }
}

void page_append_figures(json_t *array, const uint64_t *figures, size_t count)
{
    while (count > 0 && figures[count - 1] == 0)
        count--;
    for (size_t i = 0; i < count; i++)
        json_array_append_new(array, json_integer((json_int_t)figures[i]));
}

static json_t *rows_for_page(const GArray *rows)
{
    json_t *all = json_array();
    for (size_t i = 0; i < rows->len; i++) {
        const struct stack_row *row = &g_array_index(rows, struct stack_row, i);
        json_t *entry = json_pack("[iii]", row->slot, row->node, row->site);
        page_append_figures(entry, row->figures, FIGURE_COUNT);
        json_array_append_new(all, entry);
    }
    return all;
}

struct error *page_stacks_read(const struct page *page, struct page_stacks **stacks)
{
    *stacks = g_new(struct page_stacks, 1);
    **stacks = (struct page_stacks){g_array_new(false, false, sizeof(struct stack_row)),
                                    g_hash_table_new(hash_wide_key, NULL)};
    g_autoptr(GArray) all = g_array_new(false, false, sizeof(struct stack_entry));
    CLEANUP(profile) struct profile *frames = profile_create(&PAUSES_PROFILE);
    CLEANUP(profile) struct profile *sites = profile_create(&PAUSES_PROFILE);
    profile_named_child(frames, PROFILE_ROOT, OTHER_STACKS);
    profile_named_child(sites, PROFILE_ROOT, OTHER_STACKS);
    struct reader reader = {all, frames, sites};
    TRY(use_relative_paths(page->source, page->invocation));
    TRY(read_stacks(page, &reader));
    for (size_t divisor = 1; divisor == 1 || (*stacks)->rows->len > MAX_ROWS; divisor *= 2)
        merge_stacks(page, &reader, divisor, *stacks);
    json_object_update_new(
        page->data, json_pack("{so ss ss sI}", "rows", rows_for_page((*stacks)->rows), "timeMark",
                              profile_mark(page->source, &PAUSES_PROFILE), "bytesMark",
                              profile_mark(page->source, &ALLOCATIONS_PROFILE), "siteLimit",
                              (json_int_t)options_limit(page->invocation->options, DEFAULT_SITES)));
    return NULL;
}

void page_stacks_destroy(struct page_stacks *stacks)
{
    g_array_unref(stacks->rows);
    g_hash_table_unref(stacks->row_numbers);
    g_free(stacks);
}

uint32_t page_stacks_find(const struct page_stacks *stacks, uint32_t slot, int64_t stack_id)
{
    void *number = g_hash_table_lookup(stacks->row_numbers, stack_key(slot, stack_id));
    return GPOINTER_TO_UINT(number) ?: slot;
}

struct error *page_add_stacks(const struct page *page)
{
    page_add_chart(page, "stacks");
    bool is_filtered = filters_events(page->invocation->options);
    if (is_filtered)
        TRY(note_lost_events(page->source, page->report, "With a filter, the figures cover"));
    if (!has_samples(page->source))
        return NULL;
    if (is_filtered)
        report_note(page->report, "Samples have no times, so bytes are of the whole recording.");
    return note_sampling(page->source, page->report);
}

struct error *page_add_sites(const struct page *page)
{
    page_add_chart(page, "sites");
    const GArray *rows = page->stacks->rows;
    for (size_t i = 0; i < rows->len; i++)
        if (g_array_index(rows, struct stack_row, i).figures[INEXACT_COLLECTIONS])
            note_inexact_sites(page->report);
    g_autofree char *advice = NULL;
    TRY(advise_on_few_collections(page->source, &advice));
    if (advice)
        report_note(page->report, "%s", advice);
    return NULL;
}
