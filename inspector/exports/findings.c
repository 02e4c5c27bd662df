/* Writes the sentences at the top of the HTML page, which say what stands out in a source. */
#include "inspector/exports/export.h"
#include "inspector/output/html.h"
#include "sql/embedded.h"

/* Fills a template from a row. In "{t:pause_ns}", the letter picks a format from KINDS, and the
 * rest is the row's key. */
static void append_sentence(GString *html, const json_t *row, const char *sentence)
{
    static const struct {
        formatter *format;
        const char *tag;
    } KINDS[] = {
        ['n'] = {format_plain, "b"},    ['t'] = {format_duration, "b"},
        ['z'] = {format_size, "b"},     ['p'] = {format_share, "b"},
        ['s'] = {format_site, "code"},  ['h'] = {format_holder, "code"},
        ['c'] = {format_plain, "code"}, ['w'] = {format_or_blank, "span"},
        ['d'] = {format_date, "span"},
    };
    g_string_append(html, "<li>");
    for (const char *open; (open = strchr(sentence, '{')); sentence = strchr(open, '}') + 1) {
        size_t kind = (unsigned char)open[1];
        const char *key_start = open + strlen("{t:");
        g_autofree char *key = g_strndup(key_start, strcspn(key_start, "}"));
        g_autofree char *text = formatted(KINDS[kind].format, row, key);
        g_string_append_printf(html, "%.*s<%s>", (int)(open - sentence), sentence, KINDS[kind].tag);
        html_append_text(html, text);
        g_string_append_printf(html, "</%s>", KINDS[kind].tag);
    }
    g_string_append_printf(html, "%s</li>\n", sentence);
}

static void add_qualifiers(json_t *row, const struct source *source)
{
    bool are_bounds = row_integer(source->overview, "times_are_lower_bounds") ||
                      row_integer(source->overview, "unseen_collections") > 0;
    bool are_estimates = row_integer(source->overview, "samples_are_estimates");
    json_object_set_new(row, "at_least", json_string(are_bounds ? "at least " : ""));
    json_object_set_new(row, "about", json_string(are_estimates ? "about " : ""));
}

/* Fills the sentence from the query's first row. Adds nothing if there is no row. */
static struct error *add_finding(GString *html, const struct source *source, const char *sql,
                                 const char *sentence)
{
    g_autoptr(json_t) rows = NULL;
    TRY(rows_query(source->database, sql, NO_VALUES, &rows));
    json_t *row = json_array_get(rows, 0);
    if (!row)
        return NULL;
    add_qualifiers(row, source);
    append_sentence(html, row, sentence);
    return NULL;
}

static struct error *add_pause_findings(GString *html, const struct source *source,
                                        const struct options *options)
{
    g_autoptr(json_t) summary = NULL;
    TRY(query_pause_summary(source, options, &summary));
    add_qualifiers(summary, source);
    bool is_empty = row_integer(summary, "pauses") == 0 && row_integer(summary, "collections") == 0;
    bool has_unseen = row_integer(source->overview, "unseen_collections") > 0;
    if (filters_events(options))
        append_sentence(
            html, summary,
            is_empty ? "No event matches the filters."
                     : "What follows of collections and pauses covers only those that the filters "
                       "select.");
    else if (is_empty)
        append_sentence(html, summary,
                        has_unseen ? "The recorder saw none of the collections."
                                   : "The collector did not run in {t:window_ns}.");
    if (is_empty)
        return NULL;

    g_autoptr(GString) sentence = g_string_new(NULL);
    g_string_printf(sentence,
                    "The collector ran %s{n:collections} collection%s, and paused the program for "
                    "{w:at_least}{t:pause_ns} in all.",
                    has_unseen ? "at least " : "", plural(row_integer(summary, "collections")));
    if (row_has(summary, "wall_share") && count_missing_events(source) == 0)
        g_string_append_printf(
            sentence, " Pauses took {w:at_least}{p:wall_share} of {t:window_ns} wall time%s.",
            row_integer(source->overview, "histories") > 1 ? ", added up over the processes" : "");
    if (row_has(summary, "busy_wall_share") && count_missing_events(source) == 0)
        g_string_append(sentence, " Without the {n:idle_processes} that hardly paused, they took "
                                  "{w:at_least}{p:busy_wall_share}.");
    append_sentence(html, summary, sentence->str);
    return NULL;
}

static struct error *add_history_findings(GString *html, const struct source *source,
                                          const struct options *options)
{
    TRY(add_pause_findings(html, source, options));
    g_autofree char *by_pause = statement_nest(sql_findings_top_site, "pause_ns");
    g_autofree char *by_count = statement_nest(sql_findings_top_site, "collections");
    TRY(add_finding(
        html, source, by_pause,
        "{s:function} paid for the most pause time: {w:at_least}{t:amount}, or {p:share}."));
    TRY(add_finding(html, source, by_count,
                    "{s:function} triggered the most collections: {n:amount}, or {p:share}."));
    g_autofree char *advice = NULL;
    TRY(advise_on_few_collections(source, &advice));
    if (advice)
        html_append_element(html, "li", advice);
    TRY(add_finding(html, source, sql_findings_longest,
                    "The longest pause took {w:at_least}{t:max_pause_ns}, in {s:function}."));
    TRY(add_finding(html, source, sql_findings_explicit,
                    "The program asked for {n:collections} of the collections itself, which cost "
                    "{p:share} of the pause time."));
    return add_finding(html, source, sql_findings_allocations,
                       "{s:function} allocated the most: {w:about}{z:bytes}, or {p:share}.");
}

static struct error *add_heap_findings(GString *html, const struct source *source)
{
    g_autofree char *size =
        g_strconcat(row_has(source->chosen_snapshot, "taken_at") ? "On {d:taken_at}, the" : "The",
                    " heap of process {w:pid} had {n:count} reachable objects, which took {z:size} "
                    "with their external memory, and {z:garbage_size} of garbage.",
                    NULL);
    TRY(add_finding(html, source, sql_findings_heap, size));
    TRY(add_finding(html, source, sql_findings_uncertain,
                    "Guesses alone hold {n:count} of those objects, which may be garbage."));
    TRY(add_finding(html, source, sql_findings_holder,
                    "{h:name} retains the most: {z:size}, or {p:share}."));
    g_autofree char *largest_type = statement_nest(sql_findings_type, sql_heap_types);
    return add_finding(html, source, largest_type,
                       "The type that takes the most is {c:type}, with {p:share}.");
}

struct error *append_findings(GString *html, const struct source *source,
                              const struct options *options)
{
    if (has_history(source))
        TRY(add_history_findings(html, source, options));
    if (source->chosen_snapshot)
        TRY(add_heap_findings(html, source));
    g_autofree char *trigger = statement_nest(sql_findings_trigger, sql_in_progress);
    TRY(add_finding(html, source, trigger,
                    "A collection was in progress, triggered by {s:function}."));
    if (!has_history(source))
        append_sentence(
            html, NULL,
            "There is no history of collections, so their sites and pauses are unknown. "
            "<code>gcwhy record</code> and <code>gcwhy run</code> keep one.");
    return NULL;
}
