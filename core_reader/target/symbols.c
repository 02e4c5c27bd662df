/* Looks up ELF symbols by name and by address. Each module's tables are built on first use. */
#include "core_reader/target/backend.h"

#include <gelf.h>
#include <inttypes.h>

/* The bit of a symbol's version that marks it as one that only old programs bind to. */
enum { VERSION_HIDDEN = 0x8000 };

struct entry {
    struct symbol symbol; /* for a thread-local symbol, `start` is an offset in the TLS block */
    bool is_global;
    bool is_function;
    bool is_thread_local;
    bool is_ambiguous; /* static, and not the only one of its name */
};

struct extent {
    const struct entry *entry;
    address reach; /* the highest end of this and all earlier extents, since symbols can nest */
};

struct symbol_table {
    GArray *entries;     /* of struct entry */
    GHashTable *by_name; /* to struct entry * */
    GArray *by_address;  /* of struct extent */
};

void symbol_table_destroy(struct symbol_table *table)
{
    g_clear_pointer(&table->by_name, g_hash_table_unref);
    g_clear_pointer(&table->by_address, g_array_unref);
    g_array_unref(table->entries);
    g_free(table);
}

static void add_entry(GArray *entries, const char *name, const GElf_Sym *symbol, address start)
{
    int type = GELF_ST_TYPE(symbol->st_info);
    if (type != STT_FUNC && type != STT_OBJECT && type != STT_NOTYPE && type != STT_TLS)
        return;
    if (!name || !*name || symbol->st_shndx == SHN_UNDEF || symbol->st_shndx == SHN_ABS)
        return;
    struct entry entry = {
        .symbol = {name, type == STT_TLS ? symbol->st_value : start, symbol->st_size},
        .is_global = GELF_ST_BIND(symbol->st_info) != STB_LOCAL,
        .is_function = type == STT_FUNC,
        .is_thread_local = type == STT_TLS,
    };
    g_array_append_val(entries, entry);
}

static Elf_Data *section_data(Elf *elf, uint32_t type, GElf_Shdr *header)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, header) && header->sh_type == type)
            return elf_getdata(section, NULL);
    return NULL;
}

/* Returns the size of .dynsym. */
static int add_dynamic_symbols(GArray *entries, Elf *elf, address bias)
{
    GElf_Shdr header;
    Elf_Data *versions = section_data(elf, SHT_GNU_versym, &header);
    Elf_Data *symbols = section_data(elf, SHT_DYNSYM, &header);
    int count = 0;
    for (GElf_Sym symbol; symbols && gelf_getsym(symbols, count, &symbol); count++) {
        GElf_Versym version = 0;
        if (versions && gelf_getversym(versions, count, &version) && version & VERSION_HIDDEN)
            continue;
        add_entry(entries, elf_strptr(elf, header.sh_link, symbol.st_name), &symbol,
                  bias + symbol.st_value);
    }
    return count;
}

static void add_symbols(GArray *entries, Dwfl_Module *debug_info, address bias)
{
    Elf *elf = dwfl_module_getelf(debug_info, &(GElf_Addr){0});
    int dynamic_count = elf ? add_dynamic_symbols(entries, elf, bias) : 0;

    /* libdw gives the fullest table that it finds, which in a stripped file is .dynsym again. */
    int count = dwfl_module_getsymtab(debug_info);
    for (int i = 0; count != dynamic_count && i < count; i++) {
        GElf_Sym symbol;
        GElf_Addr start = 0;
        const char *name =
            dwfl_module_getsym_info(debug_info, i, &symbol, &start, NULL, NULL, NULL);
        /* .dynsym has NAME@VERSION without its version. Other names may contain an @, such as
         * Crystal's, which start with * or ~. */
        if (name && !(strchr(name, '@') && (g_ascii_isalpha(*name) || *name == '_')))
            add_entry(entries, name, &symbol, start);
    }
}

static struct symbol_table *table_of(struct target *target, struct module *module)
{
    if (!module->symbols) {
        module->symbols = g_new0(struct symbol_table, 1);
        module->symbols->entries = g_array_new(false, false, sizeof(struct entry));
        Dwfl_Module *debug_info = debug_info_of(target, module);
        if (debug_info)
            add_symbols(module->symbols->entries, debug_info, module->bias);
    }
    return module->symbols;
}

