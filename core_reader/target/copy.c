#include "core_reader/target/copy.h"

#include "core_reader/base/progress.h"
#include "core_reader/base/scratch.h"

#include <sys/mman.h>

enum {
    HUGE_PAGE = 2 << 20,
    JOB_SIZE = 4 << 20,
    MAX_WORKERS = 4,
    /* Mappings may grow this far between the preparation and the copy. */
    MARGIN = 256 << 20,
    SPARE = 2 << 20,
};

/* A sparse array that mirrors a group of nearby mappings at their original distances. An object
 * that spans two mappings, or untouched pages, is therefore contiguous in the copy too. */
struct window {
    struct range range;
    uint64_t room; /* how many bytes may be written to */
    char *array;
};

struct piece {
    struct range range;
    char *bytes;
    bool has_failed;
};

struct copy {
    GArray *windows;
    GArray *pieces; /* of struct piece: runs of adjacent mappings, by address */
    GArray *runs;
};

struct job {
    struct page_run run;
    struct piece *piece;
};

struct job_queue {
    const struct process_memory *memory;
    enum copy_pass pass;
    GArray *jobs;
    int next_job;
};

static void window_clear(void *element)
{
    scratch_clear(&((struct window *)element)->array);
}

static GArray *windows_create(void)
{
    GArray *windows = g_array_new(false, false, sizeof(struct window));
    g_array_set_clear_func(windows, window_clear);
    return windows;
}

struct copy *copy_create(void)
{
    struct copy *copy = g_new0(struct copy, 1);
    copy->windows = windows_create();
    copy->pieces = g_array_new(false, false, sizeof(struct piece));
    return copy;
}

void copy_destroy(struct copy *copy)
{
    g_array_unref(copy->windows);
    g_array_unref(copy->pieces);
    g_clear_pointer(&copy->runs, g_array_unref);
    g_free(copy);
}

#define LAST(array, type) (&g_array_index(array, type, (array)->len - 1))

static bool starts_window(const struct mapping *mapping, address last_end)
{
    return mapping->start - last_end > MARGIN;
}

/* Computes the windows that the mappings need, without allocating their arrays. */
static GArray *plan_windows(const GArray *mappings, const GArray *runs)
{
    GArray *windows = windows_create();
    size_t next_run = 0;
    for (size_t i = 0; i < mappings->len; i++) {
        const struct mapping *mapping = &g_array_index(mappings, struct mapping, i);
        if (!windows->len || starts_window(mapping, LAST(windows, struct window)->range.end))
            g_array_append_vals(windows, &(struct window){.range.start = mapping->start}, 1);
        struct window *window = LAST(windows, struct window);
        window->range.end = mapping->end;
        for (; next_run < runs->len; next_run++) {
            struct range run = g_array_index(runs, struct page_run, next_run).range;
            if (run.start >= mapping->end)
                break;
            window->room += run.end - run.start;
        }
    }
    return windows;
}

static void take_prepared(GArray *prepared, struct window *needed)
{
    for (size_t i = 0; i < prepared->len && !needed->array; i++) {
        struct window *window = &g_array_index(prepared, struct window, i);
        if (window->array && window->range.start <= needed->range.start &&
            window->range.end >= needed->range.end && window->room >= needed->room) {
            *needed = *window;
            window->array = NULL;
        }
    }
}

static struct error *allocate_window(struct window *window)
{
    window->range.start = (window->range.start - MIN(window->range.start, MARGIN)) & -HUGE_PAGE;
    window->range.end += MARGIN;
    window->room += window->room / 8 + SPARE;
    size_t size = window->range.end - window->range.start + HUGE_PAGE;
    return scratch_create_sparse(&window->array, MAX(size, window->room + 1), window->room);
}

/* Where an address is copied to. The copy has the same alignment to huge pages as the original. */
static char *place_in(const struct window *window, address at)
{
    return window->array + -(uintptr_t)window->array % HUGE_PAGE + (at - window->range.start);
}

static void add_pieces(struct copy *copy, const GArray *mappings)
{
    g_array_set_size(copy->pieces, 0);
    const struct window *window = (const void *)copy->windows->data;
    for (size_t i = 0; i < mappings->len; i++) {
        const struct mapping *mapping = &g_array_index(mappings, struct mapping, i);
        address last_end = i ? LAST(copy->pieces, struct piece)->range.end : mapping->start;
        if (starts_window(mapping, last_end))
            window++;
        struct piece piece = {{mapping->start, mapping->end}, place_in(window, mapping->start)};
        if (i && mapping->start == last_end)
            LAST(copy->pieces, struct piece)->range.end = mapping->end;
        else
            g_array_append_val(copy->pieces, piece);
    }
}

