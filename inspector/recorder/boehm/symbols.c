#include "inspector/recorder/boehm/symbols.h"

#include <fcntl.h>
#include <link.h>
#include <stdbool.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

struct file {
    const char *bytes;
    size_t size;
};

/* NULL unless the file has all of it. Nothing checks the sections of a file that runs. */
static const void *part_of(struct file file, uint64_t offset, uint64_t size)
{
    return offset <= file.size && size <= file.size - offset ? file.bytes + offset : NULL;
}

static void visit_table(struct file file, const Elf64_Shdr *table, const Elf64_Shdr *texts,
                        const char *prefix, void (*visit)(const char *name, void *at))
{
    const Elf64_Sym *symbols = part_of(file, table->sh_offset, table->sh_size);
    const char *names = part_of(file, texts->sh_offset, texts->sh_size);
    if (!symbols || !names || !texts->sh_size || names[texts->sh_size - 1])
        return;
    size_t length = strlen(prefix);
    for (const Elf64_Sym *each = symbols; each < symbols + table->sh_size / sizeof *each; each++) {
        if (ELF64_ST_BIND(each->st_info) != STB_WEAK && each->st_shndx != SHN_UNDEF &&
            each->st_name < texts->sh_size && strncmp(names + each->st_name, prefix, length) == 0)
            visit(names + each->st_name, (void *)(_r_debug.r_map->l_addr + each->st_value));
    }
}

static void visit_file(struct file file, const char *prefix,
                       void (*visit)(const char *name, void *at))
{
    const Elf64_Ehdr *header = part_of(file, 0, sizeof *header);
    /* Under `ld.so PROGRAM`, the file is not the program's. */
    if (!header || _r_debug.r_map->l_addr + header->e_entry != getauxval(AT_ENTRY))
        return;
    const Elf64_Shdr *sections = part_of(file, header->e_shoff, header->e_shnum * sizeof *sections);
    for (size_t i = 0; sections && i < header->e_shnum; i++) {
        bool has_symbols = sections[i].sh_type == SHT_SYMTAB || sections[i].sh_type == SHT_DYNSYM;
        if (has_symbols && sections[i].sh_link < header->e_shnum)
            visit_table(file, &sections[i], &sections[sections[i].sh_link], prefix, visit);
    }
}

void executable_symbols_visit(const char *prefix, void (*visit)(const char *name, void *at))
{
    int descriptor = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return;
    struct stat status;
    void *bytes = fstat(descriptor, &status) == 0
                      ? mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0)
                      : MAP_FAILED;
    close(descriptor);
    if (bytes == MAP_FAILED)
        return;
    visit_file((struct file){bytes, (size_t)status.st_size}, prefix, visit);
    munmap(bytes, (size_t)status.st_size);
}
