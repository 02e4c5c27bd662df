#include "inspector/reports/memory.h"

#include "sql/embedded.h"

enum { SHOWN_ARENAS = 8, NOTABLE_SIZE = 1 << 20 };

static void format_part_size(GString *out, const json_t *row, const char *key)
{
    format_size(g_string_append(out, row_integer(row, "is_subtracted") ? "-" : ""), row, key);
}

static const struct column PART_COLUMNS[] = {
    {"memory", "part", format_plain},
    {"size", "size", format_part_size, COLUMN_RIGHT},
    {"objects", "count", format_or_blank, COLUMN_RIGHT},
    {"", "meaning", format_or_blank},
    {0},
};

static const struct column ARENA_COLUMNS[] = {
    {"arena", "arena", format_plain, COLUMN_RIGHT},
    {"in use", "used_size", format_size, COLUMN_RIGHT},
    {"free", "free_size", format_size, COLUMN_RIGHT},
    {"free and resident", "resident_free_size", format_size, COLUMN_RIGHT | COLUMN_OPTIONAL},
    {0},
};

static const struct part {
    const char *key, *title, *meaning;
    bool is_shown_if_zero, is_subtracted;
} PARTS[] = {
    {"reachable", "reachable", NULL, true},
    {"uncertain", "uncertain", "may be reachable or garbage"},
    {"garbage", "garbage", "not collected yet", true},
    {"free", "free", "in the collector's heap", true},
    {"external", "external", "owned by objects, outside the heap", true},
    {"non_resident", "not resident", "of the rows above: unused, swapped out or in files", false,
     true},
    {"tables", "GC's own", "its tables, buffers and spare pools"},
    {"malloc_used", "malloc, in use", "owned by no object"},
    {"malloc_free", "malloc, free", "kept by malloc, and not given back"},
    {"stack", "stacks", "of threads and fibers"},
    {"file", "files", "code, static data and mapped files"},
    {"jit", "JIT code", "executable memory that comes from no file"},
    {"unexplained", "unexplained", "gcwhy cannot tell what uses it"},
    {"resident", "resident", "the sum of the rows above"},
    {"shared", "shared", "of that: other processes map it too"},
};

static void print_parts(struct report *report, const json_t *memory)
{
    g_autoptr(json_t) rows = json_array();
    for (const struct part *part = PARTS; part < PARTS + G_N_ELEMENTS(PARTS); part++) {
        g_autofree char *size = g_strconcat(part->key, "_size", NULL);
        g_autofree char *count = g_strconcat(part->key, "_count", NULL);
        bool lacks_a_term = g_str_equal(part->key, "resident") && !row_has(memory, "free_size");
        if (part->is_shown_if_zero || row_integer(memory, size))
            json_array_append_new(rows, json_pack("{ss sO? sO? ss? si}", "part", part->title,
                                                  "size", json_object_get(memory, size), "count",
                                                  json_object_get(memory, count), "meaning",
                                                  lacks_a_term ? NULL : part->meaning,
                                                  "is_subtracted", part->is_subtracted));
    }
    report_table(report, NULL, PART_COLUMNS, rows);
}

static struct error *query_malloc(const struct source *source, json_t **malloc)
{
    json_t *arenas = NULL;
    TRY(rows_query_one(source->database, sql_heap_malloc, NO_VALUES, malloc));
    TRY(rows_query(source->database, sql_heap_arenas, NO_VALUES, &arenas));
    json_object_set_new(*malloc, "arenas", arenas);
    return NULL;
}

static void print_malloc(struct report *report, const json_t *malloc)
{
    g_autofree char *allocator = formatted(format_plain, malloc, "allocator");
    if (row_has(malloc, "allocator") && !row_integer(malloc, "is_read"))
        report_note(report,
                    "gcwhy cannot read this program's malloc (%s). All of its memory, used or "
                    "free, counts as unexplained.",
                    allocator);
    g_autoptr(json_t) arenas = json_deep_copy(row_value(malloc, "arenas"));
    size_t count = json_array_size(arenas);
    if (count < 2)
        return;
    while (json_array_size(arenas) > SHOWN_ARENAS)
        json_array_remove(arenas, json_array_size(arenas) - 1);
    g_autofree char *title =
        g_strdup_printf("The %s%zu arenas of malloc (%s)",
                        count > SHOWN_ARENAS ? "largest of the " : "", count, allocator);
    report_table(report, title, ARENA_COLUMNS, arenas);
}

