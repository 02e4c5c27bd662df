/* Reads the ELF tables that stripping keeps: relocations for imports, and .eh_frame_hdr. */
#include "core_reader/target/backend.h"

#include <gelf.h>

static Elf *elf_of(struct target *target, struct module *module)
{
    Dwfl_Module *debug_info = debug_info_of(target, module);
    return debug_info ? dwfl_module_getelf(debug_info, &(GElf_Addr){0}) : NULL;
}

bool target_is_in_section(struct target *target, address at, const char *name)
{
    struct module *module = target_module_at(target, at);
    Elf *elf = elf_of(target, module);
    size_t names = 0;
    if (!elf || elf_getshdrstrndx(elf, &names) != 0)
        return false;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (gelf_getshdr(section, &header) && at - module->bias - header.sh_addr < header.sh_size &&
            g_strcmp0(elf_strptr(elf, names, header.sh_name), name) == 0)
            return true;
    }
    return false;
}

static void add_imports(const struct arch *arch, struct module *module, Elf *elf, Elf_Scn *section,
                        size_t symbols_index)
{
    GElf_Shdr header;
    Elf_Scn *symbols = elf_getscn(elf, symbols_index);
    Elf_Data *relocations = gelf_getshdr(symbols, &header) ? elf_getdata(section, NULL) : NULL;
    GElf_Rela relocation;
    for (int i = 0; relocations && gelf_getrela(relocations, i, &relocation); i++) {
        GElf_Sym symbol;
        uint32_t type = GELF_R_TYPE(relocation.r_info);
        if ((type == arch->jump_slot_relocation || type == arch->global_data_relocation) &&
            gelf_getsym(elf_getdata(symbols, NULL), GELF_R_SYM(relocation.r_info), &symbol))
            g_hash_table_insert(module->imports,
                                GSIZE_TO_POINTER(module->bias + relocation.r_offset),
                                elf_strptr(elf, header.sh_link, symbol.st_name));
    }
}

static GHashTable *imports_of(struct target *target, address inside)
{
    struct module *module = target_module_at(target, inside);
    Elf *elf = elf_of(target, module);
    if (!elf)
        return NULL;
    if (!module->imports) {
        module->imports = g_hash_table_new(NULL, NULL);
        GElf_Shdr header;
        for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
            if (gelf_getshdr(section, &header) && header.sh_type == SHT_RELA)
                add_imports(target->arch, module, elf, section, header.sh_link);
        }
    }
    return module->imports;
}

const char *target_import_at(struct target *target, address entry)
{
    GHashTable *imports = imports_of(target, entry);
    return imports ? g_hash_table_lookup(imports, GSIZE_TO_POINTER(entry)) : NULL;
}

address target_import_value(struct target *target, address inside, const char *name)
{
    GHashTable *imports = imports_of(target, inside);
    if (!imports)
        return 0;
    GHashTableIter each;
    g_hash_table_iter_init(&each, imports);
    for (void *entry, *imported; g_hash_table_iter_next(&each, &entry, &imported);)
        if (g_strcmp0(imported, name) == 0)
            return target_peek_word(target, GPOINTER_TO_SIZE(entry));
    return 0;
}

/* .eh_frame_hdr, in the encodings that all linkers use. Offsets count from its start. */
struct eh_frame_hdr {
    uint32_t encodings;
    int32_t rules;
    uint32_t count;
    struct {
        int32_t function, rule;
    } entries[];
};

static const struct eh_frame_hdr *eh_frame_hdr_of(const struct module *module, Elf *elf,
                                                  address *at)
{
    enum { USUAL_ENCODINGS = 0x3b031b01 };
    const struct image *image = module->image;
    GElf_Phdr header;
    for (int i = 0; gelf_getphdr(elf, i, &header); i++) {
        if (header.p_type != PT_GNU_EH_FRAME || header.p_offset % sizeof(int32_t) ||
            !fits(header.p_offset, sizeof(struct eh_frame_hdr), image->size))
            continue;
        const struct eh_frame_hdr *index = (const void *)(image->bytes + header.p_offset);
        *at = module->bias + header.p_vaddr;
        if (index->encodings == USUAL_ENCODINGS &&
            fits(header.p_offset + sizeof *index, index->count * sizeof *index->entries,
                 image->size))
            return index;
    }
    return NULL;
}

bool target_function_around(struct target *target, address pc, struct range *function)
{
    struct symbol symbol;
    if (target_symbol_at(target, pc, &symbol)) {
        *function = (struct range){symbol.start, symbol.start + symbol.size};
        return true;
    }
    struct module *module = target_module_at(target, pc);
    Elf *elf = elf_of(target, module);
    address base = 0;
    const struct eh_frame_hdr *index = elf ? eh_frame_hdr_of(module, elf, &base) : NULL;
    size_t after = 0;
    for (size_t high = index ? index->count : 0; after < high;) {
        size_t middle = after + (high - after) / 2;
        if (base + (address)index->entries[middle].function <= pc)
            after = middle + 1;
        else
            high = middle;
    }
    if (after == 0 || after == index->count)
        return false;
    *function = (struct range){base + (address)index->entries[after - 1].function,
                               base + (address)index->entries[after].function};
    return true;
}
