/* The operations that are the same for every kind of target. */
#include "core_reader/target/backend.h"

#include "core_reader/base/scratch.h"

#include <inttypes.h>
#include <unistd.h>

enum { NS_PER_US = 1000, STRING_PIECE_SIZE = 256 };

struct target *target_create(const struct target_operations *operations, void *state,
                             const struct file_options *files)
{
    struct target *target = g_new0(struct target, 1);
    target->operations = operations;
    target->state = state;
    target->arch = HOST_ARCH;
    target->page_size = SMALLEST_PAGE;
    target->info = (struct target_info){
        .executable = "",
        .command = "",
        .taken_at = g_get_real_time() * NS_PER_US,
    };
    target->strings = g_string_chunk_new(SMALLEST_PAGE);
    target->mappings = g_array_new(false, false, sizeof(struct mapping));
    target->threads = g_array_new(false, false, sizeof(struct thread));
    target->modules = g_ptr_array_new();
    target->all_modules = g_ptr_array_new_with_free_func((GDestroyNotify)module_destroy);
    target->modules_by_start = g_hash_table_new(g_int64_hash, g_int64_equal);
    target->buffers = g_array_new(false, false, sizeof(void *));
    g_array_set_clear_func(target->buffers, scratch_clear);
    target->views = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    if (files)
        target->files =
            (struct file_options){target_keep_string(target, files->executable),
                                  target_keep_string(target, files->sysroot), files->may_download};
    return target;
}

void target_destroy(struct target *target)
{
    target_resume(target);
    target_forget_unwinder(target);
    if (target->state)
        target->operations->destroy(target->state);
    g_hash_table_unref(target->modules_by_start);
    g_ptr_array_unref(target->all_modules);
    g_ptr_array_unref(target->modules);
    g_array_unref(target->buffers);
    g_clear_pointer(&target->residence.pages, g_array_unref);
    g_clear_pointer(&target->residence.used_pages, g_array_unref);
    g_hash_table_unref(target->views);
    g_array_unref(target->threads);
    g_array_unref(target->mappings);
    g_string_chunk_free(target->strings);
    g_free(target->cache);
    g_free(target->debug_path);
    g_free(target);
}

const char *target_keep_string(struct target *target, const char *text)
{
    return text ? g_string_chunk_insert_const(target->strings, text) : NULL;
}

const struct target_info *target_info(const struct target *target)
{
    return &target->info;
}

const struct arch *target_arch(const struct target *target)
{
    return target->arch;
}

uint64_t target_page_size(const struct target *target)
{
    return target->page_size;
}

static bool has_files_only(const struct target *target)
{
    return target->has_ended && target->falls_back_on_files;
}

struct error *target_refresh(struct target *target)
{
    return target->operations->refresh && !has_files_only(target)
               ? target->operations->refresh(target)
               : NULL;
}

void target_fall_back_on_files(struct target *target, bool has_gone)
{
    target->falls_back_on_files = true;
    target->has_ended |= has_gone;
}

const struct residence *target_residence(struct target *target)
{
    struct residence *residence = &target->residence;
    bool is_known = residence->pages || (target->operations->find_residence &&
                                         target->operations->find_residence(target, residence));
    return is_known ? residence : NULL;
}

bool mapping_is_huge_pages(const struct mapping *mapping)
{
    return mapping->path && g_str_has_prefix(mapping->path, "/anon_hugepage");
}

void target_add_thread(struct target *target, pid_t id, const uint64_t *registers)
{
    struct thread thread = {id};
    target->arch->convert_registers(registers, &thread.registers);
    g_array_insert_val(target->threads, id == target->info.pid ? 0 : target->threads->len, thread);
}

const GArray *target_threads(const struct target *target)
{
    return target->threads;
}

void target_add_mapping(struct target *target, struct mapping mapping)
{
    /* Labels such as "[heap]" name no file, and cores do not have them. */
    const char *path = mapping.path;
    if (path && g_str_equal(path, "[stack]"))
        target->first_stack = mapping.start;
    bool is_anonymous = !path || !*path || (*path == '[' && !g_str_equal(path, VDSO_PATH));
    mapping.path = is_anonymous ? NULL : target_keep_string(target, path);
    if (mapping.start < mapping.end)
        g_array_append_val(target->mappings, mapping);
}