static struct error *lay_out(struct copy *copy, const GArray *mappings, const GArray *runs)
{
    GArray *prepared = copy->windows;
    copy->windows = plan_windows(mappings, runs);
    for (size_t i = 0; i < copy->windows->len; i++)
        take_prepared(prepared, &g_array_index(copy->windows, struct window, i));
    g_array_unref(prepared);
    for (size_t i = 0; i < copy->windows->len; i++) {
        struct window *window = &g_array_index(copy->windows, struct window, i);
        if (!window->array)
            TRY(allocate_window(window));
    }
    add_pieces(copy, mappings);
    return NULL;
}

static GArray *plan_jobs(const struct copy *copy, const GArray *runs)
{
    GArray *jobs = g_array_new(false, false, sizeof(struct job));
    struct piece *piece = (void *)copy->pieces->data;
    for (size_t i = 0; i < runs->len; i++) {
        struct page_run run = g_array_index(runs, struct page_run, i);
        while (run.range.start >= piece->range.end)
            piece++;
        struct job job = {run, piece};
        for (address at = run.range.start; at < run.range.end; at = job.run.range.end) {
            job.run.range = (struct range){at, MIN(run.range.end, (at + JOB_SIZE) & -JOB_SIZE)};
            g_array_append_val(jobs, job);
        }
    }
    return jobs;
}

static void do_job(const struct job_queue *queue, const struct job *job)
{
    size_t size = job->run.range.end - job->run.range.start;
    char *bytes = job->piece->bytes + (job->run.range.start - job->piece->range.start);
    if (queue->pass == COPY_PREPARE) {
        if (size == JOB_SIZE)
            madvise(bytes, size, MADV_HUGEPAGE);
        madvise(bytes, size, MADV_POPULATE_WRITE);
    } else if (process_memory_read_run(queue->memory, job->run, bytes) != (ssize_t)size) {
        __atomic_store_n(&job->piece->has_failed, true, __ATOMIC_RELAXED);
    }
}

static bool do_next_job(struct job_queue *queue)
{
    guint index = (guint)g_atomic_int_add(&queue->next_job, 1);
    if (index < queue->jobs->len)
        do_job(queue, &g_array_index(queue->jobs, struct job, index));
    return index < queue->jobs->len;
}

static void *work(void *queue)
{
    while (do_next_job(queue))
        continue;
    return NULL;
}

/* Shows no progress while the process is stopped, since writing to a terminal can block. */
static struct error *run_jobs(struct job_queue *queue)
{
    GThread *helpers[MAX_WORKERS] = {0};
    for (size_t i = 1; i < MIN(g_get_num_processors(), MAX_WORKERS); i++)
        helpers[i] = g_thread_try_new("copier", work, queue, NULL);
    struct error *error = NULL;
    while (!error && do_next_job(queue))
        error = progress_report(queue->pass == COPY_PREPARE ? "Making room for a copy" : NULL,
                                (uint64_t)g_atomic_int_get(&queue->next_job), queue->jobs->len);
    g_atomic_int_set(&queue->next_job, (int)queue->jobs->len);
    for (size_t i = 0; i < MAX_WORKERS; i++)
        g_clear_pointer(&helpers[i], g_thread_join);
    return error;
}

struct error *copy_run(struct copy *copy, enum copy_pass pass, const struct process_memory *memory,
                       const GArray *mappings)
{
    g_clear_pointer(&copy->runs, g_array_unref);
    copy->runs = process_memory_touched(memory, mappings);
    TRY(lay_out(copy, mappings, copy->runs));
    g_autoptr(GArray) jobs = plan_jobs(copy, copy->runs);
    return run_jobs(&(struct job_queue){memory, pass, jobs});
}

const GArray *copy_runs(const struct copy *copy)
{
    return copy->runs;
}

const void *copy_find(const struct copy *copy, address at, size_t *size)
{
    const struct piece *piece = range_find(copy->pieces, at);
    if (!piece || piece->has_failed)
        return NULL;
    *size = piece->range.end - at;
    return piece->bytes + (at - piece->range.start);
}
