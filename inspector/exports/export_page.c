/* Exports a source as an HTML page: a list of findings, then the reports' tables and charts. */
#include "inspector/exports/export.h"

#include "inspector/exports/page.h"
#include "inspector/findings/findings.h"
#include "inspector/output/html.h"
#include "inspector/reports/memory.h"
#include "sql/embedded.h"
#include "sql/heap_tables.h"

enum { MAX_LISTED_PROCESSES = 8 };

struct page {
    struct source *source;
    const struct invocation *invocation; /* its report renders as HTML */
    GString *body, *links;
    GString *summary; /* lists the sections for text */
    json_t *names;    /* lists the sections for JSON */
    size_t notes_shown;
};

static void append_each(GString *html, const char *tag, const json_t *texts)
{
    for (size_t i = 0; i < json_array_size(texts); i++)
        html_append_element(html, tag, json_string_value(json_array_get(texts, i)));
}

static void append_step(GString *html, const char *title, const char *tag, const char *text)
{
    if (!text)
        return;
    g_string_append_printf(html, "<p><b>%s:</b> ", title);
    html_append_element(html, tag, text);
    g_string_append(html, "</p>\n");
}

static void append_finding(GString *html, const json_t *finding)
{
    html_append_element(g_string_append(html, "<li>"), "h3", row_text(finding, "diagnosis"));
    append_each(g_string_append(html, "<ul>\n"), "li", row_value(finding, "evidence"));
    g_string_append(html, "</ul>\n");
    append_step(html, "Next", "span", row_text(finding, "next_step"));
    append_step(html, "Not yet tried", "code",
                row_optional_text(row_value(finding, "setting"), "line"));
    append_step(html, "For more", "code", row_text(finding, "command"));
}

static struct error *add_findings(const struct page *page)
{
    g_autoptr(json_t) explanation = NULL;
    TRY(findings_explain(page->source, page->invocation, &explanation));
    append_each(page->body, "p", row_value(explanation, "summary"));
    if (row_has(explanation, "verdict"))
        html_append_element(page->body, "h3", row_text(explanation, "verdict"));
    const json_t *findings = row_value(explanation, "findings");
    g_string_append(page->body, "<ol>\n");
    for (size_t i = 0; i < json_array_size(findings); i++)
        append_finding(page->body, json_array_get(findings, i));
    g_string_append(page->body, "</ol>\n");
    return NULL;
}

static struct error *add_flame_graph(const struct page *page, const struct profile_kind *kind)
{
    CLEANUP(profile) struct profile *profile = NULL;
    TRY(build_profile(page->source, page->invocation, kind, &profile));
    if (profile->total > 0)
        page_add_flame_graph(page->body, profile, profile_mark(page->source, kind));
    return NULL;
}

static struct error *add_stacks(const struct page *page)
{
    return add_flame_graph(page, &PAUSES_PROFILE);
}

static struct error *add_timeline(const struct page *page)
{
    struct report *report = page->invocation->report;
    if (row_integer(page->source->overview, "histories") > TIMELINE_PROCESSES)
        report_note(report, "Memory is drawn for the %d processes that paused most.",
                    TIMELINE_PROCESSES);
    TRY(note_lost_events(page->source, report, "The charts cover"));
    return page_add_timeline(page->body, page->source->database,
                             profile_mark(page->source, &PAUSES_PROFILE));
}

static struct error *add_pauses(const struct page *page)
{
    TRY(show_pause_summary(page->source, page->invocation));
    TRY(show_pause_histogram(page->source, page->invocation->report));
    return show_worst_pauses(page->source, page->invocation);
}

static struct error *add_sites(const struct page *page)
{
    return show_sites(page->source, page->invocation);
}

static struct error *add_allocations(const struct page *page)
{
    if (filters_events(page->invocation->options))
        report_note(page->invocation->report,
                    "Samples have no times, so these are of the whole recording.");
    TRY(add_flame_graph(page, &ALLOCATIONS_PROFILE));
    return show_allocations(page->source, page->invocation);
}

static struct error *add_heap(const struct page *page)
{
    show_heap_heading(page->source, page->invocation->report);
    TRY(show_dominant_part(page->source, page->invocation->report));
    TRY(add_flame_graph(page, &RETAINED_PROFILE));
    TRY(show_holders(page->source, page->invocation));
    return show_census(page->source, page->invocation);
}

/* This section must come last, since it changes which snapshots are chosen. */
static struct error *add_counters(const struct page *page)
{
    g_autoptr(json_t) in_progress = NULL;
    TRY(scope_choose_snapshots(page->source->database, "counters"));
    TRY(query_in_progress(page->source, &in_progress));
    show_in_progress(page->invocation->report, in_progress);
    return show_processes(page->source, page->invocation->report);
}

enum content { HAS_HISTORY = 1, HAS_PAUSES = 2, HAS_SAMPLES = 4, HAS_HEAP = 8, HAS_COUNTERS = 16 };

