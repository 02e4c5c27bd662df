/* The decoder against clang's assembler, which a machine of any kind has for arm64. Each case is
 * assembled and linked, and its last instruction must decode as the assembly says. Where the
 * cross tools are installed, `./dev test-all` also holds the decoder against objdump on libc. */
#include "core_reader/arch/aarch64/aarch64.h"
#include "tests/unit/unit.h"

#include <glib.h>
#include <glib/gstdio.h>
#include <inttypes.h>

/* Each case has CASE_SIZE bytes to itself. */
enum {
    CODE = 0x10000000,
    CASE_SIZE = 64,
    PAGE = 0x10020000,
    DATA = PAGE + 0x120,
    BELOW = 0xff00040
};
enum { GOT_ENTRY = PAGE + 8, NONE = NO_REGISTER };

struct example {
    const char *assembly;
    enum operation operation;
    int reg, base;
    int64_t number; /* the offset or the constant */
    uint64_t target;
};

#define ANCHOR "adrp x19, data; add x19, x19, :lo12:data; "

static const struct example EXAMPLES[] = {
    {"ldr x1, [x2, #32760]", OP_LOAD, 1, 2, 32760},
    {"ldr w1, [sp, #12]", OP_LOAD, 1, XSP, 12},
    {"ldur x3, [x4, #-8]", OP_LOAD, 3, 4, -8},
    {"ldr x3, [x4], #16", OP_LOAD, 3, 4},
    {"ldr x3, [x4, x5, lsl #3]", OP_LOAD, 3, NONE},
    {"ldar x0, [x21]", OP_LOAD, 0, 21},
    {"ldapr w0, [x21]", OP_LOAD, 0, 21},
    {"ldp x19, x20, [sp, #16]", OP_LOAD, 19, XSP, 16},
    {"stp x29, x30, [sp, #-400]!", OP_STORE, 29, XSP, -400},
    {"stp w1, w2, [x3, #8]", OP_STORE, 1, 3, 8},
    {"stlr x0, [x21]", OP_STORE, 0, 21},
    {"str xzr, [x19, #2072]", OP_STORE_CONSTANT, NONE, 19, 2072},
    {"ldr q0, [x1, #32]", OP_OTHER, NONE, 1, 32},
    {"ldrb w0, [x1, #3]", OP_OTHER, 0, 1, 3},
    {"ldrsw x0, [x1, #8]", OP_OTHER, 0, 1, 8},
    {"add x0, x1, #1, lsl #12", OP_ADDRESS, 0, 1, 4096},
    {"sub x27, x27, #24", OP_ADD_CONSTANT, 27, 27, -24},
    {"subs x0, x1, #24", OP_OTHER, 0, NONE},
    {"mov x29, sp", OP_MOVE, 29, XSP},
    {"mov x1, x19", OP_MOVE, 1, 19},
    {"mov x1, xzr", OP_CONSTANT, 1, NONE},
    {"mov x0, #-2", OP_CONSTANT, 0, NONE, -2},
    {"mov w0, #-2", OP_CONSTANT, 0, NONE, 0xfffffffe},
    {"orr x2, xzr, #0x0ff00ff00ff00ff0", OP_CONSTANT, 2, NONE, 0x0ff00ff00ff00ff0},
    {"orr w2, wzr, #0xc0000003", OP_CONSTANT, 2, NONE, 0xc0000003},
    {"mov w0, #0x202; movk w0, #8, lsl #16", OP_CONSTANT, 0, NONE, 0x80202},
    {"bl below", OP_CALL, NONE, NONE, 0, BELOW},
    {"b data", OP_JUMP, NONE, NONE, 0, DATA},
    {"b.ne data", OP_BRANCH, NONE, NONE, 0, DATA},
    {"cbz x1, data", OP_BRANCH, NONE, NONE, 0, DATA},
    {"tbnz x1, #40, start", OP_BRANCH, NONE, NONE, 0, CODE},
    {"blr x8", OP_CALL, NONE, 8},
    {"braaz x3", OP_JUMP, NONE, 3},
    {"ret", OP_RETURN, NONE, X30},
    {"retaa", OP_RETURN, NONE, XSP},
    {"paciasp", OP_OTHER, NONE, NONE},

    /* Sequences that build an address. */
    {"adr x9, data", OP_ADDRESS, 9, NONE, 0, DATA},
    {"ldr x9, data", OP_LOAD, 9, NONE, 0, DATA},
    {"adrp x0, below; add x1, x0, :lo12:below", OP_ADDRESS, 1, NONE, 0, BELOW},
    {"adrp x0, data; ldr w0, [x0, :lo12:data]", OP_LOAD, 0, NONE, 0, DATA},
    {ANCHOR "bl below; str x0, [x19, #16]", OP_STORE, 0, NONE, 0, DATA + 16},
    {ANCHOR "mov x2, x19; cmp x2, #1; fadd d2, d1, d1; ldr x0, [x2]", OP_LOAD, 0, NONE, 0, DATA},
    {ANCHOR "cbz x0, 1f; ldp x19, x20, [sp]; ret; nop; 1: ldr x0, [x19]", OP_LOAD, 0, NONE, 0,
     DATA},
    {"adrp x0, data; ldr x0, [x0, #8]; ldr x0, [x0, #16]", OP_LOAD, 0, NONE, 0, BELOW + 16},
    {"adrp x16, data; ldr x17, [x16, #8]; add x16, x16, #8; br x17", OP_JUMP, NONE, X17, 0,
     GOT_ENTRY},

    /* And those that lose it. */
    {"adrp x0, data; bl below; ldr x0, [x0]", OP_LOAD, 0, 0},
    {ANCHOR "ldp x18, x19, [sp]; ldr x0, [x19]", OP_LOAD, 0, 19},
    {ANCHOR "ldr x1, [x19], #8; ldr x0, [x19]", OP_LOAD, 0, 19},
    {ANCHOR "add x19, x19, x1; ldr x0, [x19]", OP_LOAD, 0, 19},
    {ANCHOR "fmov x19, d0; ldr x0, [x19]", OP_LOAD, 0, 19},
    {ANCHOR "umov x19, v0.d[1]; ldr x0, [x19]", OP_LOAD, 0, 19},
    {ANCHOR "mrs x19, tpidr_el0; ldr x0, [x19]", OP_LOAD, 0, 19},
    {ANCHOR "stxr w19, x1, [x2]; ldr x0, [x19]", OP_LOAD, 0, 19},
    {ANCHOR "ldaddal x1, x19, [x2]; ldr x0, [x19]", OP_LOAD, 0, 19},
};

