#include "sql/aggregates.h"

struct interval {
    int64_t start, end;
};

static int compare_starts(const void *left, const void *right)
{
    int64_t a = ((const struct interval *)left)->start;
    int64_t b = ((const struct interval *)right)->start;
    return (a > b) - (a < b);
}

/* The step function of covered_length and percentiles: appends a row's arguments to an array. */
static void gather(sqlite3_context *context, int count, sqlite3_value **arguments)
{
    GArray **gathered = sqlite3_aggregate_context(context, sizeof *gathered);
    if (!gathered) {
        sqlite3_result_error_nomem(context);
        return;
    }
    int64_t element[2] = {0};
    for (int i = 0; i < count; i++) {
        if (sqlite3_value_type(arguments[i]) != SQLITE_INTEGER)
            return;
        element[i] = sqlite3_value_int64(arguments[i]);
    }
    if (!*gathered)
        *gathered = g_array_new(false, false, count * sizeof(int64_t));
    g_array_append_vals(*gathered, element, 1);
}

/* Returns NULL if there were no rows. */
static GArray *take_gathered(sqlite3_context *context)
{
    GArray **gathered = sqlite3_aggregate_context(context, 0);
    return gathered ? *gathered : NULL;
}

/* The pauses of a single thread are in order already. */
static void sort_by_start(GArray *intervals)
{
    for (size_t i = 1; intervals && i < intervals->len; i++) {
        const struct interval *each = &g_array_index(intervals, struct interval, i);
        if (each[-1].start > each->start) {
            g_array_sort(intervals, compare_starts);
            return;
        }
    }
}

static void finish_covered_length(sqlite3_context *context)
{
    g_autoptr(GArray) intervals = take_gathered(context);
    sort_by_start(intervals);
    uint64_t length = 0;
    int64_t reached = INT64_MIN;
    for (size_t i = 0; intervals && i < intervals->len; i++) {
        struct interval interval = g_array_index(intervals, struct interval, i);
        int64_t start = MAX(interval.start, reached);
        if (interval.end > start) {
            length += (uint64_t)interval.end - (uint64_t)start;
            reached = interval.end;
        }
    }
    sqlite3_result_int64(context, (int64_t)length);
}

/* A radix selection, which is linear for any input: it fixes one byte of the result in each pass.
 */
static int64_t nearest_rank(const GArray *amounts, uint64_t per_mille)
{
    const uint64_t *all = (const void *)amounts->data;
    uint64_t smaller = (amounts->len * per_mille + 999) / 1000 - 1;
    uint64_t used_bits = 1;
    for (size_t i = 0; i < amounts->len; i++)
        used_bits |= all[i];
    uint64_t prefix = 0;
    for (int shift = (int)(g_bit_storage(used_bits) - 1) / 8 * 8; shift >= 0; shift -= 8) {
        uint64_t counts[UINT8_MAX + 1] = {0};
        for (size_t i = 0; i < amounts->len; i++) {
            if (all[i] >> shift >> 8 == prefix)
                counts[all[i] >> shift & UINT8_MAX]++;
        }
        unsigned byte = 0;
        while (counts[byte] <= smaller)
            smaller -= counts[byte++];
        prefix = prefix << 8 | byte;
    }
    return (int64_t)prefix;
}

static void finish_percentiles(sqlite3_context *context)
{
    g_autoptr(GArray) all = take_gathered(context);
    if (!all)
        return;
    char *array =
        g_strdup_printf("[%ld,%ld,%ld,%ld]", nearest_rank(all, 500), nearest_rank(all, 900),
                        nearest_rank(all, 990), nearest_rank(all, 999));
    sqlite3_result_text(context, array, -1, g_free);
}

static void pause_bucket(sqlite3_context *context, G_GNUC_UNUSED int count, sqlite3_value **values)
{
    int64_t duration = sqlite3_value_int64(*values);
    int64_t decade = 1000;
    while (duration / 10 >= decade)
        decade *= 10;
    int64_t step = duration / 5 >= decade ? 5 : duration / 2 >= decade ? 2 : duration >= decade;
    sqlite3_result_int64(context, step * decade);
}

struct error *aggregates_register(struct database *database)
{
    static const struct {
        const char *name;
        int arguments;
        void (*call)(sqlite3_context *, int, sqlite3_value **);
        void (*step)(sqlite3_context *, int, sqlite3_value **);
        void (*finish)(sqlite3_context *);
    } FUNCTIONS[] = {
        {"covered_length", 2, NULL, gather, finish_covered_length},
        {"percentiles", 1, NULL, gather, finish_percentiles},
        {"grouped_totals", -1, NULL, grouped_totals_step, grouped_totals_finish},
        {"pause_bucket", 1, pause_bucket},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(FUNCTIONS); i++) {
        if (sqlite3_create_function(database_connection(database), FUNCTIONS[i].name,
                                    FUNCTIONS[i].arguments, SQLITE_UTF8, NULL, FUNCTIONS[i].call,
                                    FUNCTIONS[i].step, FUNCTIONS[i].finish) != SQLITE_OK)
            return database_error(database);
    }
    return NULL;
}
