#include "inspector/commands/findings.h"

#include "inspector/output/html.h"
#include "inspector/source/heap_source.h"
#include "sql/embedded.h"

/* Fills a sentence from a row: "{t:pause_ns}" is that member as a time. The other letters are for a
 * number, size, percentage, date, site, holder, piece of code and word. */
static void say(GString *html, const json_t *row, const char *sentence)
{
    static const struct {
        formatter *format;
        const char *tag;
    } KINDS[] = {
        ['n'] = {format_plain, "b"},    ['t'] = {format_duration, "b"},
        ['z'] = {format_size, "b"},     ['p'] = {format_share, "b"},
        ['s'] = {format_site, "code"},  ['h'] = {format_holder, "code"},
        ['c'] = {format_plain, "code"}, ['w'] = {format_remark, "span"},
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

/* Says nothing if the query has no row. */
static struct error *say_first(GString *html, const struct source *source, const char *sql,
                               const char *sentence)
{
    g_autoptr(json_t) row = NULL;
    TRY(rows_query_one(source->database, sql, NO_VALUES, &row));
    if (json_object_size(row) == 0)
        return NULL;
    add_qualifiers(row, source);
    say(html, row, sentence);
    return NULL;
}

/* The site with the most of a column, over all processes. */
static struct error *say_top_site(GString *html, const struct source *source, const char *column,
                                  const char *sentence)
{
    g_autofree char *sql = g_strdup_printf(
        "SELECT function, file, line, via, sum(%s) AS amount, sum(collections) AS collections,"
        " sum(inexact) AS inexact, min(exact) AS exact,"
        " 1.0 * sum(%s) / sum(sum(%s)) OVER () AS share FROM gc_sites"
        " GROUP BY function, file, line, via HAVING amount > 0 ORDER BY amount DESC LIMIT 1",
        column, column, column);
    return say_first(html, source, sql, sentence);
}

static struct error *say_pause_time(GString *html, const struct source *source,
                                    const struct options *options)
{
    g_autoptr(json_t) summary = NULL;
    TRY(query_pause_summary(source, options, &summary));
    add_qualifiers(summary, source);
    bool is_empty = row_integer(summary, "pauses") == 0 && row_integer(summary, "collections") == 0;
    bool has_unseen = row_integer(source->overview, "unseen_collections") > 0;
    if (filters_events(options))
        say(html, summary,
            is_empty ? "No event matches the filters."
                     : "What follows of collections and pauses covers only those that the filters "
                       "select.");
    else if (is_empty)
        say(html, summary,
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
    say(html, summary, sentence->str);
    return NULL;
}

static struct error *say_history(GString *html, const struct source *source,
                                 const struct options *options)
{
    TRY(say_pause_time(html, source, options));
    TRY(say_top_site(
        html, source, "pause_ns",
        "{s:function} paid for the most pause time: {w:at_least}{t:amount}, or {p:share}."));
    TRY(say_top_site(html, source, "collections",
                     "{s:function} triggered the most collections: {n:amount}, or {p:share}."));
    TRY(say_first(html, source, sql_findings_longest,
                  "The longest pause took {w:at_least}{t:max_pause_ns}, in {s:function}."));
    TRY(say_first(html, source, sql_findings_explicit,
                  "The program asked for {n:collections} of the collections itself, which cost "
                  "{p:share} of the pause time."));
    return say_first(html, source, sql_findings_allocations,
                     "{s:function} allocated the most: {w:about}{z:bytes}, or {p:share}.");
}

static struct error *say_heap(GString *html, const struct source *source)
{
    g_autofree char *size =
        g_strconcat(row_has(source->chosen_snapshot, "taken_at") ? "On {d:taken_at}, the" : "The",
                    " heap of process {w:pid} had {n:count} reachable objects, which took {z:size} "
                    "with their external memory, and {z:garbage_size} of garbage.",
                    NULL);
    TRY(say_first(html, source, sql_findings_heap, size));
    TRY(say_first(html, source, sql_findings_uncertain,
                  "Guesses alone hold {n:count} of those objects, which may be garbage."));
    TRY(say_first(html, source, sql_findings_holder,
                  "{h:name} retains the most: {z:size}, or {p:share}."));
    g_autofree char *largest_type =
        g_strdup_printf("SELECT * FROM (%s) WHERE count > 0 LIMIT 1", sql_heap_types);
    return say_first(html, source, largest_type,
                     "The type that takes the most is {c:type}, with {p:share}.");
}

struct error *append_findings(GString *html, const struct source *source,
                              const struct options *options)
{
    if (has_history(source))
        TRY(say_history(html, source, options));
    if (row_has(source->chosen_snapshot, "id"))
        TRY(say_heap(html, source));
    g_autofree char *trigger =
        g_strdup_printf("SELECT * FROM (%s) WHERE triggered_gc LIMIT 1", sql_in_progress);
    TRY(say_first(html, source, trigger,
                  "A collection was in progress, triggered by {s:function}."));
    if (!has_history(source))
        say(html, NULL,
            "There is no history of collections, so their sites and pauses are unknown. "
            "<code>gcwhy record</code> and <code>gcwhy run</code> keep one.");
    return NULL;
}
