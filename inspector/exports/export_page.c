/* Exports a source as an HTML page: a list of findings, then the reports' tables and charts. */
#include "inspector/exports/page_stacks.h"
#include "inspector/findings/findings.h"
#include "inspector/output/html.h"
#include "sql/embedded.h"

/* What has been written so far. */
struct outline {
    GString *links;
    GString *summary; /* lists the sections for text */
    json_t *names;    /* lists the sections for JSON */
    size_t notes_shown;
};

/* A finding links to the section that has its figures. The link also selects the measure by which
 * the finding's site ranks first. */
static const struct evidence {
    const char *rule, *section, *measure;
} EVIDENCE[] = {
    {"allocation", "stacks", "allocated"},
    {"promotion", "stacks", "promoted"},
    {"trigger", "stacks", "collections"},
    {"overhead", "stacks", "collections"},
    {"explicit", "stacks", "time"},
    {"holder", "heap"},
    {"growth", "growth"},
    {"resident_growth", "timeline"},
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

static void append_evidence_link(GString *html, const char *rule)
{
    for (const struct evidence *each = EVIDENCE; each < EVIDENCE + G_N_ELEMENTS(EVIDENCE); each++)
        if (g_str_equal(rule, each->rule))
            g_string_append_printf(
                html, "<p><a href=\"#%s\" data-measure=\"%s\">Show it on this page</a></p>\n",
                each->section, each->measure ?: "");
}

static void append_finding(GString *html, const json_t *finding)
{
    html_append_element(g_string_append(html, "<li>"), "h3", row_text(finding, "diagnosis"));
    append_each(g_string_append(html, "<ul>\n"), "li", row_value(finding, "evidence"));
    g_string_append(html, "</ul>\n");
    append_step(html, "Next", "span", row_text(finding, "next_step"));
    append_step(html, "A setting, not yet tried", "code",
                row_optional_text(row_value(finding, "setting"), "line"));
    append_step(html, "For more", "code", row_text(finding, "command"));
    append_evidence_link(html, row_text(finding, "rule"));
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

static struct error *add_pauses(const struct page *page)
{
    TRY(show_pause_summary(page->source, page->invocation));
    TRY(show_pause_histogram(page->source, page->report));
    return show_worst_pauses(page->source, page->invocation);
}

enum content {
    HAS_ANYTHING = 1 << 0,
    HAS_PROCESSES = 1 << 1, /* more than one */
    HAS_PAUSES = 1 << 2,
    HAS_STACKS = 1 << 3,
    HAS_HEAP = 1 << 4,
    HAS_EARLIER_HEAP = 1 << 5,
    HAS_COUNTERS = 1 << 6,
};

static const struct section {
    const char *name, *title;
    enum content needs;
    struct error *(*add)(const struct page *page);
} SECTIONS[] = {
    {"findings", "Findings", HAS_ANYTHING, add_findings},
    {"processes", "Processes", HAS_PROCESSES, page_add_processes},
    {"timeline", "Over time", HAS_PAUSES, page_add_timeline},
    {"stacks", "Stacks", HAS_STACKS, page_add_stacks},
    {"sites", "Sites", HAS_STACKS, page_add_sites},
    {"pauses", "All pauses", HAS_PAUSES, add_pauses},
    {"heap", "What retains memory", HAS_HEAP, page_add_holders},
    {"growth", "Growth between snapshots", HAS_EARLIER_HEAP, page_add_growth},
    {"memory", "Parts of memory", HAS_HEAP, page_add_memory_parts},
    {"counters", "Counters and settings", HAS_COUNTERS, page_add_counters},
};

/* The notes are shared with the shell's reports, where they name the options that select other
 * rows. A page's reader has no command line, so this drops each sentence or clause with such an
 * option. */
static char *without_options(const char *note)
{
    g_auto(GStrv) clauses = g_regex_split_simple("(?<=[.;]) ", note, 0, 0);
    GString *text = g_string_new(NULL);
    for (char **clause = clauses; *clause; clause++) {
        if (!g_regex_match_simple("--(limit|process|by)\\b", *clause, 0, 0))
            g_string_append_printf(text, "%s%s", text->len ? " " : "", *clause);
        else if (g_str_has_suffix(text->str, ";"))
            text->str[text->len - 1] = '.';
    }
    return g_string_free(text, false);
}

/* Each note is shown in the first section that it applies to. */
static void add_new_notes(const struct page *page, struct outline *outline)
{
    const json_t *notes = page->report->notes;
    for (; outline->notes_shown < json_array_size(notes); outline->notes_shown++) {
        g_autofree char *note =
            without_options(json_string_value(json_array_get(notes, outline->notes_shown)));
        if (*note)
            html_append_element(page->body, "aside", note);
    }
}

static struct error *add_section(const struct page *page, struct outline *outline,
                                 const struct section *section)
{
    g_string_append_printf(outline->summary, "%s%s",
                           json_array_size(outline->names) ? ", " : "a page with ", section->name);
    json_array_append_new(outline->names, json_string(section->name));
    g_string_append_printf(outline->links, "<a href=\"#%s\">%s</a> ", section->name,
                           section->title);
    g_string_append_printf(page->body, "<section id=\"%s\">\n<h2>%s</h2>\n", section->name,
                           section->title);
    TRY(section->add(page));
    add_new_notes(page, outline);
    g_string_append(page->body, "</section>\n");
    return NULL;
}

static struct error *find_content(const struct source *source, unsigned *content)
{
    g_autoptr(json_t) has = NULL;
    TRY(rows_query_one(source->database, sql_page_contents, NO_VALUES, &has));
    bool has_pauses = has_history(source) && row_integer(has, "pauses");
    *content =
        HAS_ANYTHING | (row_integer(source->overview, "processes") > 1 ? HAS_PROCESSES : 0) |
        (has_pauses ? HAS_PAUSES | HAS_STACKS : 0) |
        (row_integer(has, "collections") || has_samples(source) ? HAS_STACKS : 0) |
        (source->chosen_snapshot ? HAS_HEAP : 0) |
        (source->chosen_snapshot && row_integer(has, "earlier_heap") ? HAS_EARLIER_HEAP : 0) |
        (row_integer(has, "counters") ? HAS_COUNTERS : 0);
    return NULL;
}

static struct error *fill_page(struct page *page, struct outline *outline)
{
    TRY(findings_prepare(page->source, page->invocation));
    unsigned content = 0;
    TRY(find_content(page->source, &content));
    TRY(page_list_processes(page));
    if (content & HAS_STACKS)
        TRY(page_stacks_read(page, &page->stacks));
    for (size_t i = 0; i < G_N_ELEMENTS(SECTIONS); i++)
        if (content & SECTIONS[i].needs)
            TRY(add_section(page, outline, &SECTIONS[i]));
    /* Allocations are drawn with the stacks, but users' scripts look for this name in the JSON. */
    if (has_samples(page->source))
        json_array_append_new(outline->names, json_string("allocations"));
    return NULL;
}

static void write_page(const struct page *page, const char *links, gzFile file)
{
    enum { MAX_WARNINGS = 50 };
    const struct report *report = page->report;
    g_autofree char *subject = describe_source(page->source);
    g_autoptr(GString) whole = g_string_new("<header>\n<h1>Garbage collection report</h1>\n");
    html_append_element(whole, "p", subject);
    g_string_append_printf(whole, "<nav>%s</nav>\n</header>\n<div role=\"alert\">\n", links);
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
    page_write(file, title, whole->str, page->data);
}

static void page_clear(struct page *page)
{
    json_decref(page->data);
    json_decref(page->processes);
    g_clear_pointer(&page->listed_slots, g_hash_table_unref);
    g_clear_pointer(&page->stacks, page_stacks_destroy);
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
    struct outline outline = {links, job->summary, json_array()};
    json_object_set_new(job->contents, "sections", outline.names);
    __attribute__((cleanup(page_clear))) struct page page = {job->source, &invocation, report,
                                                             report->html, json_object()};
    TRY(fill_page(&page, &outline));
    write_page(&page, links->str, job->file);

    json_array_clear(outer->warnings);
    json_array_extend(outer->warnings, report->warnings);
    return NULL;
}
