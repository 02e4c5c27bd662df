#include "core_reader/native/malloc_heap.h"

#include "core_reader/base/intern.h"

/* Most allocators are known by a symbol in the file that defines malloc. */
static const struct {
    const char *symbol, *allocator;
} markers[] = {
    {"__asan_init", "AddressSanitizer"},
    {"tc_malloc", "tcmalloc"},
    {"TCMallocInternalMalloc", "tcmalloc"},
    {"mi_malloc", "mimalloc"},
    {"_dlstart", "musl"},
    {"__libc_malloc_impl", "musl"}, /* linked statically */
    {"_int_malloc", "glibc"},       /* linked statically */
    {"gnu_get_libc_version", "glibc"},
};

/* The function that the program's calls of malloc reach, or 0. The order of files in memory does
 * not tell which definition the dynamic linker chose, but glibc's own global offset table does. */
static address find_malloc(struct target *target)
{
    struct symbol symbol;
    address bound = target_symbol(target, "gnu_get_libc_version", &symbol)
                        ? target_import_value(target, symbol.start, "malloc")
                        : 0;
    /* An executable that is not position-independent can put its PLT stub in place of malloc. */
    address behind_stub = target_import_value(target, bound, "malloc");
    if (behind_stub && !target_module_defines(target, bound, "malloc"))
        bound = target_label_at(target, behind_stub, &symbol) ? behind_stub : 0;
    if (target_module_path(target, bound))
        return bound;
    return target_symbol(target, "malloc", &symbol) ? symbol.start : 0;
}

/* jemalloc's messages have a prefix, and a release has a version such as "5.3.0-0-g54eaed1d". */
static const char *find_jemalloc_text(struct target *target, const struct mapping *mapping)
{
    static const char prefix[] = "<jemalloc>: ", after_version[] = "-0-g";
    enum { VERSION_LENGTH = sizeof "5.3.0" - 1 };
    size_t size = mapping ? mapping->end - mapping->start : 0;
    const void *bytes = NULL;
    if (size <= VERSION_LENGTH || !succeeded(target_view(target, mapping->start, size, &bytes)) ||
        !memmem(bytes, size, prefix, strlen(prefix)))
        return NULL;
    const char *end = memmem((const char *)bytes + VERSION_LENGTH, size - VERSION_LENGTH,
                             after_version, strlen(after_version));
    g_autofree char *version = end ? g_strndup(end - VERSION_LENGTH, VERSION_LENGTH) : NULL;
    if (!version || !g_regex_match_simple("^\\d\\.\\d\\.\\d$", version, G_REGEX_RAW, 0))
        return "jemalloc";
    g_autofree char *name = g_strconcat("jemalloc ", version, NULL);
    return intern_text(name);
}

/* A stripped executable that contains jemalloc exports none of jemalloc's own symbols, so this
 * looks at constants. Depending on the linker, they lie after the code, before it or in its
 * mapping. */
static const char *name_jemalloc(struct target *target, address function)
{
    const struct mapping *code = target_mapping_at(target, function);
    if (!code)
        return NULL;
    const address places[] = {code->end, code->start - 1, function};
    const char *name = NULL;
    for (size_t i = 0; !name && i < G_N_ELEMENTS(places); i++)
        if (target_module_path(target, places[i]) == target_module_path(target, function))
            name = find_jemalloc_text(target, target_mapping_at(target, places[i]));
    return name;
}

static const char *name_allocator(struct target *target, address function)
{
    const char *path = target_module_path(target, function);
    if (!path)
        return NULL;
    const char *jemalloc = name_jemalloc(target, function);
    if (jemalloc)
        return jemalloc;
    for (size_t i = 0; i < G_N_ELEMENTS(markers); i++)
        if (target_module_defines(target, function, markers[i].symbol))
            return markers[i].allocator;
    g_autofree char *file = g_path_get_basename(path);
    return intern_text(file);
}

struct error *malloc_heap_add_block(struct malloc_heap *heap, struct range block)
{
    TRY(SCRATCH_FIT(heap->blocks, heap->block_count + 1));
    heap->blocks[heap->block_count++] = block;
    return NULL;
}

struct error *malloc_heap_read(struct target *target, const GArray *resident,
                               const GArray *collected, struct malloc_heap **heap)
{
    CLEANUP(malloc_heap) struct malloc_heap *read = g_new(struct malloc_heap, 1);
    *read = (struct malloc_heap){.retained_size = -1,
                                 .arenas = g_array_new(false, true, sizeof(struct malloc_arena)),
                                 .areas = g_array_new(false, false, sizeof(struct malloc_area)),
                                 .metadata = g_array_new(false, false, sizeof(struct range))};
    address function = find_malloc(target);
    read->allocator = name_allocator(target, function);
    if (g_strcmp0(read->allocator, "glibc") == 0)
        TRY(glibc_malloc_read(target, resident, collected, read));
    else if (read->allocator && g_str_has_prefix(read->allocator, "jemalloc"))
        TRY(jemalloc_read(target, function, read));
    *heap = g_steal_pointer(&read);
    return NULL;
}

void malloc_heap_destroy(struct malloc_heap *heap)
{
    scratch_clear(&heap->blocks);
    g_array_unref(heap->arenas);
    g_array_unref(heap->areas);
    g_array_unref(heap->metadata);
    g_clear_pointer(&heap->warning, error_destroy);
    g_free(heap);
}