static void index_by_name(struct symbol_table *table)
{
    table->by_name = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < table->entries->len; i++) {
        struct entry *entry = &g_array_index(table->entries, struct entry, i);
        struct entry *earlier = g_hash_table_lookup(table->by_name, entry->symbol.name);
        if (!earlier || (entry->is_global && !earlier->is_global))
            g_hash_table_insert(table->by_name, (char *)entry->symbol.name, entry);
        else if (!earlier->is_global && earlier->symbol.start != entry->symbol.start)
            earlier->is_ambiguous = true;
    }
}

static const struct entry *find_name(struct target *target, struct module *module, const char *name,
                                     bool is_thread_local)
{
    if (!module)
        return NULL;
    struct symbol_table *table = table_of(target, module);
    if (!table->by_name)
        index_by_name(table);
    const struct entry *entry = g_hash_table_lookup(table->by_name, name);
    return entry && !entry->is_ambiguous && entry->is_thread_local == is_thread_local ? entry
                                                                                      : NULL;
}

/* Libraries are mapped downwards, so the highest is the first that the dynamic linker asks. */
static const struct entry *find_in_libraries(struct target *target, const char *name)
{
    const struct entry *first_static = NULL;
    for (size_t i = target->modules->len; i-- > 0;) {
        struct module *module = g_ptr_array_index(target->modules, i);
        if (g_str_equal(module->path, VDSO_PATH))
            continue;
        const struct entry *entry = find_name(target, module, name, false);
        if (entry && entry->is_global)
            return entry;
        if (!first_static)
            first_static = entry;
    }
    return first_static;
}

/* Goes by the names of files, so that no other library's symbols need loading. */
static struct module *find_musl(struct target *target)
{
    for (size_t i = 0; i < target->modules->len; i++) {
        struct module *module = g_ptr_array_index(target->modules, i);
        if ((strstr(module->path, "/ld-musl-") || g_str_has_suffix(module->path, "/libc.so")) &&
            find_name(target, module, "_dlstart", false))
            return module;
    }
    return find_name(target, target->executable, "__init_ssp", false) ? target->executable : NULL;
}

struct module *target_musl_module(struct target *target)
{
    if (!target->has_sought_musl)
        target->musl = find_musl(target);
    target->has_sought_musl = true;
    return target->musl;
}

bool target_has_musl(struct target *target)
{
    return target_musl_module(target) != NULL;
}

bool target_symbol(struct target *target, const char *name, struct symbol *symbol)
{
    const struct entry *entry = find_name(target, target->executable, name, false);
    if (!entry)
        entry = find_in_libraries(target, name);
    if (entry)
        *symbol = entry->symbol;
    return entry != NULL;
}

bool target_module_defines(struct target *target, address inside, const char *name)
{
    return find_name(target, target_module_at(target, inside), name, false) != NULL;
}

void target_each_function(struct target *target,
                          void (*visit)(void *context, const struct symbol *symbol), void *context)
{
    for (size_t i = 0; i < target->modules->len; i++) {
        const GArray *entries = table_of(target, g_ptr_array_index(target->modules, i))->entries;
        for (size_t j = 0; j < entries->len; j++) {
            if (g_array_index(entries, struct entry, j).is_function)
                visit(context, &g_array_index(entries, struct entry, j).symbol);
        }
    }
}

/* Sorts by address. Among aliases the best name comes last: global, and then shortest. */
static int compare_extents(const void *left, const void *right)
{
    const struct entry *a = ((const struct extent *)left)->entry;
    const struct entry *b = ((const struct extent *)right)->entry;
    if (a->symbol.start != b->symbol.start)
        return a->symbol.start < b->symbol.start ? -1 : 1;
    if (a->is_global != b->is_global)
        return a->is_global ? 1 : -1;
    size_t a_length = strlen(a->symbol.name);
    size_t b_length = strlen(b->symbol.name);
    return (a_length < b_length) - (a_length > b_length);
}

