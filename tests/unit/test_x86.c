/* The decoder against objdump, on our own code and on OCaml's runtime. */
#include "core_reader/arch/x86_64/x86_64.h"
#include "tests/unit/unit.h"

#include <glib.h>
#include <string.h>

enum { MAX_BYTES = 16, ADDRESS = 0, BYTES, ASSEMBLY };

static size_t parse_bytes(const char *text, uint8_t bytes[MAX_BYTES])
{
    size_t count = 0;
    for (; count < MAX_BYTES && g_ascii_isxdigit(*text); text += strlen("00 "))
        bytes[count++] = (uint8_t)g_ascii_strtoull(text, NULL, 16);
    return count;
}

/* objdump prints it after "# " for an operand, and as the operand of a branch. */
static uint64_t parse_target(const char *assembly)
{
    const char *end = strstr(assembly, " <");
    assert_non_null(end);
    return g_ascii_strtoull(g_strrstr_len(assembly, end - assembly, " "), NULL, 16);
}

static bool check_instruction(char **columns)
{
    uint8_t bytes[MAX_BYTES];
    memset(bytes, 0xff, sizeof bytes);
    size_t length = parse_bytes(columns[BYTES], bytes);
    uint64_t at = g_ascii_strtoull(columns[ADDRESS], NULL, 16);
    struct instruction instruction;
    if (!x86_decode(bytes, sizeof bytes, at, &instruction))
        return false;
    assert_int_equal(instruction.end - instruction.start, length);
    if (instruction.target)
        assert_int_equal(instruction.target, parse_target(columns[ASSEMBLY]));
    else
        assert_null(strstr(columns[ASSEMBLY], "(%rip)"));
    assert_false(x86_decode(bytes, length - 1, at, &instruction));
    return true;
}

static void check_file(const char *path)
{
    const char *command[] = {"objdump", "-d", "--insn-width=16", path, NULL};
    g_autofree char *listing = NULL;
    assert_true(g_spawn_sync(NULL, (char **)command, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL,
                             &listing, NULL, NULL, NULL));
    size_t known = 0;
    size_t unknown = 0;
    for (char *rest = listing, *line; (line = strsep(&rest, "\n"));) {
        g_auto(GStrv) columns = g_strsplit(line, "\t", 3);
        if (g_strv_length(columns) == 3)
            ++*(check_instruction(columns) ? &known : &unknown);
    }
    assert_true(known > 10000);
    assert_true(unknown < known / 1000);
}

TEST(agrees_on_our_own_code)
{
    g_autofree char *path = g_file_read_link("/proc/self/exe", NULL);
    check_file(path);
}

TEST(agrees_on_the_ocaml_runtime)
{
    g_autofree char *path = g_find_program_in_path("ocamlrun");
    if (!path && !g_getenv("CI"))
        skip();
    check_file(path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_on_our_own_code),
        cmocka_unit_test(agrees_on_the_ocaml_runtime),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
