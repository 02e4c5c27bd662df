#include "inspector/reports/allocated_at.h"

#include "inspector/reports/allocation_parts.h"
#include "inspector/reports/sections.h"
#include "inspector/source/holder_names.h"

void format_allocated_at(GString *out, const json_t *row, const char *key)
{
    const json_t *site = json_array_get(row_value(row, key), 0);
    if (!site)
        return;
    format_part_share(out, site, "share");
    const char *file = row_text(site, "file");
    g_autofree char *name = file ? g_path_get_basename(file) : NULL;
    if (name && *file == '<' && *name != '<' && g_str_has_suffix(name, ">"))
        name[strlen(name) - 1] = '\0'; /* the end of a path in brackets, as in <internal:a/b.rb> */
    append_printable(g_string_append_c(out, ' '), name ?: row_text(site, "function") ?: NO_STACK);
    if (file && row_integer(site, "line"))
        g_string_append_printf(out, ":%ld", row_integer(site, "line"));
    append_few_samples_mark(out, site);
}

/* The rows' ids are their key `id`, or else their indices. */
static struct error *add_sites(const struct source *source, struct report *report,
                               const GArray *objects, json_t *rows)
{
    g_autoptr(json_t) summary = NULL;
    g_autoptr(json_t) sites = NULL;
    TRY(allocation_parts_create(source, &summary));
    if (row_integer(summary, "is_known")) {
        if (objects)
            TRY(allocation_parts_add_retainers(source, objects));
        TRY(allocation_parts_sites(source, objects ? "retainer" : "holder", &sites));
        note_allocation_parts(report, summary);
    }
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        json_t *parts = parts_of_id(sites, objects ? (int64_t)i : row_integer(row, "id"));
        uint64_t size = (uint64_t)row_integer(row, "retained_size") +
                        (uint64_t)row_integer(row, "retained_external_size");
        json_object_set_new(row, "allocated_at",
                            sites ? parts_largest(parts, (int64_t)size, summary) : json_null());
        json_object_del(row, "id");
    }
    return NULL;
}

struct error *allocated_at_holders(const struct source *source, struct report *report, json_t *rows)
{
    return add_sites(source, report, NULL, rows);
}

struct error *allocated_at_objects(const struct source *source, struct report *report,
                                   const GArray *objects, json_t *rows)
{
    return add_sites(source, report, objects, rows);
}

static void format_samples(GString *out, const json_t *row, const char *key)
{
    format_plain(out, row, key);
    append_few_samples_mark(out, row);
}

static struct error *show_sites_table(const struct source *source,
                                      const struct invocation *invocation, const char *title,
                                      const json_t *sites)
{
    static const struct column COLUMNS[] = {
        {"size", "bytes", format_marked_size, COLUMN_RIGHT},
        {"share", "share", format_part_share, COLUMN_RIGHT},
        {"samples", "samples", format_samples, COLUMN_RIGHT},
        {"site", "function", format_site},
        {0},
    };
    report_member(invocation->report, "allocated_at", sites);
    if (json_array_size(sites) > 0)
        TRY(use_relative_paths(source, invocation));
    else if (json_is_array(sites))
        report_note(invocation->report, "None of this memory has a known allocation site.");
    report_table(invocation->report, title, COLUMNS, sites);
    return NULL;
}

struct error *show_allocated_at_object(const struct source *source,
                                       const struct invocation *invocation, object_id object)
{
    const struct heap *heap = source->heap;
    if (!(heap->flags[object] & OBJECT_IS_REACHED))
        return show_sites_table(source, invocation, NULL, json_null());
    g_autoptr(GArray) objects = g_array_new(false, false, sizeof(object_id));
    g_array_append_val(objects, object);
    g_autoptr(json_t) rows =
        json_pack("[{sI si}]", "retained_size", (json_int_t)heap_retained_total(heap, object),
                  "retained_external_size", 0);
    TRY(add_sites(source, invocation->report, objects, rows));
    return show_sites_table(source, invocation, "What it retains was allocated at",
                            row_value(json_array_get(rows, 0), "allocated_at"));
}

struct error *show_allocated_at_holder(const struct source *source,
                                       const struct invocation *invocation, object_id object)
{
    const struct heap *heap = source->heap;
    g_autoptr(json_t) summary = NULL;
    TRY(allocation_parts_create(source, &summary));
    if (!row_integer(summary, "is_known"))
        return show_sites_table(source, invocation, NULL, json_null());
    g_autoptr(json_t) of_name = NULL;
    TRY(allocation_parts_sites(source, "holder name", &of_name));
    struct holder holder = holder_named(heap, heap_holder(heap, heap->holder_of[object])->name);
    g_autoptr(json_t) sites =
        parts_largest(json_object_get(of_name, holder.name),
                      (int64_t)(holder.retained_size + holder.retained_external_size), summary);
    note_allocation_parts(invocation->report, summary);
    g_autoptr(GString) title = g_string_new("What ");
    append_printable(title, holder.name);
    g_string_append(title, " retains was allocated at");
    return show_sites_table(source, invocation, title->str, sites);
}

static uint64_t size_of_types(const struct heap *heap, const bool *is_wanted)
{
    uint64_t size = 0;
    for (object_id object = 0; object < heap->count; object++) {
        if (heap->flags[object] & OBJECT_IS_REACHED && is_wanted[heap->types[object]])
            size += heap_size_of(heap, object) + heap_external_size(heap, object);
    }
    return size;
}

struct error *show_allocated_at_types(const struct source *source,
                                      const struct invocation *invocation, const bool *is_wanted)
{
    const struct heap *heap = source->heap;
    g_autoptr(json_t) summary = NULL;
    TRY(allocation_parts_create(source, &summary));
    if (!row_integer(summary, "is_known"))
        return show_sites_table(source, invocation, NULL, json_null());
    g_autoptr(json_t) of_type = NULL;
    TRY(allocation_parts_sites(source, "type", &of_type));
    g_autoptr(json_t) sums = json_object();
    for (size_t i = 0; i < heap->type_names->len; i++) {
        if (!is_wanted[i])
            continue;
        parts_sum_by_site(sums, json_object_get(of_type, heap->type_names->pdata[i]), 1, SITE_LINE);
        json_object_del(of_type, heap->type_names->pdata[i]); /* two types may have one name */
    }
    note_allocation_parts(invocation->report, summary);
    g_autoptr(json_t) sites = parts_largest(sums, (int64_t)size_of_types(heap, is_wanted), summary);
    return show_sites_table(source, invocation,
                            "The reachable objects of that type were allocated at", sites);
}
