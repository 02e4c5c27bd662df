/* `gcwhy show`: prints the value at an address in the syntax of the program's language. */

#include "inspector/cli/quantities.h"
#include "inspector/reports/value.h"
#include "inspector/source/heap_source.h"

#include <inttypes.h>

static struct error *show_stored(struct source *source, const struct invocation *invocation,
                                 struct printed_value *value)
{
    if (!source->chosen_snapshot) {
        TRY(source_apply_scope(source, invocation, "heap"));
        TRY(heap_source_choose(source, LATEST_HEAP, invocation->report));
    }
    TRY(stored_value_show(source->database, row_integer(source->chosen_snapshot, "id"), value));
    if (row_integer(source->chosen_snapshot, "has_strings"))
        report_warn(invocation->report,
                    "numbers were not exported, so this has only types, "
                    "references and strings. The process or its core has the rest.");
    else
        report_warn(invocation->report,
                    "contents were not exported, so this has only types and references. The "
                    "process or its core has the rest, and `export --strings` keeps strings.");
    return NULL;
}

static struct error *show_at(struct source *source, const struct invocation *invocation, address at,
                             struct printed_value *value)
{
    if (source->dump)
        return refuse_dump(source, "values to print");
    value->at = at;
    value->is_value = invocation->options->is_value;
    TRY(source->program ? program_show(source->program, value)
                        : show_stored(source, invocation, value));
    if (value->at != at)
        report_note(invocation->report, "%#" PRIx64 " is inside the object at %#" PRIx64 ".", at,
                    value->at);
    return NULL;
}

/* The runtime is asked first, since a variable that holds no object of the heap is no holder.
 * The whole heap is read only to resolve any other name. */
static struct error *show_named(struct source *source, const struct invocation *invocation,
                                const char *name, struct printed_value *value)
{
    if (source->program && !source->dump)
        TRY(program_show_named(source->program, name, value));
    if (value->type)
        return NULL;
    struct heap *heap = NULL;
    object_id object = NO_OBJECT;
    TRY(heap_source_load(source, invocation, SNAPSHOT_HOLDERS));
    TRY(heap_source_graph(source, &heap));
    TRY(find_object(heap, name, invocation->report, &object));
    return show_at(source, invocation, heap_address_of(heap, object), value);
}

static struct error *open_and_show(const struct invocation *invocation, struct source **source,
                                   struct printed_value *value)
{
    const char *text = invocation->options->operands->pdata[0];
    if (is_holder_name(text)) {
        TRY(source_connect(invocation, source));
        return show_named(*source, invocation, text, value);
    }
    address at = 0;
    TRY(address_parse(text, &at));
    TRY(source_open(invocation, (struct needs){0}, source));
    return show_at(*source, invocation, at, value);
}

static struct error *run_show(const struct invocation *invocation)
{
    const struct options *options = invocation->options;
    if (options->operands->len != 1)
        return error_usage("show needs one address.");
    if (options->depth > MAX_SHOWN_DEPTH)
        return error_usage("--depth takes %d at most.", MAX_SHOWN_DEPTH);
    CLEANUP(source) struct source *source = NULL;
    g_autoptr(GString) text = g_string_new(NULL);
    struct printed_value value = shown_value_within(options->depth, options->limit, text);
    TRY(open_and_show(invocation, &source, &value));
    if (value.warning)
        report_warn(invocation->report, "%s", value.warning);
    if (source->program && source->program->names_note)
        report_note(invocation->report, "%s", source->program->names_note);

    g_autoptr(json_t) row =
        json_pack("{sI ss sI so}", "address", (json_int_t)value.at, "type", value.type, "size",
                  (json_int_t)value.size, "text", json_from_text(text->str));
    g_autofree char *line = formatted(format_plain, row, "text");
    report_member(invocation->report, "value", row);
    report_verbatim(invocation->report, line);
    return NULL;
}

const struct command show_command = {
    .name = "show",
    .operands = "ADDRESS",
    .summary = "Print a value as its language would",
    .description = "--limit is the number of elements in each list or array, and a tenth of a "
                   "string's bytes. A part that is left out appears as its address, which you can "
                   "pass to show. "
                   "A holder's name may stand for the address.",
    .example = "0x7f3a5c0012a8 --depth 2",
    .option_groups = OPTIONS_HEAP_REPORT | OPTIONS_DEPTH | OPTIONS_LIMIT,
    .takes_address = true,
    .run = run_show,
};
