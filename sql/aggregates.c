#include "sql/aggregates.h"

struct interval {
    int64_t start, end;
};

/* Also orders intervals, by their start. */
static int compare_integers(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left;
    int64_t b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

/* The step function of both aggregates: appends a row's arguments to an array. */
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
static GArray *take_sorted(sqlite3_context *context)
{
    GArray **gathered = sqlite3_aggregate_context(context, 0);
    if (!gathered || !*gathered)
        return NULL;
    g_array_sort(*gathered, compare_integers);
    return *gathered;
}

static void finish_covered_length(sqlite3_context *context)
{
    g_autoptr(GArray) intervals = take_sorted(context);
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

static int64_t nearest_rank(const GArray *sorted, uint64_t per_mille)
{
    return g_array_index(sorted, int64_t, (sorted->len * per_mille + 999) / 1000 - 1);
}

static void finish_percentiles(sqlite3_context *context)
{
    g_autoptr(GArray) sorted = take_sorted(context);
    if (!sorted)
        return;
    char *array =
        g_strdup_printf("[%ld,%ld,%ld,%ld]", nearest_rank(sorted, 500), nearest_rank(sorted, 900),
                        nearest_rank(sorted, 990), nearest_rank(sorted, 999));
    sqlite3_result_text(context, array, -1, g_free);
}

static struct error *register_aggregate(struct database *database, const char *name, int arguments,
                                        void (*finish)(sqlite3_context *))
{
    if (sqlite3_create_function(database_connection(database), name, arguments, SQLITE_UTF8, NULL,
                                NULL, gather, finish) != SQLITE_OK)
        return database_error(database);
    return NULL;
}

struct error *aggregates_register(struct database *database)
{
    TRY(register_aggregate(database, "covered_length", 2, finish_covered_length));
    return register_aggregate(database, "percentiles", 1, finish_percentiles);
}
