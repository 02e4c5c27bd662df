/* Opens a core file. If the user gave another kind of file, the error says which kind. */
#include "core_reader/target/core.h"

static const struct {
    uint16_t machine;
    const char *name;
} architectures[] = {
    {EM_386, "32-bit x86"}, {EM_ARM, "32-bit Arm"}, {EM_AARCH64, "big-endian or 32-bit AArch64"},
    {EM_PPC64, "PowerPC"},  {EM_RISCV, "RISC-V"},   {EM_S390, "s390"},
    {EM_MIPS, "MIPS"},      {EM_X86_64, "x32"},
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

static bool starts_with(const uint8_t *bytes, size_t size, const char *magic)
{
    return size >= strlen(magic) && memcmp(bytes, magic, strlen(magic)) == 0;
}

static struct error *explain_not_elf(const char *name, const uint8_t *bytes, size_t size)
{
    g_autofree char *quoted = g_shell_quote(name);
    if (size == 0)
        return error_advise(error_new("%s is empty.", name), WHY_CORES_ARE_SHORT);
    if (starts_with(bytes, size, "ProblemType:"))
        return error_advise(error_new("%s is an Apport crash report, not a core file.", name),
                            "Run `apport-unpack %s DIR`, and give DIR/CoreDump.", quoted);
    if (starts_with(bytes, size, "SQLite format 3"))
        return error_advise(error_new("%s holds a database, and not a core file.", name),
                            "Unpack it or save it as a plain file, and give that.");
    return error_advise(error_new("%s is not a core file.", name), HOW_TO_GET_A_CORE);
}

static struct error *other_architecture(const char *name, uint16_t machine)
{
    const char *architecture = "another architecture";
    for (size_t i = 0; i < G_N_ELEMENTS(architectures); i++)
        architecture = architectures[i].machine == machine ? architectures[i].name : architecture;
    return error_advise(
        error_new("%s is from %s, and not from " SUPPORTED_ARCHITECTURES ".", name, architecture),
        "Use a debugger for that architecture; gcwhy reads " SUPPORTED_ARCHITECTURES " only.");
}

struct error *core_check_header(const char *name, const uint8_t *bytes, size_t size)
{
    if (!starts_with(bytes, size, ELFMAG))
        return explain_not_elf(name, bytes, size);
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)bytes;
    if (size < sizeof *header)
        return core_cut_short(name, "the end of its header");
    if (header->e_ident[EI_DATA] == ELFDATA2MSB)
        return other_architecture(name, GUINT16_FROM_BE(header->e_machine));
    if (header->e_type == ET_EXEC || header->e_type == ET_DYN)
        return error_advise(error_new("%s is an executable or a library, not a core file.", name),
                            "To record a run of it, use `gcwhy record -- %s%s`.",
                            strchr(name, '/') ? "" : "./", name);
    if (!arch_of_elf(header->e_ident[EI_CLASS], header->e_machine))
        return other_architecture(name, header->e_machine);
    if (header->e_type != ET_CORE)
        return error_advise(error_new("%s is an ELF file, but not a core file.", name),
                            HOW_TO_GET_A_CORE);
    return NULL;
}

uint64_t core_least_size(const uint8_t *bytes, size_t size)
{
    const Elf64_Ehdr *file = (const Elf64_Ehdr *)bytes;
    uint64_t least = 0;
    Elf64_Phdr header;
    for (uint64_t i = 0, at = file->e_phoff; i < file->e_phnum && fits(at, sizeof header, size);
         i++, at += sizeof header) {
        memcpy(&header, bytes + at, sizeof header);
        least = MAX(least, segment_end_in_file(&header));
    }
    return least;
}

struct error *core_file_open(struct input *input, struct core_file *file)
{
    *file = (struct core_file){.descriptor = -1, .modified_at = input->modified_at};
    if (input->archive) {
        TRY(core_unpack(input, &file->descriptor));
    } else {
        file->descriptor = input->descriptor;
        input->descriptor = -1;
    }
    TRY(map_descriptor(input->name, file->descriptor, &file->mapped));
    return core_check_header(input->name, (const uint8_t *)g_mapped_file_get_contents(file->mapped),
                             g_mapped_file_get_length(file->mapped));
}
