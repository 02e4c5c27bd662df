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

void page_write(gzFile file, const char *title, const char *body)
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
    g_string_append_printf(page, "<style>\n%s</style>\n<main>\n%s</main>\n<script>%s</script>\n",
                           page_css, body, page_js);
    gzfwrite(page->str, 1, page->len, file);
}
