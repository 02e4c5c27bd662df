/* Tells a core from the files that are given in its place by mistake. */
#include "core_reader/target/core.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#define HOW_TO_GET_A_CORE                                                                          \
    "Give a core file (from a crash under `ulimit -c unlimited`, or from `gcore PID`), a gcwhy "   \
    "database, or -p PID."
#define WHY_CORES_ARE_SHORT                                                                        \
    "Copy it again, or take another with `ulimit -c unlimited` and enough room on the disk."

static const struct {
    const char *magic;
    const char *program;
} compressors[] = {
    {"\x1f\x8b", "gzip"},
    {"\x28\xb5\x2f\xfd", "zstd"},
    {"\xfd\x37\x7a\x58\x5a", "xz"},
    {"\x04\x22\x4d\x18", "lz4"},
    {"BZh", "bzip2"},
};

struct error *core_cut_short(const char *path, const char *missing)
{
    return error_advise(error_new("%s is cut short: it ends before %s.", path, missing),
                        WHY_CORES_ARE_SHORT);
}

struct error *core_damaged(const char *path, const char *what)
{
    return error_advise(error_new("%s is damaged: %s.", path, what),
                        "Copy it again, or take another core.");
}

static bool starts_with(GMappedFile *file, const char *magic)
{
    return g_mapped_file_get_length(file) >= strlen(magic) &&
           memcmp(g_mapped_file_get_contents(file), magic, strlen(magic)) == 0;
}

static struct error *explain_not_elf(const char *path, GMappedFile *file)
{
    g_autofree char *quoted = g_shell_quote(path);
    if (g_mapped_file_get_length(file) == 0)
        return error_advise(error_new("%s is empty.", path), WHY_CORES_ARE_SHORT);
    for (size_t i = 0; i < G_N_ELEMENTS(compressors); i++)
        if (starts_with(file, compressors[i].magic))
            return error_advise(
                error_new("%s is compressed with %s.", path, compressors[i].program),
                "Decompress it first: %s -dc %s > core.plain", compressors[i].program, quoted);
    if (starts_with(file, "ProblemType:"))
        return error_advise(error_new("%s is an Apport crash report, not a core file.", path),
                            "Run `apport-unpack %s DIR`, and give DIR/CoreDump.", quoted);
    return error_advise(error_new("%s is not a core file.", path), HOW_TO_GET_A_CORE);
}

static struct error *check_header(const char *path, GMappedFile *file)
{
    if (!starts_with(file, ELFMAG))
        return explain_not_elf(path, file);
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)g_mapped_file_get_contents(file);
    if (g_mapped_file_get_length(file) < sizeof *header)
        return core_cut_short(path, "the end of its header");
    if (header->e_type == ET_EXEC || header->e_type == ET_DYN)
        return error_advise(error_new("%s is an executable or a library, not a core file.", path),
                            "To record a run of it, use `gcwhy record -- %s%s`.",
                            strchr(path, '/') ? "" : "./", path);
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_machine != EM_X86_64)
        return error_advise(error_new("%s is from another architecture than x86-64.", path),
                            "Use a debugger for that architecture; gcwhy reads x86-64 only.");
    if (header->e_type != ET_CORE)
        return error_advise(error_new("%s is an ELF file, but not a core file.", path),
                            HOW_TO_GET_A_CORE);
    return NULL;
}

struct error *core_map(const char *path, GMappedFile **file)
{
    g_autoptr(GMappedFile) mapped = NULL;
    struct error *error = map_regular_file(path, &mapped);
    if (error && access(path, R_OK) != 0 && errno == EACCES)
        return error_advise(error, "Run gcwhy as the file's owner, or as root.");
    if (error)
        return error_advise(error, HOW_TO_GET_A_CORE);
    TRY(check_header(path, mapped));
    *file = g_steal_pointer(&mapped);
    return NULL;
}