struct error *show_memory(const struct source *source, struct report *report)
{
    g_autoptr(json_t) memory = NULL;
    g_autoptr(json_t) spaces = NULL;
    g_autoptr(json_t) malloc = NULL;
    TRY(rows_query_one(source->database, sql_heap_memory, NO_VALUES, &memory));
    TRY(rows_query(source->database, sql_heap_spaces, NO_VALUES, &spaces));
    TRY(query_malloc(source, &malloc));
    report_member(report, "memory", memory);
    report_member(report, "spaces", spaces);
    report_member(report, "malloc", malloc);
    print_parts(report, memory);
    print_malloc(report, malloc);
    g_autofree char *of_garbage = formatted(format_size, memory, "garbage_external_size");
    if (row_integer(memory, "garbage_external_size") > NOTABLE_SIZE)
        report_note(report, "%s of the external memory is owned by garbage.", of_garbage);
    return NULL;
}

static void advise(json_t *row, const char *diagnosis, const char *remedy)
{
    json_object_set_new(row, "diagnosis", json_from_text(diagnosis));
    json_object_set_new(row, "remedy", json_from_text(remedy));
}

static void describe_fragmentation(json_t *row, const json_t *malloc, const char *size)
{
    const char *remedy = "Call malloc_trim(0) now and then, or preload jemalloc.";
    json_t *environment = json_object_get(row, "environment");
    if (g_strcmp0(row_text(malloc, "allocator"), "glibc") != 0) {
        remedy =
            "MALLOC_CONF=background_thread:true lets jemalloc give unused pages back while the "
            "program is idle.";
        json_object_set_new(environment, "MALLOC_CONF", json_string("background_thread:true"));
    } else if (json_array_size(row_value(malloc, "arenas")) > 2) {
        remedy = "Start the program with MALLOC_ARENA_MAX=2, call malloc_trim(0) now and then, or "
                 "preload jemalloc.";
        json_object_set_new(environment, "MALLOC_ARENA_MAX", json_string("2"));
    }
    advise(row,
           intern_printf("%s has been freed, but malloc keeps it resident. That is "
                         "fragmentation, not a leak.",
                         size),
           remedy);
}

static void describe_c_memory(json_t *row, const char *size)
{
    g_autofree char *type = formatted(format_plain, row, "type");
    if (row_integer(row, "owned_size") <= row_integer(row, "size") / 2)
        advise(row,
               intern_printf("Other blocks from malloc take %s, and objects own little of that.",
                             size),
               "The rows of the kind `malloc` in `top` show what holds them.");
    else
        advise(row,
               intern_printf("Other blocks from malloc take %s, and objects of the type %s own "
                             "about %s of that.",
                             size, type, size_text(row_integer(row, "type_size"))),
               "The column `external` of `top` shows what holds them.");
}

static void describe(json_t *row, const json_t *malloc)
{
    const char *part = row_text(row, "part");
    const char *size = size_text(row_integer(row, "size"));
    json_object_set_new(row, "environment", json_object());
    if (g_str_equal(part, "fragmentation"))
        describe_fragmentation(row, malloc, size);
    else if (g_str_equal(part, "c_memory"))
        describe_c_memory(row, size);
    else if (g_str_equal(part, "garbage"))
        advise(row, intern_printf("%s is garbage, which a full collection would free.", size),
               "That is usual between collections, and `explain` has a finding if it is far more "
               "than the settings allow for.");
    else if (g_str_equal(part, "free"))
        advise(row, intern_printf("The collector has %s with no objects in it.", size),
               "That is usual after a peak, and a compaction may give it back. Otherwise `stats` "
               "shows the "
               "settings that trade memory for speed.");
    else if (g_str_equal(part, "stacks"))
        advise(row, intern_printf("%s is in the stacks of threads and fibers.", size),
               "Look for deep recursion, or for many that never end: `why --type` shows what holds "
               "them.");
    else
        advise(row, intern_printf("%s is unexplained.", size),
               row_integer(malloc, "is_read")
                   ? "It was mapped directly, and not by the collector or malloc."
                   : "It includes all of malloc's memory, which gcwhy cannot read here.");
}