static size_t count_instructions(const struct example *example)
{
    g_auto(GStrv) instructions = g_strsplit(example->assembly, ";", -1);
    return g_strv_length(instructions);
}

static GBytes *assemble_examples(void)
{
    g_autoptr(GString) source = g_string_new(".arch armv8.3-a+lse+rcpc+pauth\nstart:\n");
    for (size_t i = 0; i < G_N_ELEMENTS(EXAMPLES); i++)
        g_string_append_printf(source, ".org %zu\n%s\n", i * CASE_SIZE, EXAMPLES[i].assembly);
    g_autofree char *directory = g_dir_make_tmp(NULL, NULL);
    g_autofree char *input = g_build_filename(directory, "code.s", NULL);
    g_autofree char *output = g_build_filename(directory, "code", NULL);
    g_autofree char *layout = g_strdup_printf(
        "-Wl,--oformat=binary,--no-relax,-e0,-Ttext=%#x,--defsym=data=%#x,--defsym=below=%#x", CODE,
        DATA, BELOW);
    const char *command[] = {"clang",
                             "--target=aarch64-linux-gnu",
                             "-fuse-ld=lld",
                             "-nostdlib",
                             "-static",
                             "-Wl,--build-id=none",
                             layout,
                             input,
                             "-o",
                             output,
                             NULL};
    char *code = NULL;
    size_t size = 0;
    assert_true(g_file_set_contents(input, source->str, -1, NULL));
    assert_true(g_spawn_sync(NULL, (char **)command, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, NULL,
                             NULL, NULL, NULL));
    assert_true(g_file_get_contents(output, &code, &size, NULL));
    assert_int_equal(g_unlink(input) | g_unlink(output) | g_rmdir(directory), 0);
    return g_bytes_new_take(code, size);
}

static uint64_t address_in_got(G_GNUC_UNUSED void *context, uint64_t entry)
{
    return entry == GOT_ENTRY ? BELOW : 0;
}

static void check_example(const struct example *example, const uint8_t *code, uint64_t at)
{
    struct code_walk walk = {&aarch64_arch, address_in_got};
    struct instruction last = {.end = at};
    size_t size = count_instructions(example) * AARCH64_INSTRUCTION_SIZE;
    while (last.end < at + size)
        assert_true(
            arch_decode_next(&walk, code + (last.end - at), at + size - last.end, last.end, &last));
    if (last.operation != example->operation || last.reg != example->reg ||
        last.base != example->base || last.offset + last.constant != example->number ||
        last.target != example->target)
        fail_msg("`%s` decodes as {%d, %d, %d, %" PRId64 ", %#" PRIx64 "}", example->assembly,
                 last.operation, last.reg, last.base, last.offset + last.constant, last.target);
    if (example->target == DATA)
        assert_true(aarch64_find_reference(code, size, at, DATA) < size);
}

