/* The data of the page's timeline, from one pass over the pauses.
 *
 * Time is divided into buckets, of which the charts show the longest pause and the memory. A slice
 * is a run of buckets, and a cell has the figures of one stack row in one slice. A range on the
 * page consists of whole slices, so the sums of its cells are exact. */
#include "core_reader/base/progress.h"
#include "inspector/exports/page_stacks.h"
#include "sql/embedded.h"

#include <time.h>

enum {
    MAX_BUCKETS = 1000,
    MAX_POINTS = 8000, /* the buckets of all slots together */
    MAX_CELLS = 30000,
    FEWEST_SLICES = 40,
    LONGEST_WORD = 30,
    SECONDS_PER_DAY = 86400,
};

enum series { HEAP, RESIDENT, SERIES_COUNT };

struct level {
    int64_t least, most, last, last_at; /* last_at is 0 if the bucket has no size */
};

/* One slot's part of one bucket. */
struct point {
    int64_t pauses, longest_ns, longest_id;
    uint32_t longest_row;
    struct level levels[SERIES_COUNT];
};

struct timeline {
    const struct page *page;
    int64_t from_ns, bucket_ns;
    uint32_t buckets, buckets_per_slice;
    struct point *points; /* by slot, and then by bucket */
    bool *has_cells;      /* for each row; other rows count in their slot's first row */
    GHashTable *cells;    /* a row and a slice → TIMED_FIGURES numbers */
};

static uint32_t bucket_at(const struct timeline *timeline, int64_t at_ns)
{
    uint64_t offset = at_ns > timeline->from_ns ? (uint64_t)at_ns - timeline->from_ns : 0;
    return MIN(offset / timeline->bucket_ns, timeline->buckets - 1);
}

/* ---- Choosing the slices ---- */

/* The most cells that a row can have. */
static uint64_t cells_of(const struct timeline *timeline, const struct stack_row *row)
{
    uint64_t slices = (timeline->buckets - 1) / timeline->buckets_per_slice + 1;
    return MIN(row->figures[PAUSES] + row->figures[COLLECTIONS], slices);
}

static int compare_pause_times(const void *one, const void *other)
{
    uint64_t a = (*(const struct stack_row *const *)one)->figures[PAUSE_NS];
    uint64_t b = (*(const struct stack_row *const *)other)->figures[PAUSE_NS];
    return (a < b) - (a > b);
}

/* Makes the slices longer until the cells of all rows fit. If they never do, the rows with the most
 * pause time get cells. */
static void plan_cells(struct timeline *timeline)
{
    const GArray *rows = timeline->page->stacks->rows;
    struct stack_row *first = (struct stack_row *)rows->data;
    g_autoptr(GPtrArray) order = g_ptr_array_new();
    for (size_t i = 0; i < rows->len; i++)
        g_ptr_array_add(order, first + i);
    g_ptr_array_sort(order, compare_pause_times);
    for (timeline->buckets_per_slice = 1;; timeline->buckets_per_slice++) {
        uint64_t cells = 0;
        for (size_t i = 0; i < order->len; i++) {
            const struct stack_row *row = order->pdata[i];
            cells += cells_of(timeline, row);
            timeline->has_cells[row - first] = cells <= MAX_CELLS;
        }
        if (cells <= MAX_CELLS || timeline->buckets / timeline->buckets_per_slice <= FEWEST_SLICES)
            return;
    }
}

/* ---- Reading the events ---- */

/* Each query starts with PROCESS_ID and AT_NS, and the queries of events go on with STACK_ID. */
enum { PROCESS_ID, AT_NS, STACK_ID };
enum { DURATION_NS = STACK_ID + 1, PAUSE_ID };
enum { IS_MAJOR = STACK_ID + 1, IS_EXACT };
enum { IS_RESIDENT = AT_NS + 1, SIZE };

struct event {
    sqlite3_stmt *columns;
    uint32_t slot, bucket;
};

static struct point *point_of(const struct timeline *timeline, uint32_t slot, uint32_t bucket)
{
    return &timeline->points[(size_t)slot * timeline->buckets + bucket];
}

static uint32_t row_of(const struct timeline *timeline, struct event event)
{
    return page_stacks_find(timeline->page->stacks, event.slot,
                            sqlite3_column_int64(event.columns, STACK_ID));
}

static uint64_t *cell_of(const struct timeline *timeline, struct event event, uint32_t row)
{
    /* A database whose totals are too low could have more cells than were planned. */
    bool has_room = g_hash_table_size(timeline->cells) < MAX_CELLS + MAX_POINTS;
    size_t owner = timeline->has_cells[row] && has_room ? row : event.slot;
    void *key = GSIZE_TO_POINTER(owner * MAX_BUCKETS + event.bucket / timeline->buckets_per_slice);
    uint64_t *cell = g_hash_table_lookup(timeline->cells, key);
    if (!cell) {
        cell = g_new0(uint64_t, TIMED_FIGURES);
        g_hash_table_insert(timeline->cells, key, cell);
    }
    return cell;
}