struct error *query_large_parts(const struct source *source, json_t **rows)
{
    g_autoptr(json_t) memory = NULL;
    g_autoptr(json_t) malloc = NULL;
    TRY(rows_query_one(source->database, sql_heap_memory, NO_VALUES, &memory));
    TRY(query_malloc(source, &malloc));
    int64_t unused =
        MAX(row_integer(memory, "free_size") - row_integer(memory, "non_resident_size"), 0) +
        row_integer(memory, "tables_size");
    TRY(rows_query(
        source->database, sql_heap_dominant,
        VALUES(value_integer(row_integer(memory, "unexplained_size")), value_integer(unused)),
        rows));
    for (size_t i = 0; i < json_array_size(*rows); i++)
        describe(json_array_get(*rows, i), malloc);
    return NULL;
}

struct error *show_dominant_part(const struct source *source, struct report *report)
{
    g_autoptr(json_t) rows = NULL;
    TRY(query_large_parts(source, &rows));
    json_t *dominant = json_array_get(rows, 0);
    if (dominant && row_integer(dominant, "size") <= row_integer(dominant, "reachable_size"))
        dominant = NULL;
    if (dominant) {
        const char *message =
            intern_printf("%s %s", row_text(dominant, "diagnosis"), row_text(dominant, "remedy"));
        json_object_set_new(dominant, "message", json_string(message));
        report_paragraph(report);
        report_printf(report, "Reachable objects and their buffers take %s. %s\n",
                      size_text(row_integer(dominant, "reachable_size")), message);
    }
    report_member(report, "dominant", dominant ?: json_null());
    return NULL;
}

void show_grown_part(struct report *report, const json_t *old, const json_t *new)
{
    const struct part *grown = NULL;
    int64_t most = NOTABLE_SIZE;
    /* Sources that were split differently, as by an earlier gcwhy, cannot be compared. */
    bool are_alike = row_has(old, "malloc_used_size") == row_has(new, "malloc_used_size") &&
                     row_has(old, "stack_size") == row_has(new, "stack_size");
    bool have_same_files = row_has(old, "shared_size") == row_has(new, "shared_size");
    for (const struct part *part = PARTS; are_alike && !g_str_equal(part->key, "resident");
         part++) {
        g_autofree char *key = g_strconcat(part->key, "_size", NULL);
        int64_t growth = MAX(row_integer(new, key), 0) - MAX(row_integer(old, key), 0);
        bool is_comparable =
            row_has(old, key) && (have_same_files || !g_str_equal(part->key, "file"));
        if (!part->is_subtracted && is_comparable && growth > most) {
            grown = part;
            most = growth;
        }
    }
    if (!are_alike)
        report_note(report, "Only one of the sources has its C memory, so their external sizes and "
                            "parts cannot be compared.");
    else if (!have_same_files)
        report_note(report,
                    "A core lacks most mapped files and all pages of zeros, so its resident "
                    "memory is lower than a process's.");
    g_autoptr(json_t) row =
        grown ? json_pack("{ss sI}", "part", grown->key, "size_change", (json_int_t)most)
              : json_null();
    report_member(report, "grown", row);
    if (!grown)
        return;
    g_autofree char *size = formatted(format_size, row, "size_change");
    report_paragraph(report);
    report_printf(report, "The part that grew the most, by %s, is `%s`%s%s.\n", size, grown->title,
                  grown->meaning ? ": " : "", grown->meaning ?: "");
}
