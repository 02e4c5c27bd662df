#include "inspector/recorder/boehm/symbols.h"

#include "inspector/recorder/base/files.h"
#include "inspector/recorder/base/loader.h"

#include <string.h>
#include <sys/auxv.h>

/* The loader does not validate sections, so each is checked here to lie within the file. */
struct executable {
    struct mapped_file file;
    const Elf64_Shdr *sections;
    size_t section_count;
};

static struct executable map_executable(void)
{
    struct executable executable = {file_map("/proc/self/exe")};
    const Elf64_Ehdr *header = file_part(executable.file, 0, sizeof *header);
    /* Under `ld.so PROGRAM`, the file is not the program's. */
    if (!header || loader.executable->l_addr + header->e_entry != getauxval(AT_ENTRY))
        return executable;
    executable.sections =
        file_part(executable.file, header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr));
    executable.section_count = executable.sections ? header->e_shnum : 0;
    return executable;
}

static void visit_table(struct mapped_file file, const Elf64_Shdr *table, const Elf64_Shdr *texts,
                        const char *prefix, void (*visit)(const char *name, void *at))
{
    const Elf64_Sym *symbols = file_part(file, table->sh_offset, table->sh_size);
    const char *names = file_part(file, texts->sh_offset, texts->sh_size);
    if (!symbols || !names || !texts->sh_size || names[texts->sh_size - 1])
        return;
    size_t length = strlen(prefix);
    for (const Elf64_Sym *each = symbols; each < symbols + table->sh_size / sizeof *each; each++) {
        if (ELF64_ST_BIND(each->st_info) != STB_WEAK && each->st_shndx != SHN_UNDEF &&
            each->st_name < texts->sh_size && strncmp(names + each->st_name, prefix, length) == 0)
            visit(names + each->st_name, (void *)(loader.executable->l_addr + each->st_value));
    }
}

void executable_symbols_visit(const char *prefix, void (*visit)(const char *name, void *at))
{
    struct executable executable = map_executable();
    for (size_t i = 0; i < executable.section_count; i++) {
        const Elf64_Shdr *section = &executable.sections[i];
        bool has_symbols = section->sh_type == SHT_SYMTAB || section->sh_type == SHT_DYNSYM;
        if (has_symbols && section->sh_link < executable.section_count)
            visit_table(executable.file, section, &executable.sections[section->sh_link], prefix,
                        visit);
    }
    file_unmap(executable.file);
}

bool executable_has_text(const char *text)
{
    struct executable executable = map_executable();
    bool is_found = false;
    for (size_t i = 0; i < executable.section_count && !is_found; i++) {
        const Elf64_Shdr *section = &executable.sections[i];
        const void *bytes = file_part(executable.file, section->sh_offset, section->sh_size);
        bool is_constant =
            (section->sh_flags & (SHF_ALLOC | SHF_WRITE | SHF_EXECINSTR)) == SHF_ALLOC;
        is_found = bytes && is_constant && memmem(bytes, section->sh_size, text, strlen(text));
    }
    file_unmap(executable.file);
    return is_found;
}