static const struct section {
    const char *name, *title;
    enum content needs;
    struct error *(*add)(const struct page *page);
} SECTIONS[] = {
    {"stacks", "GC time by stack", HAS_PAUSES, add_stacks},
    {"timeline", "Over time", HAS_PAUSES, add_timeline},
    {"pauses", "Pauses", HAS_PAUSES, add_pauses},
    {"sites", "Sites", HAS_HISTORY, add_sites},
    {"allocations", "Allocations", HAS_SAMPLES, add_allocations},
    {"heap", "What retains memory", HAS_HEAP, add_heap},
    {"counters", "Counters and settings", HAS_COUNTERS, add_counters},
};

/* Each note is shown in the first section that it applies to. */
static void add_new_notes(struct page *page)
{
    const json_t *notes = page->invocation->report->notes;
    for (; page->notes_shown < json_array_size(notes); page->notes_shown++)
        html_append_element(page->body, "aside",
                            json_string_value(json_array_get(notes, page->notes_shown)));
}

static struct error *add_section(struct page *page, const struct section *section)
{
    json_array_append_new(page->names, json_string(section->name));
    g_string_append_printf(page->summary, ", %s", section->name);
    g_string_append_printf(page->links, "<a href=\"#%s\">%s</a> ", section->name, section->title);
    g_string_append_printf(page->body, "<section id=\"%s\">\n<h2>%s</h2>\n", section->name,
                           section->title);
    TRY(section->add(page));
    add_new_notes(page);
    g_string_append(page->body, "</section>\n");
    return NULL;
}

/* Applies the scope, chooses a heap if there is one, and finds which sections have content. */
static struct error *find_content(struct source *source, const struct invocation *invocation,
                                  unsigned *content)
{
    TRY(findings_prepare(source, invocation));
    TRY(heap_tables_hide_data(source->database));
    g_autoptr(json_t) has = NULL;
    TRY(rows_query_one(source->database, sql_page_contents, NO_VALUES, &has));
    bool are_few = row_integer(source->overview, "processes") <= MAX_LISTED_PROCESSES;
    *content = (has_history(source) ? HAS_HISTORY : 0) | (has_samples(source) ? HAS_SAMPLES : 0) |
               (row_integer(has, "pauses") ? HAS_PAUSES : 0) |
               (source->chosen_snapshot ? HAS_HEAP : 0) |
               (row_integer(has, "counters") && are_few ? HAS_COUNTERS : 0);
    return NULL;
}

static struct error *fill_page(struct page *page)
{
    unsigned content = 0;
    TRY(find_content(page->source, page->invocation, &content));
    g_string_append(page->body, "<section id=\"findings\">\n<h2>Findings</h2>\n");
    TRY(add_findings(page));
    add_new_notes(page);
    g_string_append(page->body, "</section>\n");
    for (size_t i = 0; i < G_N_ELEMENTS(SECTIONS); i++)
        if (content & SECTIONS[i].needs)
            TRY(add_section(page, &SECTIONS[i]));
    return NULL;
}

static void write_page(const struct page *page, gzFile file)
{
    enum { MAX_WARNINGS = 50 };
    const struct report *report = page->invocation->report;
    g_autofree char *subject = describe_source(page->source);
    g_autoptr(GString) whole = g_string_new("<header>\n<h1>Garbage collection report</h1>\n");
    html_append_element(whole, "p", subject);
    g_string_append_printf(whole, "<nav>%s</nav>\n</header>\n<div role=\"alert\">\n",
                           page->links->str);
    size_t warnings = json_array_size(report->warnings);
    for (size_t i = 0; i < MIN(warnings, MAX_WARNINGS); i++) {
        g_autofree char *text =
            g_strconcat("Warning: ", json_string_value(json_array_get(report->warnings, i)), NULL);
        html_append_element(whole, "p", text);
    }
    if (warnings > MAX_WARNINGS)
        g_string_append_printf(whole, "<p>And %zu more.</p>\n", warnings - MAX_WARNINGS);
    g_string_append_printf(whole, "</div>\n%s", page->body->str);
    g_autofree char *title = g_strconcat("gcwhy: ", subject, NULL);
    page_write(file, title, whole->str);
}

struct error *export_page(const struct export_job *job)
{
    TRY(source_load(job->source, (struct needs){HISTORY_OPTIONAL, FINDINGS_PARTS}));

    struct report *outer = job->invocation->report;
    CLEANUP(report) struct report *report = report_create(outer->console, RENDER_HTML);
    json_array_extend(report->notes, outer->notes);
    json_array_extend(report->warnings, outer->warnings);
    struct options options = *job->invocation->options;
    options.wants_json = false; /* --json would lift the limits on rows */
    struct invocation invocation = {&options, report, job->invocation->debugger};
    g_autoptr(GString) links = g_string_new(NULL);
    struct page page = {job->source, &invocation,  report->html,
                        links,       job->summary, json_pack("[s]", "findings")};
    json_object_set_new(job->contents, "sections", page.names);
    g_string_append(job->summary, "a page with findings");
    TRY(fill_page(&page));
    write_page(&page, job->file);

    json_array_clear(outer->warnings);
    json_array_extend(outer->warnings, report->warnings);
    return NULL;
}
