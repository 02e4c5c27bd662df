#include "inspector/output/csv.h"

#include "inspector/output/format.h"

/* Whether a spreadsheet would run the text. Signed numbers and Ruby's @names are harmless. */
static bool is_formula(const char *text)
{
    text += strspn(text, " \t\r\n");
    if (*text == '+' || *text == '-')
        return text[1 + strspn(text + 1, "0123456789.")];
    return *text == '=' || (*text == '@' && strpbrk(text, "(|!"));
}

static void append_text(GString *out, const char *text)
{
    /* Some spreadsheets split at semicolons and tabs too. */
    const char *quote = !*text || strpbrk(text, ",;\t\"\r\n") ? "\"" : "";
    g_string_append(out, quote);
    if (is_formula(text))
        g_string_append_c(out, '\'');
    for (; *text; text++) {
        if (*text == '"')
            g_string_append_c(out, '"');
        g_string_append_c(out, *text);
    }
    g_string_append(out, quote);
}

void append_csv_heading(GString *out, GStrv names)
{
    for (size_t i = 0; names[i]; i++) {
        append_text(out, names[i]);
        g_string_append_c(out, names[i + 1] ? ',' : '\n');
    }
}

void append_csv_row(GString *out, GStrv names, const json_t *row)
{
    for (size_t i = 0; names[i]; i++) {
        if (row_text(row, names[i]))
            append_text(out, row_text(row, names[i]));
        else if (row_has(row, names[i]))
            format_or_blank(out, row, names[i]);
        else if (i == 0 && !names[1])
            append_text(out, ""); /* readers skip an empty line */
        g_string_append_c(out, names[i + 1] ? ',' : '\n');
    }
}
