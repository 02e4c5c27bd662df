/* The decoder against objdump, on our own code and on OCaml's runtime. */
#include "core_reader/arch/x86_64/x86_64.h"
#include "tests/unit/unit.h"

#include <glib.h>
#include <string.h>

enum { MAX_BYTES = 16, ADDRESS = 0, BYTES, ASSEMBLY };
static const uint64_t LOAD_ADDRESS = 0x555555554000; /* of a PIE */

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

#define REGISTER(name) "(?<" name ">%(?:[re]?(?:[abcd]x|[sd]i|[sb]p)|r\\d+[dw]?))"
#define CONSTANT "\\$(?<constant>0x\\w+)"
#define MEMORY "(?:%.s:)?(?<offset>-?0x\\w+)?(?:\\((?<base>%\\w+)?(?<index>,[^)]*)?\\))?"
#define END "(?: |$)"

/* How objdump writes each operation. Any other instruction must decode as OP_OTHER. */
static const char *const PATTERNS[] = {
    [OP_LOAD] = "\\bmov +" MEMORY "," REGISTER("reg") END,
    [OP_STORE] = "\\bmov +" REGISTER("reg") "," MEMORY END,
    [OP_STORE_CONSTANT] = "\\bmov[wlq] +" CONSTANT "," MEMORY END,
    [OP_ADDRESS] = "\\blea +" MEMORY "," REGISTER("reg") END,
    [OP_MOVE] = "\\bmov +" REGISTER("base") "," REGISTER("reg") END,
    [OP_CONSTANT] = "\\bmov(?:abs)? +" CONSTANT "," REGISTER("reg") END,
    [OP_ADD_CONSTANT] = "\\badd +" CONSTANT "," REGISTER("reg") END,
    [OP_PUSH] = "\\bpush +" REGISTER("reg") END,
    [OP_CALL] = "\\bcallq? ",
    [OP_JUMP] = "\\bjmpq? ",
    [OP_BRANCH] = "\\bj(?!mp|[er]cxz)[a-z]+ ",
    [OP_RETURN] = "\\bretq? *$",
};

/* Returns the operation that the text shows, and sets *match unless that is OP_OTHER. */
static enum operation parse_operation(const char *assembly, GMatchInfo **match)
{
    static GRegex *regexes[G_N_ELEMENTS(PATTERNS)];
    for (size_t i = OP_LOAD; i < G_N_ELEMENTS(PATTERNS); i++) {
        regexes[i] = regexes[i] ?: g_regex_new(PATTERNS[i], G_REGEX_RAW, 0, NULL);
        if (g_regex_match(regexes[i], assembly, 0, match))
            return i;
        g_clear_pointer(match, g_match_info_unref);
    }
    return OP_OTHER;
}

/* The DWARF number of a register of any width. */
static int parse_register(const char *name)
{
    static const char *const suffixes[] = {"ax", "dx", "cx", "bx", "si", "di", "bp", "sp"};
    if (!name || !*name)
        return NO_REGISTER;
    for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
        if (g_str_has_suffix(name, suffixes[i]))
            return (int)i;
    }
    return g_ascii_isdigit(name[2]) ? (int)g_ascii_strtoll(name + 2, NULL, 10) : NO_REGISTER;
}

static void check_operands(const struct instruction *instruction, const GMatchInfo *match)
{
    g_autofree char *reg = g_match_info_fetch_named(match, "reg");
    g_autofree char *base = g_match_info_fetch_named(match, "base");
    g_autofree char *index = g_match_info_fetch_named(match, "index");
    g_autofree char *offset = g_match_info_fetch_named(match, "offset");
    g_autofree char *constant = g_match_info_fetch_named(match, "constant");
    if (reg)
        assert_int_equal(instruction->reg, parse_register(reg));
    if (reg && instruction->operation != OP_PUSH)
        assert_int_equal(instruction->is_word, g_regex_match_simple("^%r.*[^dw]$", reg, 0, 0));
    if (base || offset)
        assert_int_equal(instruction->base, index && *index ? NO_REGISTER : parse_register(base));
    assert_int_equal(instruction->offset, g_ascii_strtoull(offset ?: "", NULL, 16));
    if (constant) {
        /* objdump prints only as many bits as the operand has, and the decoder extends the sign. */
        uint64_t expected = g_ascii_strtoull(constant, NULL, 16);
        uint64_t narrow_mask = expected > UINT16_MAX ? UINT32_MAX : UINT16_MAX;
        assert_int_equal(instruction->constant & (instruction->is_word ? UINT64_MAX : narrow_mask),
                         expected);
    }
}

static void check_meaning(const struct instruction *instruction, const char *assembly)
{
    g_autoptr(GMatchInfo) match = NULL;
    enum operation expected = parse_operation(assembly, &match);
    /* The decoder does not classify the short form of `add` that only the accumulator has. */
    if (expected == OP_ADD_CONSTANT && instruction->reg == NO_REGISTER && strstr(assembly, "ax"))
        expected = OP_OTHER;
    if (instruction->operation != expected)
        fail_msg("`%s` decodes as operation %d", assembly, instruction->operation);
    if (expected >= OP_CALL)
        assert_int_equal(instruction->is_indirect, strchr(assembly, '*') != NULL);
    else if (expected != OP_OTHER)
        check_operands(instruction, match);
}

static bool check_instruction(char **columns)
{
    uint8_t bytes[MAX_BYTES];
    memset(bytes, 0xff, sizeof bytes);
    size_t length = parse_bytes(columns[BYTES], bytes);
    uint64_t at = LOAD_ADDRESS + g_ascii_strtoull(columns[ADDRESS], NULL, 16);
    struct instruction instruction;
    if (!x86_decode(bytes, sizeof bytes, at, &instruction))
        return false;
    assert_int_equal(instruction.end - instruction.start, length);
    if (instruction.target)
        assert_int_equal(instruction.target, LOAD_ADDRESS + parse_target(columns[ASSEMBLY]));
    else
        assert_null(strstr(columns[ASSEMBLY], "(%rip)"));
    check_meaning(&instruction, columns[ASSEMBLY]);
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
    if (g_getenv("GCWHY_DIVIDE_CASES")) /* it is slow, so it is left to ./dev test-all */
        skip();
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

TEST(a_constant_is_an_address_only_in_code_without_pie)
{
    const uint8_t address[] = {0xbf, 0x60, 0x52, 0x4a, 0x00}; /* mov $0x4a5260, %edi */
    const uint8_t number[] = {0xb8, 0x02, 0x02, 0x08, 0x00};  /* mov $0x80202, %eax */
    struct instruction instruction;
    assert_true(x86_decode(address, sizeof address, 0x401000, &instruction));
    assert_int_equal(instruction.operation, OP_ADDRESS);
    assert_int_equal(instruction.reg, RDI);
    assert_int_equal(instruction.target, 0x4a5260);
    assert_true(x86_decode(address, sizeof address, 0x555555554000, &instruction));
    assert_int_equal(instruction.operation, OP_CONSTANT);
    assert_true(x86_decode(number, sizeof number, 0x401000, &instruction));
    assert_int_equal(instruction.operation, OP_CONSTANT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_on_our_own_code),
        cmocka_unit_test(agrees_on_the_ocaml_runtime),
        cmocka_unit_test(a_constant_is_an_address_only_in_code_without_pie),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
