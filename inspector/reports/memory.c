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
    {"uncertain", "uncertain", "may be garbage: no exact root holds it"},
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
    {"jit", "JIT code"},
    {"unexplained", "unexplained", "the rest"},
    {"resident", "resident", "the sum of the rows above"},
    {"shared", "shared", "of that: other processes map it too"},
};

static void print_parts(struct report *report, const json_t *memory)
{
    g_autoptr(json_t) rows = json_array();
    for (const struct part *part = PARTS; part < PARTS + G_N_ELEMENTS(PARTS); part++) {
        g_autofree char *size = g_strconcat(part->key, "_size", NULL);
        g_autofree char *count = g_strconcat(part->key, "_count", NULL);
        if (part->is_shown_if_zero || row_integer(memory, size))
            json_array_append_new(rows,
                                  json_pack("{ss sO? sO? ss? si}", "part", part->title, "size",
                                            json_object_get(memory, size), "count",
                                            json_object_get(memory, count), "meaning",
                                            part->meaning, "is_subtracted", part->is_subtracted));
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
                    "gcwhy cannot read this program's malloc (%s). Its blocks have no owners, and "
                    "both they and its free space count as unexplained.",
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

static const char *remedy_for_fragmentation(const json_t *malloc)
{
    if (g_strcmp0(row_text(malloc, "allocator"), "glibc") != 0)
        return "MALLOC_CONF=background_thread:true lets jemalloc give unused pages back while the "
               "program is idle.";
    if (json_array_size(row_value(malloc, "arenas")) > 2)
        return "Start the program with MALLOC_ARENA_MAX=2, call malloc_trim(0) now and then, or "
               "preload jemalloc.";
    return "Call malloc_trim(0) now and then, or preload jemalloc.";
}

static char *describe_c_memory(const json_t *dominant, const char *size)
{
    if (2 * row_integer(dominant, "owned_size") <= row_integer(dominant, "size"))
        return g_strdup_printf(
            "Other blocks from malloc take %s, and objects own little of that. The rows "
            "of the kind `malloc` in `top` show what holds them.",
            size);
    g_autofree char *type = formatted(format_plain, dominant, "type");
    g_autofree char *of_type = formatted(format_size, dominant, "type_size");
    return g_strdup_printf(
        "Other blocks from malloc take %s, and objects of the type %s own about %s of that. "
        "The column `external` of `top` shows what holds them.",
        size, type, of_type);
}

static char *describe(const json_t *dominant, const json_t *malloc)
{
    const char *part = row_text(dominant, "part");
    g_autofree char *size = formatted(format_size, dominant, "size");
    if (g_str_equal(part, "fragmentation"))
        return g_strdup_printf("%s has been freed, but malloc keeps it resident. That is "
                               "fragmentation, not a leak. %s",
                               size, remedy_for_fragmentation(malloc));
    if (g_str_equal(part, "c_memory"))
        return describe_c_memory(dominant, size);
    if (g_str_equal(part, "garbage"))
        return g_strdup_printf(
            "%s is garbage, which a full collection would free. `stats` shows the "
            "settings that decide how often the collector runs.",
            size);
    if (g_str_equal(part, "free"))
        return g_strdup_printf(
            "The collector has %s with no objects in it. That is usual after a "
            "peak, and a compaction may give it back. Otherwise `stats` shows the "
            "settings that trade memory for speed.",
            size);
    if (g_str_equal(part, "stacks"))
        return g_strdup_printf(
            "%s is in the stacks of threads and fibers. Look for deep recursion, "
            "or for many that never end: `why --type` shows what holds them.",
            size);
    return g_strdup_printf("%s is unexplained. It %s.", size,
                           row_integer(malloc, "is_read")
                               ? "was mapped directly, and not by the collector or malloc"
                               : "includes all of malloc's memory, which gcwhy cannot read here");
}

struct error *show_dominant_part(const struct source *source, struct report *report)
{
    g_autoptr(json_t) memory = NULL;
    g_autoptr(json_t) malloc = NULL;
    g_autoptr(json_t) rows = NULL;
    TRY(rows_query_one(source->database, sql_heap_memory, NO_VALUES, &memory));
    TRY(query_malloc(source, &malloc));
    int64_t unused =
        MAX(row_integer(memory, "free_size") - row_integer(memory, "non_resident_size"), 0) +
        row_integer(memory, "tables_size");
    TRY(rows_query(
        source->database, sql_heap_dominant,
        VALUES(value_integer(row_integer(memory, "unexplained_size")), value_integer(unused)),
        &rows));
    json_t *dominant = json_array_get(rows, 0);
    if (dominant) {
        g_autofree char *reachable = formatted(format_size, dominant, "reachable_size");
        g_autofree char *message = describe(dominant, malloc);
        json_object_set_new(dominant, "message", json_from_text(message));
        report_paragraph(report);
        report_printf(report, "Reachable objects and their buffers take %s. %s\n", reachable,
                      message);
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
