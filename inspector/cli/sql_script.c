#include "inspector/cli/sql_script.h"

#include "inspector/cli/quantities.h"
#include "sql/embedded.h"

#include <errno.h>
#include <stdio.h>

enum { MAX_SCRIPT_SIZE = 16 << 20 };

static const char *find_query(const char *name)
{
    for (size_t i = 0; sql_queries[i][0]; i++) {
        if (g_str_equal(sql_queries[i][0], name))
            return sql_queries[i][1];
    }
    return NULL;
}

static struct error *read_script(const char *path, char **text)
{
    FILE *file = fopen(g_str_equal(path, "-") ? "/dev/stdin" : path, "re");
    if (!file)
        return error_new("cannot open %s: %s.", path, g_strerror(errno));
    g_autofree char *bytes = g_malloc(MAX_SCRIPT_SIZE + 1);
    size_t size = fread(bytes, 1, MAX_SCRIPT_SIZE + 1, file);
    int reason = ferror(file) ? errno : 0;
    fclose(file);
    if (reason)
        return error_new("cannot read %s: %s.", path, g_strerror(reason));
    if (size > MAX_SCRIPT_SIZE)
        return error_new("%s is larger than the 16 MiB that a script may have.", path);
    if (!g_utf8_validate_len(bytes, size, NULL))
        return error_advise(error_new("%s is not UTF-8 text.", path),
                            "Save it as UTF-8, or convert it with iconv.");
    if (size == 0)
        return error_new("%s is empty.", path);
    /* SQLite ends a comment only at a line feed. */
    g_autoptr(GRegex) line_end = g_regex_new("\r\n?", G_REGEX_RAW, 0, NULL);
    *text = g_regex_replace_literal(line_end, bytes, (gssize)size, 0, "\n", 0, NULL);
    return NULL;
}

struct error *script_from_options(const struct options *options, struct script *script)
{
    char **operands = (char **)options->operands->pdata;
    if (options->script) {
        script->arguments = g_strdupv(operands);
        return read_script(options->script, &script->text);
    }
    if (!operands[0])
        return NULL;
    /* In GDB, a name and its arguments come as one operand. */
    g_auto(GStrv) words = NULL;
    if (!operands[1] && g_shell_parse_argv(operands[0], NULL, &words, NULL) && find_query(words[0]))
        operands = words;
    if (!find_query(operands[0]) &&
        g_regex_match_simple("^[a-z]+_[a-z_]+$", operands[0], G_REGEX_RAW, 0))
        return error_advise(error_usage("there is no query named %s.", operands[0]),
                            "The sql command alone lists them.");
    script->is_named = find_query(operands[0]);
    script->text = g_strdup(find_query(operands[0]) ?: operands[0]);
    script->arguments = g_strdupv(operands + 1);
    if (operands[1] && !strpbrk(script->text, ":?"))
        return error_usage("sql did not expect the argument '%s'. A query must be in quotes.",
                           operands[1]);
    return NULL;
}

void script_clear(struct script *script)
{
    g_free(script->text);
    g_strfreev(script->arguments);
}

struct error *script_bind(const struct script *script, sqlite3_stmt *statement)
{
    for (int i = 1; i <= sqlite3_bind_parameter_count(statement); i++) {
        const char *argument = script->arguments[i - 1];
        address number = 0;
        if (!argument)
            return error_usage("the query needs an argument for %s.",
                               sqlite3_bind_parameter_name(statement, i) ?: "?");
        if (g_strcmp0(sqlite3_bind_parameter_name(statement, i), ":address") == 0)
            TRY(address_parse(argument, &number));
        if (succeeded(address_parse(argument, &number)))
            sqlite3_bind_int64(statement, i, (int64_t)number);
        else
            sqlite3_bind_text(statement, i, argument, -1, SQLITE_STATIC);
    }
    return NULL;
}

void scripts_list(struct report *report)
{
    static const struct column COLUMNS[] = {
        {"query", "name", format_plain},
        {"argument", "parameter", format_or_blank},
        {"shows", "description", format_plain},
        {0},
    };
    report_begin_list(report, "queries", COLUMNS);
    for (size_t i = 0; sql_queries[i][0]; i++) {
        /* Each query begins with a line of comment, and has at most one parameter. */
        const char *description = sql_queries[i][1] + strlen("-- ");
        const char *body = strchr(description, '\n');
        const char *parameter = strchr(body, ':');
        g_autofree char *name =
            parameter ? g_ascii_strup(parameter + 1, (gssize)strcspn(parameter + 1, " ;)\n"))
                      : NULL;
        g_autoptr(json_t) row =
            json_pack("{ss ss? ss%}", "name", sql_queries[i][0], "parameter", name, "description",
                      description, (size_t)(body - description));
        report_add_row(report, row);
    }
    report_end_list(report);
    report_note(report, "Run one with `gcwhy sql SOURCE QUERY [ARGUMENT]`. Those on the heap read "
                        "its latest snapshot.");
}