static void add_pause(const struct timeline *timeline, struct event event)
{
    int64_t duration = sqlite3_column_int64(event.columns, DURATION_NS);
    duration = MAX(duration, 0);
    uint32_t row = row_of(timeline, event);
    uint64_t *cell = cell_of(timeline, event, row);
    cell[PAUSES]++;
    cell[PAUSE_NS] += duration;
    cell[LONGEST_NS] = MAX(cell[LONGEST_NS], (uint64_t)duration);
    struct point *point = point_of(timeline, event.slot, event.bucket);
    if (point->pauses++ == 0 || duration > point->longest_ns) {
        point->longest_ns = duration;
        point->longest_id = sqlite3_column_int64(event.columns, PAUSE_ID);
        point->longest_row = row;
    }
}

static void add_collection(const struct timeline *timeline, struct event event)
{
    uint64_t *cell = cell_of(timeline, event, row_of(timeline, event));
    cell[COLLECTIONS]++;
    cell[MAJOR_COLLECTIONS] += sqlite3_column_int(event.columns, IS_MAJOR);
    cell[INEXACT_COLLECTIONS] += !sqlite3_column_int(event.columns, IS_EXACT);
}

static void add_size(const struct timeline *timeline, struct event event)
{
    int64_t at_ns = sqlite3_column_int64(event.columns, AT_NS);
    int64_t size = sqlite3_column_int64(event.columns, SIZE);
    if (event.slot == MAX_LISTED_PROCESSES) /* the unlisted processes have no common size */
        return;
    enum series series = sqlite3_column_int(event.columns, IS_RESIDENT) ? RESIDENT : HEAP;
    struct level *level = &point_of(timeline, event.slot, event.bucket)->levels[series];
    level->least = level->last_at ? MIN(level->least, size) : size;
    level->most = MAX(level->most, size);
    if (at_ns >= level->last_at) {
        level->last = size;
        level->last_at = at_ns;
    }
}

static struct error *read_events(const struct timeline *timeline, const char *sql,
                                 void (*add)(const struct timeline *, struct event))
{
    struct database *database = timeline->page->source->database;
    g_autoptr(sqlite3_stmt) columns = NULL;
    TRY(statement_prepare(database, sql, NO_VALUES, &columns));
    int result = 0;
    for (size_t i = 0; (result = sqlite3_step(columns)) == SQLITE_ROW; i++) {
        TRY(progress_step(NULL, i, 0));
        uint32_t slot = page_slot_of(timeline->page, sqlite3_column_int64(columns, PROCESS_ID));
        int64_t at_ns = sqlite3_column_int64(columns, AT_NS);
        /* Where the first pauses were overwritten, other events may be older than the charts. */
        if (at_ns >= timeline->from_ns)
            add(timeline, (struct event){columns, slot, bucket_at(timeline, at_ns)});
    }
    return result == SQLITE_DONE ? NULL : database_error(database);
}

/* ---- Writing the data ---- */

/* Each is [row, slice, figures...]. */
static json_t *cells_for_page(const struct timeline *timeline)
{
    json_t *cells = json_array();
    GHashTableIter each;
    g_hash_table_iter_init(&each, timeline->cells);
    for (void *key, *figures; g_hash_table_iter_next(&each, &key, &figures);) {
        json_int_t number = (json_int_t)GPOINTER_TO_SIZE(key);
        json_t *cell = json_pack("[II]", number / MAX_BUCKETS, number % MAX_BUCKETS);
        page_append_figures(cell, figures, TIMED_FIGURES);
        json_array_append_new(cells, cell);
    }
    return cells;
}

/* A spike is the longest pause of a point: [row, bucket, the point's pauses, start, duration,
 * phase, cause, pid, thread]. */
static struct error *add_spikes(const struct timeline *timeline, json_t *spikes)
{
    g_autoptr(json_t) ids = json_array();
    size_t count = (size_t)timeline->page->slot_count * timeline->buckets;
    for (const struct point *point = timeline->points; point < timeline->points + count; point++)
        json_array_append_new(ids, point->pauses ? json_integer(point->longest_id) : json_null());
    g_autofree char *list = json_dumps(ids, JSON_COMPACT);
    g_autoptr(json_t) pauses = NULL;
    TRY(rows_query(timeline->page->source->database, sql_timeline_spikes,
                   VALUES(value_text(list), value_integer(timeline->from_ns)), &pauses));
    for (size_t i = 0; i < json_array_size(pauses); i++) {
        const json_t *pause = json_array_get(pauses, i);
        json_int_t index = row_integer(pause, "point");
        const struct point *point = &timeline->points[index];
        json_array_append_new(
            spikes, json_pack("[iIIIIooII]", point->longest_row, index % timeline->buckets,
                              (json_int_t)point->pauses, (json_int_t)row_integer(pause, "offset"),
                              (json_int_t)point->longest_ns,
                              page_text(row_text(pause, "phase"), LONGEST_WORD),
                              page_text(row_text(pause, "cause"), LONGEST_WORD),
                              (json_int_t)row_integer(pause, "pid"),
                              (json_int_t)row_integer(pause, "thread")));
    }
    return NULL;
}