TEST(agrees_with_the_assembler)
{
    g_autofree char *clang = g_find_program_in_path("clang");
    g_autofree char *linker = g_find_program_in_path("ld.lld");
    if ((!clang || !linker) && !g_getenv("CI"))
        skip();
    g_autoptr(GBytes) code = assemble_examples();
    for (size_t i = 0; i < G_N_ELEMENTS(EXAMPLES); i++) {
        const uint8_t *bytes = g_bytes_get_region(code, AARCH64_INSTRUCTION_SIZE, i * CASE_SIZE,
                                                  count_instructions(&EXAMPLES[i]));
        assert_non_null(bytes);
        check_example(&EXAMPLES[i], bytes, CODE + i * CASE_SIZE);
    }
}

#define CROSS_LIBC "/usr/aarch64-linux-gnu/lib/libc.so.6"
#define MEMORY "\\[(?:x(?<base>\\d+)|sp)(?:, #(?<offset>-?\\d+))?(?<index>, [xw].*)?\\]"

/* How objdump writes some operations. A group's name is that of a member of struct instruction. */
static const char *const PATTERNS[] = {
    [OP_OTHER] = "^(?!st|c[bm]|cc|t[bs]|b[lr]|ret|cas|swp|ld[aces][dlome])\\w+\t[xw](?<reg>\\d+),",
    [OP_LOAD] = ("^ld(?:u?r|p|ar)\t[xw](?<reg>\\d+), .*" MEMORY),
    [OP_STORE] = ("^st(?:u?r|p|lr)\t[xw](?<reg>\\d+), .*" MEMORY),
    [OP_CONSTANT] = "^mov\t[xw](?<reg>\\d+), #(?<constant>0x\\w+)",
    [OP_MOVE] = "^mov\t[xw](?<reg>\\d+), [xw](?<base>\\d+)$",
    [OP_CALL] = "^bl\t(?<target>\\w+)",
    [OP_JUMP] = "^b\t(?<target>\\w+)",
    [OP_BRANCH] = "^(?:b\\.|[ct]bn?z).*\\b(?<target>\\w+) <",
};

static bool group_is(const GMatchInfo *match, const char *name, unsigned radix, int64_t value)
{
    g_autofree char *text = g_match_info_fetch_named(match, name);
    return !text || !*text || g_ascii_strtoull(text, NULL, radix) == (uint64_t)value;
}

/* Returns whether the text shows an operation that is checked. Of those that are not classified,
 * only the register that they change is. */
static bool check_line(uint64_t at, uint32_t word, const char *assembly)
{
    static GRegex *regexes[G_N_ELEMENTS(PATTERNS)];
    struct aarch64_instruction decoded;
    aarch64_decode_word(word, at, &decoded);
    const struct instruction *ours = &decoded.common;
    for (size_t i = G_N_ELEMENTS(PATTERNS); i-- > 0;) {
        g_autoptr(GMatchInfo) match = NULL;
        regexes[i] = regexes[i] ?: g_regex_new(PATTERNS[i] ?: "^$", G_REGEX_RAW, 0, NULL);
        if (!g_regex_match(regexes[i], assembly, 0, &match))
            continue;
        g_autofree char *index = g_match_info_fetch_named(match, "index");
        bool is_right = i == OP_OTHER
                            ? decoded.written >> (word & 31) & 1
                            : ours->operation == i && group_is(match, "reg", 10, ours->reg);
        if (!is_right || !group_is(match, "offset", 10, ours->offset) ||
            !group_is(match, "constant", 16, ours->constant) ||
            !group_is(match, "target", 16, (int64_t)ours->target) ||
            !(index && *index ? ours->base == NONE : group_is(match, "base", 10, ours->base)))
            fail_msg("`%s` is decoded wrongly", assembly);
        return true;
    }
    return false;
}

TEST(agrees_with_objdump)
{
    const char *command[] = {"aarch64-linux-gnu-objdump", "-d", CROSS_LIBC, NULL};
    g_autofree char *listing = NULL;
    if (g_getenv("GCWHY_DIVIDE_CASES") || !g_file_test(CROSS_LIBC, G_FILE_TEST_EXISTS) ||
        !g_spawn_sync(NULL, (char **)command, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, &listing, NULL,
                      NULL, NULL))
        skip();
    size_t checked = 0;
    for (char *rest = listing, *line; (line = strsep(&rest, "\n"));) {
        g_auto(GStrv) columns = g_strsplit(line, "\t", 3);
        if (g_strv_length(columns) == 3)
            checked += check_line(g_ascii_strtoull(columns[0], NULL, 16),
                                  g_ascii_strtoull(columns[1], NULL, 16), columns[2]);
    }
    assert_true(checked > 100000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_the_assembler),
        cmocka_unit_test(agrees_with_objdump),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
