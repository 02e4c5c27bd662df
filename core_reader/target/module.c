#include "core_reader/target/module.h"

#include <fcntl.h>
#include <unistd.h>

void module_place(struct module *module, struct image *image, address bias)
{
    const Elf64_Phdr *first = &g_array_index(image->segments, Elf64_Phdr, 0);
    const Elf64_Phdr *last = first + image->segments->len - 1;
    module->image = image;
    module->bias = bias;
    if (!module->end)
        module->start = bias + first->p_vaddr - first->p_vaddr % SMALLEST_PAGE;
    module->end = MAX(module->end, bias + last->p_vaddr + last->p_memsz);
}

void module_destroy(struct module *module)
{
    g_clear_pointer(&module->symbols, symbol_table_destroy);
    g_clear_pointer(&module->scopes, scope_index_destroy);
    g_clear_pointer(&module->imports, g_hash_table_unref);
    g_clear_pointer(&module->debug_session, dwfl_end);
    g_clear_pointer(&module->earlier_session, dwfl_end);
    g_clear_pointer(&module->image, image_destroy);
    g_clear_pointer(&module->open_error, error_destroy);
    g_free(module);
}

/* A read-only segment is mapped in whole pages, so the file also fills the rest of its last. */
static uint64_t bytes_from_file(const struct image *image, const Elf64_Phdr *segment)
{
    if (segment->p_flags & PF_W || segment->p_filesz == 0)
        return segment->p_filesz;
    uint64_t end = segment->p_offset + segment->p_filesz;
    end += -end % SMALLEST_PAGE;
    return MIN(end, image->size) - segment->p_offset;
}

size_t module_read(const struct module *module, address from, void *buffer, size_t size,
                   bool read_only_segments)
{
    const struct image *image = module->image;
    for (size_t i = 0; i < image->segments->len; i++) {
        const Elf64_Phdr *segment = &g_array_index(image->segments, Elf64_Phdr, i);
        uint64_t offset = from - module->bias - segment->p_vaddr;
        uint64_t available = bytes_from_file(image, segment);
        if (offset >= available || (read_only_segments && segment->p_flags & PF_W))
            continue;
        size_t count = MIN(size, available - offset);
        memcpy(buffer, image->bytes + segment->p_offset + offset, count);
        return count;
    }
    return 0;
}

Dwfl_Module *module_report(const struct module *module, Dwfl *session)
{
    /* libdw looks for a debug file next to this path, so it must not be a link in /proc. */
    const struct image *image = module->image;
    const char *path = g_str_has_prefix(image->path, "/proc/") ? module->path : image->path;
    int descriptor = fcntl(image->descriptor, F_DUPFD_CLOEXEC, 0);
    if (descriptor < 0)
        return NULL;
    Dwfl_Module *reported =
        dwfl_report_elf(session, module->path, path, descriptor, module->bias, true);
    if (!reported)
        close(descriptor);
    return reported;
}