/* A line's points are [bucket, least, most, last]. It goes on until `end`, the bucket in which the
 * recording of its process ended. */
static void add_lines(const struct timeline *timeline, uint32_t slot, json_t *lines)
{
    const json_t *process = json_array_get(timeline->page->processes, slot);
    for (enum series series = 0; series < SERIES_COUNT; series++) {
        g_autoptr(json_t) points = json_array();
        uint32_t end = bucket_at(timeline, row_integer(process, "ended_at"));
        for (uint32_t bucket = 0; bucket < timeline->buckets; bucket++) {
            const struct level *level = &point_of(timeline, slot, bucket)->levels[series];
            if (!level->last_at)
                continue;
            json_array_append_new(points,
                                  json_pack("[iIII]", bucket, (json_int_t)level->least,
                                            (json_int_t)level->most, (json_int_t)level->last));
            end = MAX(end, bucket);
        }
        if (json_array_size(points) > 0)
            json_array_append_new(lines, json_pack("{si ss si sO}", "slot", slot, "series",
                                                   series == HEAP ? "heap" : "resident", "end", end,
                                                   "points", points));
    }
}

/* The charts show local time, as the tables do. `clock` is the first bucket's time of day. */
static json_t *describe_clock(int64_t from_ns)
{
    time_t seconds = from_ns / NS_PER_SECOND;
    struct tm local = {0};
    localtime_r(&seconds, &local);
    char day[sizeof "-2147483648-12-31, UTC+0000"] = "";
    (void)strftime(day, sizeof day, "%F, UTC%z", &local);
    int64_t second_of_day = (seconds + local.tm_gmtoff) % SECONDS_PER_DAY;
    json_int_t clock = second_of_day * NS_PER_SECOND + from_ns % NS_PER_SECOND;
    return json_pack("{ss sI}", "day", day, "clock", clock);
}

/* The charts start at a process's first kept event, so one process may lack events only in gaps. */
static bool lacks_events(const struct source *source)
{
    return row_integer(source->overview, "gap_events") > 0 ||
           (count_missing_events(source) > 0 && row_integer(source->overview, "histories") > 1);
}

static struct error *add_data(const struct timeline *timeline)
{
    const struct page *page = timeline->page;
    json_t *data = json_pack(
        "{sI si si sb so s[] s[]}", "bucketLength", (json_int_t)timeline->bucket_ns, "buckets",
        timeline->buckets, "bucketsPerSlice", timeline->buckets_per_slice, "lacksEvents",
        lacks_events(page->source), "cells", cells_for_page(timeline), "spikes", "lines");
    json_object_update_new(data, describe_clock(timeline->from_ns));
    json_object_set_new(page->data, "timeline", data);
    for (uint32_t slot = 0; slot < json_array_size(page->processes); slot++)
        add_lines(timeline, slot, json_object_get(data, "lines"));
    return add_spikes(timeline, json_object_get(data, "spikes"));
}

struct error *page_add_timeline(const struct page *page)
{
    g_autoptr(json_t) window = NULL;
    TRY(rows_query_one(page->source->database, sql_timeline_window, NO_VALUES, &window));
    uint32_t buckets = MIN(MAX_BUCKETS, MAX_POINTS / page->slot_count);
    g_autofree struct point *points = g_new0(struct point, (size_t)page->slot_count * buckets);
    g_autofree bool *has_cells = g_new0(bool, page->stacks->rows->len);
    g_autoptr(GHashTable) cells = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    /* Buckets start at whole microseconds, so that the page can print a range's ends exactly. */
    int64_t length_us = MAX(row_integer(window, "length"), 0) / NS_PER_US + 1;
    struct timeline timeline = {page,
                                MAX(row_integer(window, "from_ns"), 0) / NS_PER_US * NS_PER_US,
                                (length_us / buckets + 1) * NS_PER_US,
                                buckets,
                                .points = points,
                                .has_cells = has_cells,
                                .cells = cells};
    plan_cells(&timeline);
    TRY(read_events(&timeline, sql_timeline_pauses, add_pause));
    TRY(read_events(&timeline, sql_timeline_collections, add_collection));
    TRY(read_events(&timeline, sql_timeline_memory, add_size));
    TRY(add_data(&timeline));
    page_add_chart(page, "timeline");
    return note_lost_events(page->source, page->report, "The charts cover");
}
