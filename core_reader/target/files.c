/* The back end without a process: only ELF files, at the addresses where a program had them. */
#include "core_reader/target/backend.h"

#include <inttypes.h>

struct error *target_read_files(struct target *target, address from, void *buffer, size_t size)
{
    for (size_t done = 0; done < size;) {
        address at = from + done;
        const struct module *module = target_module_at(target, at);
        size_t count = module && module->image
                           ? module_read(module, at, (char *)buffer + done, size - done, false)
                           : 0;
        if (count == 0)
            return error_new("the program's files hold nothing at 0x%" PRIx64 ".", at);
        done += count;
    }
    return NULL;
}

struct target *target_create_from_files(void)
{
    static const struct target_operations operations = {.read = target_read_files};
    struct target *target = target_create(&operations, NULL, NULL);
    target->info.name = "the program";
    return target;
}

static int compare_modules(const void *left, const void *right)
{
    const struct module *a = *(struct module *const *)left;
    const struct module *b = *(struct module *const *)right;
    return (a->start > b->start) - (a->start < b->start);
}

struct error *target_add_file(struct target *target, const char *path, address bias)
{
    struct image *image = NULL;
    TRY(image_open(path, &image));
    target->arch = arch_of_elf(ELFCLASS64, ((const Elf64_Ehdr *)image->bytes)->e_machine);
    struct module *module = g_new0(struct module, 1);
    module->path = target_keep_string(target, path);
    module_place(module, image, bias);
    g_ptr_array_add(target->all_modules, module);
    g_ptr_array_add(target->modules, module);
    g_ptr_array_sort(target->modules, compare_modules);

    for (size_t i = 0; i < image->segments->len; i++) {
        const Elf64_Phdr *segment = &g_array_index(image->segments, Elf64_Phdr, i);
        address start = bias + segment->p_vaddr;
        target_add_mapping(
            target, (struct mapping){start, start + segment->p_memsz, segment->p_offset, path});
    }
    range_sort(target->mappings);
    return target->executable ? NULL : target_set_executable(target, module);
}
