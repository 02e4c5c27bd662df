/* Looks up ELF symbols by name and by address. Each module's tables are built on first use. */
#include "core_reader/target/backend.h"

#include <gelf.h>
#include <inttypes.h>

/* The bit of a symbol's version that marks it as one that only old programs bind to. */
enum { VERSION_HIDDEN = 0x8000 };

struct entry {
    struct symbol symbol; /* `start` is without the module's bias, or an offset in the TLS block */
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
    GStringChunk *names; /* NULL if the names are libdw's */
};

static void clear_table(void *data)
{
    struct symbol_table *table = data;
    g_clear_pointer(&table->names, g_string_chunk_free);
    g_clear_pointer(&table->by_name, g_hash_table_unref);
    g_clear_pointer(&table->by_address, g_array_unref);
    g_array_unref(table->entries);
}

void symbol_table_destroy(struct symbol_table *table)
{
    g_rc_box_release_full(table, clear_table);
}

static struct symbol placed(const struct module *module, const struct entry *entry)
{
    return (struct symbol){entry->symbol.name, module->bias + entry->symbol.start,
                           entry->symbol.size};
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
static int add_dynamic_symbols(GArray *entries, Elf *elf)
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
                  symbol.st_value);
    }
    return count;
}

static void add_symbols(GArray *entries, Dwfl_Module *debug_info, address bias)
{
    Elf *elf = dwfl_module_getelf(debug_info, &(GElf_Addr){0});
    int dynamic_count = elf ? add_dynamic_symbols(entries, elf) : 0;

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
            add_entry(entries, name, &symbol, start - bias);
    }
}

static struct symbol_table *read_table(struct target *target, struct module *module)
{
    struct symbol_table *table = g_rc_box_new0(struct symbol_table);
    table->entries = g_array_new(false, false, sizeof(struct entry));
    Dwfl_Module *debug_info = debug_info_of(target, module);
    if (debug_info)
        add_symbols(table->entries, debug_info, module->bias);
    return table;
}

/* A build runs the same compiler hundreds of times, so a recording reads each file's table once. */
static struct symbol_table *shared_table(struct target *target, struct module *module)
{
    enum { MAX_TABLES = 32, CHUNK_SIZE = 1 << 16 };
    static GHashTable *tables;
    tables = tables
                 ?: g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                          (GDestroyNotify)symbol_table_destroy);
    const struct image *image = module->image;
    g_autofree char *key = g_strdup_printf("%zu %ld %s %s", image->size, image->modified_at,
                                           image->build_id ?: "", image->path);
    struct symbol_table *table = g_hash_table_lookup(tables, key);
    if (table)
        return g_rc_box_acquire(table);
    table = read_table(target, module);
    if (table->entries->len == 0) /* perhaps only for lack of descriptors */
        return table;
    table->names = g_string_chunk_new(CHUNK_SIZE);
    for (size_t i = 0; i < table->entries->len; i++) {
        struct symbol *symbol = &g_array_index(table->entries, struct entry, i).symbol;
        symbol->name = g_string_chunk_insert(table->names, symbol->name);
    }
    if (g_hash_table_size(tables) == MAX_TABLES)
        g_hash_table_remove_all(tables);
    g_hash_table_insert(tables, g_steal_pointer(&key), g_rc_box_acquire(table));
    return table;
}

static struct symbol_table *table_of(struct target *target, struct module *module)
{
    if (!module->symbols)
        module->symbols = target->operations->read == target_read_files && !module->earlier_session
                              ? shared_table(target, module)
                              : read_table(target, module);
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
static bool find_in_libraries(struct target *target, const char *name, struct symbol *symbol)
{
    bool is_found = false;
    for (size_t i = target->modules->len; i-- > 0;) {
        struct module *module = g_ptr_array_index(target->modules, i);
        if (g_str_equal(module->path, VDSO_PATH))
            continue;
        const struct entry *entry = find_name(target, module, name, false);
        if (!entry || (is_found && !entry->is_global))
            continue;
        *symbol = placed(module, entry);
        if (entry->is_global)
            return true;
        is_found = true;
    }
    return is_found;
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
    if (entry)
        *symbol = placed(target->executable, entry);
    return entry || find_in_libraries(target, name, symbol);
}

bool target_module_defines(struct target *target, address inside, const char *name)
{
    return find_name(target, target_module_at(target, inside), name, false) != NULL;
}

void target_each_function(struct target *target,
                          void (*visit)(void *context, const struct symbol *symbol), void *context)
{
    for (size_t i = 0; i < target->modules->len; i++) {
        struct module *module = g_ptr_array_index(target->modules, i);
        const GArray *entries = table_of(target, module)->entries;
        for (size_t j = 0; j < entries->len; j++) {
            struct symbol symbol = placed(module, &g_array_index(entries, struct entry, j));
            if (g_array_index(entries, struct entry, j).is_function)
                visit(context, &symbol);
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

static const GArray *extents_of(struct target *target, struct module *module)
{
    struct symbol_table *table = table_of(target, module);
    if (!table->by_address)
        index_by_address(table);
    return table->by_address;
}

void target_load_symbols(struct target *target)
{
    if (target->executable)
        extents_of(target, target->executable);
}

bool target_label_at(struct target *target, address at, struct symbol *symbol)
{
    struct module *module = target_module_at(target, at);
    const GArray *extents = module ? extents_of(target, module) : NULL;
    size_t count = extents ? count_starting_by(extents, at - module->bias) : 0;
    if (count)
        *symbol = placed(module, g_array_index(extents, struct extent, count - 1).entry);
    return count && symbol->start == at;
}

bool target_symbol_at(struct target *target, address at, struct symbol *symbol)
{
    struct module *module = target_module_at(target, at);
    if (!module)
        return false;
    const GArray *extents = extents_of(target, module);
    address in_file = at - module->bias;
    for (size_t i = count_starting_by(extents, in_file); i-- > 0;) {
        const struct extent *extent = &g_array_index(extents, struct extent, i);
        if (extent->reach <= in_file)
            break;
        if (in_file - extent->entry->symbol.start < extent->entry->symbol.size) {
            *symbol = placed(module, extent->entry);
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