static void index_by_address(struct symbol_table *table)
{
    table->by_address = g_array_new(false, false, sizeof(struct extent));
    for (size_t i = 0; i < table->entries->len; i++) {
        struct extent extent = {&g_array_index(table->entries, struct entry, i)};
        if (!extent.entry->is_thread_local)
            g_array_append_val(table->by_address, extent);
    }
    g_array_sort(table->by_address, compare_extents);
    address reach = 0;
    for (size_t i = 0; i < table->by_address->len; i++) {
        struct extent *extent = &g_array_index(table->by_address, struct extent, i);
        reach = MAX(reach, extent->entry->symbol.start + extent->entry->symbol.size);
        extent->reach = reach;
    }
}

static size_t count_starting_by(const GArray *extents, address at)
{
    size_t count = 0;
    for (size_t span = extents->len; span > 0;) {
        size_t half = span / 2;
        bool starts_by =
            g_array_index(extents, struct extent, count + half).entry->symbol.start <= at;
        count += starts_by ? half + 1 : 0;
        span = starts_by ? span - half - 1 : half;
    }
    return count;
}

/* The sorted symbols of the module that contains an address, or NULL. */
static const GArray *extents_around(struct target *target, address at)
{
    struct module *module = target_module_at(target, at);
    if (!module)
        return NULL;
    struct symbol_table *table = table_of(target, module);
    if (!table->by_address)
        index_by_address(table);
    return table->by_address;
}

void target_load_symbols(struct target *target)
{
    if (target->executable)
        extents_around(target, target->executable->start);
}

bool target_label_at(struct target *target, address at, struct symbol *symbol)
{
    const GArray *extents = extents_around(target, at);
    size_t count = extents ? count_starting_by(extents, at) : 0;
    if (count)
        *symbol = g_array_index(extents, struct extent, count - 1).entry->symbol;
    return count && symbol->start == at;
}

bool target_symbol_at(struct target *target, address at, struct symbol *symbol)
{
    const GArray *extents = extents_around(target, at);
    for (size_t i = extents ? count_starting_by(extents, at) : 0; i-- > 0;) {
        const struct extent *extent = &g_array_index(extents, struct extent, i);
        if (extent->reach <= at)
            break;
        if (at - extent->entry->symbol.start < extent->entry->symbol.size) {
            *symbol = extent->entry->symbol;
            return true;
        }
    }
    return false;
}

uint64_t target_thread_local_size(struct target *target)
{
    if (!target->executable)
        return 0;
    const Elf64_Phdr *tls = &target->executable->image->tls;
    if (target->arch->thread_locals_above)
        return tls->p_memsz + -tls->p_memsz % sizeof(uint64_t);
    /* The block is padded at its end, so that the thread pointer is aligned. */
    return tls->p_memsz + -(tls->p_vaddr + tls->p_memsz) % MAX(tls->p_align, 1);
}

int64_t target_thread_local_start(struct target *target)
{
    uint64_t gap = target->arch->thread_locals_above;
    if (!gap || !target->executable)
        return -(int64_t)target_thread_local_size(target);
    const Elf64_Phdr *tls = &target->executable->image->tls;
    return (int64_t)(gap + (tls->p_vaddr - gap) % MAX(tls->p_align, 1));
}

bool target_thread_local(struct target *target, const char *name, int64_t *offset)
{
    const struct entry *entry = find_name(target, target->executable, name, true);
    if (entry)
        *offset = (int64_t)entry->symbol.start + target_thread_local_start(target);
    return entry != NULL;
}

bool target_source_line(struct target *target, address pc, const char **file, int *line)
{
    Dwfl_Module *debug_info = debug_info_of(target, target_module_at(target, pc));
    Dwfl_Line *row = debug_info ? dwfl_module_getsrc(debug_info, pc) : NULL;
    int number = 0;
    const char *name = row ? dwfl_lineinfo(row, NULL, &number, NULL, NULL, NULL) : NULL;
    if (!name || number <= 0)
        return false;
    *file = name;
    *line = number;
    return true;
}

char *target_describe_address(struct target *target, address at)
{
    const struct module *module = target_module_at(target, at);
    if (!module)
        return g_strdup_printf("0x%" PRIx64, at);
    /* Without the bias, the address is the one that addr2line and objdump use. */
    g_autofree char *name = g_path_get_basename(module->path);
    return g_strdup_printf("%s+0x%" PRIx64, name,
                           at - (module->image ? module->bias : module->start));
}
