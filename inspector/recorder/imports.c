#include "inspector/recorder/imports.h"

#include "core_reader/arch/arch.h"
#include "inspector/recorder/arch/cpu.h"
#include "inspector/recorder/base/loader.h"
#include "inspector/recorder/base/memory.h"

#include <link.h>
#include <string.h>
#include <sys/mman.h>

struct replacement {
    const void *inside;
    const char *name;
    const void *wrapper, *original;
    size_t count;
};

struct module {
    uintptr_t bias;
    const ElfW(Dyn) * dynamic;
    uintptr_t data_start;
    uintptr_t protected_start, protected_end; /* the pages that are read-only once relocated */
};

static uintptr_t dynamic_value(const struct module *module, ElfW(Sxword) tag)
{
    for (const ElfW(Dyn) *entry = module->dynamic; entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    }
    return 0;
}

/* The dynamic linker has added the bias, except where the section is read-only. */
static const void *dynamic_table(const struct module *module, ElfW(Sxword) tag)
{
    uintptr_t at = dynamic_value(module, tag);
    return (const void *)(at && at < module->bias ? at + module->bias : at);
}

static bool write_entry(const struct module *module, uintptr_t entry, const void *wrapper)
{
    bool is_protected = entry >= module->protected_start && entry < module->protected_end;
    if (is_protected && mprotect((void *)page_start(entry), 1, PROT_READ | PROT_WRITE) != 0)
        return false;
    *(const void **)entry = wrapper;
    if (is_protected)
        mprotect((void *)page_start(entry), 1, PROT_READ);
    return true;
}

static void replace_in_table(const struct module *module, ElfW(Sxword) table_tag,
                             ElfW(Sxword) size_tag, struct replacement *replacement)
{
    const ElfW(Rela) *relocations = dynamic_table(module, table_tag);
    const ElfW(Sym) *symbols = dynamic_table(module, DT_SYMTAB);
    const char *names = dynamic_table(module, DT_STRTAB);
    if (!relocations || !symbols || !names)
        return;
    size_t count = dynamic_value(module, size_tag) / sizeof *relocations;
    for (const ElfW(Rela) *each = relocations; each < relocations + count; each++) {
        uint32_t type = ELF64_R_TYPE(each->r_info);
        uintptr_t entry = module->bias + each->r_offset;
        /* A variable that points to the function must stay equal to the table's entry. */
        bool is_variable = type == cpu.pointer_relocation && entry >= module->data_start &&
                           memcmp((void *)entry, &replacement->original, sizeof(void *)) == 0;
        bool is_import =
            type == HOST_ARCH->jump_slot_relocation || type == HOST_ARCH->global_data_relocation;
        if ((is_import || is_variable) &&
            strcmp(names + symbols[ELF64_R_SYM(each->r_info)].st_name, replacement->name) == 0)
            replacement->count += write_entry(module, entry, replacement->wrapper);
    }
}

static int replace_in_module(struct dl_phdr_info *info, size_t size, void *data)
{
    (void)size;
    struct replacement *replacement = data;
    bool is_wanted = !replacement->inside;
    struct module module = {.bias = info->dlpi_addr};
    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        uintptr_t start = module.bias + segment->p_vaddr;
        if (segment->p_type == PT_LOAD)
            is_wanted |= (uintptr_t)replacement->inside - start < segment->p_memsz;
        if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W))
            module.data_start = start + segment->p_memsz;
        if (segment->p_type == PT_DYNAMIC)
            module.dynamic = (const void *)start;
        if (segment->p_type == PT_GNU_RELRO) {
            module.protected_start = page_start(start);
            module.protected_end = page_start(start + segment->p_memsz);
        }
    }
    if (is_wanted && module.dynamic) {
        replace_in_table(&module, DT_JMPREL, DT_PLTRELSZ, replacement);
        replace_in_table(&module, DT_RELA, DT_RELASZ, replacement);
    }
    return 0;
}

size_t imports_replace(const void *inside, const char *name, const void *wrapper)
{
    struct replacement replacement = {inside, name, wrapper, loader_symbol(RTLD_DEFAULT, name)};
    dl_iterate_phdr(replace_in_module, &replacement);
    return replacement.count;
}
