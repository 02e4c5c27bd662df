#include "inspector/exports/page.h"

#include "inspector/exports/embedded.h"
#include "inspector/output/html.h"

enum { SHA256_SIZE = 32 };

/* The digest goes into the Content-Security-Policy, which then allows no other script. */
static char *script_digest(void)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    uint8_t digest[SHA256_SIZE];
    g_checksum_update(checksum, (const uint8_t *)page_js, -1);
    g_checksum_get_digest(checksum, digest, &(size_t){sizeof digest});
    return g_base64_encode(digest, sizeof digest);
}

json_t *page_text(const char *text, long most)
{
    g_autoptr(GString) printable = g_string_new(NULL);
    append_printable(printable, text ?: "");
    g_autofree char *start = shortened(printable->str, most);
    return json_string(start);
}

void page_add_chart(const struct page *page, const char *name)
{
    g_string_append_printf(page->body,
                           "<figure data-chart=\"%s\">"
                           "<noscript>This part needs JavaScript.</noscript></figure>\n",
                           name);
}

/* Without a "<", no name can end the element that holds the data. */
static void append_data(GString *page, const json_t *data)
{
    g_autofree char *text = json_dumps(data, JSON_COMPACT);
    g_string_append(page, "<script id=\"data\" type=\"application/json\">");
    for (const char *at = text; *at; at++)
        *at == '<' ? g_string_append(page, "\\u003c") : g_string_append_c(page, *at);
    g_string_append(page, "</script>\n");
}

void page_write(gzFile file, const char *title, const char *body, const json_t *data)
{
    g_autofree char *digest = script_digest();
    g_autoptr(GString) page = g_string_new(NULL);
    g_string_append_printf(
        page,
        "<!DOCTYPE html>\n<!-- Written by gcwhy " GCWHY_VERSION " -->\n"
        "<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
        "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
        "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
        "style-src 'unsafe-inline'; script-src 'sha256-%s'\">\n",
        digest);
    html_append_element(page, "title", title);
    g_string_append_printf(page, "<style>\n%s</style>\n<main>\n%s</main>\n", page_css, body);
    append_data(page, data);
    g_string_append_printf(page, "<script>%s</script>\n", page_js);
    gzfwrite(page->str, 1, page->len, file);
}