const GArray *target_mappings(const struct target *target)
{
    return target->mappings;
}

const struct mapping *target_mapping_at(const struct target *target, address at)
{
    return range_find(target->mappings, at);
}

const struct mapping *target_mapping_named(const struct target *target, const char *prefix)
{
    for (size_t i = 0; i < target->mappings->len; i++) {
        const struct mapping *mapping = &g_array_index(target->mappings, struct mapping, i);
        if (mapping->path && g_str_has_prefix(mapping->path, prefix) && mapping->file_offset == 0)
            return mapping;
    }
    return NULL;
}

struct error *target_read(struct target *target, address from, void *buffer, size_t size)
{
    if (size == 0)
        return NULL;
    if (from + size < from)
        return error_new("%s has no memory at 0x%" PRIx64 ".", target->info.name, from);
    if (!has_files_only(target)) {
        struct error *error = target->operations->read(target, from, buffer, size);
        if (!error || !has_files_only(target))
            return error;
        error_ignore(error);
    }
    return target_read_files(target, from, buffer, size);
}

struct error *target_read_word(struct target *target, address from, uint64_t *word)
{
    return target_read(target, from, word, sizeof *word);
}

bool target_peek(struct target *target, address from, void *buffer, size_t size)
{
    enum { ADDRESS_BITS = 48 };
    /* Rejects non-addresses first, since formatting an error is slow. */
    return from >= SMALLEST_PAGE && !(from >> ADDRESS_BITS) && target_mapping_at(target, from) &&
           succeeded(target_read(target, from, buffer, size));
}

uint64_t target_peek_word(struct target *target, address from)
{
    uint64_t word = 0;
    return target_peek(target, from, &word, sizeof word) ? word : 0;
}

struct error *target_read_string(struct target *target, address from, size_t limit, char **text)
{
    g_autoptr(GString) read = g_string_new(NULL);
    while (read->len < limit) {
        /* Reads aligned pieces, so that no read touches a page beyond the string's end. */
        char piece[STRING_PIECE_SIZE];
        address at = from + read->len;
        size_t size = MIN(sizeof piece - at % sizeof piece, limit - read->len);
        if (!succeeded(target_read(target, at, piece, size))) {
            size = 1; /* a file's segment can end anywhere */
            TRY(target_read(target, at, piece, size));
        }
        size_t length = strnlen(piece, size);
        g_string_append_len(read, piece, (gssize)length);
        if (length < size) {
            *text = g_string_free(g_steal_pointer(&read), false);
            return NULL;
        }
    }
    return error_new("the string at 0x%" PRIx64 " in %s does not end within %zu bytes.", from,
                     target->info.name, limit);
}

char *target_locate_file(struct target *target, const char *path, const struct module *module)
{
    if (target->files.sysroot && g_path_is_absolute(path))
        return g_build_filename(target->files.sysroot, path, NULL);
    if (target->operations->locate)
        return target->operations->locate(target, path, module);
    return g_strdup(path);
}

char *target_locate(struct target *target, const char *path)
{
    return target_locate_file(target, path, NULL);
}

struct error *target_map_file(struct target *target, const char *path, GMappedFile **file)
{
    /* The executable was found and checked already, and may no longer be at its path. */
    const struct module *executable = target->executable;
    if (executable && g_str_equal(path, executable->path)) {
        *file = g_mapped_file_ref(executable->image->file);
        return NULL;
    }
    g_autofree char *located = target_locate_file(target, path, NULL);
    int descriptor = -1;
    TRY(open_regular_file(located, &descriptor));
    struct error *error = map_descriptor(located, descriptor, file);
    close(descriptor);
    return error;
}

void target_set_page_size(struct target *target, const void *vector, size_t size)
{
    enum { LARGEST_PAGE = 64 << 10 };
    uint64_t given = auxiliary_value(vector, size, AT_PAGESZ);
    if (given > SMALLEST_PAGE && LARGEST_PAGE % given == 0)
        target->page_size = given;
}

uint64_t auxiliary_value(const void *vector, size_t size, uint64_t type)
{
    Elf64_auxv_t entry;
    for (size_t offset = 0; fits(offset, sizeof entry, size); offset += sizeof entry) {
        memcpy(&entry, (const char *)vector + offset, sizeof entry);
        if (entry.a_type == type)
            return entry.a_un.a_val;
    }
    return 0;
}
