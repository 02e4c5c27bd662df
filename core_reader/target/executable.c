/* Finds the executable of a target, and copies of it, among the files of this machine. */
#include "core_reader/target/backend.h"

char *target_executable_path(struct target *target)
{
    const char *path = target->executable ? target->executable->path : "";
    if (target->files.executable)
        return g_canonicalize_filename(target->files.executable, NULL);
    g_autofree char *rooted = g_build_filename(target->files.sysroot ?: "/", path, NULL);
    return g_canonicalize_filename(rooted, NULL);
}

/* Stripping changes the ELF header, but nothing else that is loaded. */
static bool have_same_segments(const struct image *one, const struct image *other)
{
    bool are_same = one->segments->len == other->segments->len;
    for (size_t i = 0; are_same && i < one->segments->len; i++) {
        const Elf64_Phdr *a = &g_array_index(one->segments, Elf64_Phdr, i);
        const Elf64_Phdr *b = &g_array_index(other->segments, Elf64_Phdr, i);
        size_t skipped = a->p_offset == 0 ? MIN(sizeof(Elf64_Ehdr), a->p_filesz) : 0;
        are_same = a->p_filesz == b->p_filesz && fits(a->p_offset, a->p_filesz, one->size) &&
                   fits(b->p_offset, b->p_filesz, other->size) &&
                   memcmp(one->bytes + a->p_offset + skipped, other->bytes + b->p_offset + skipped,
                          a->p_filesz - skipped) == 0;
    }
    return are_same;
}

int64_t target_copy_modified_at(struct target *target, const char *path)
{
    const struct image *own = target->executable ? target->executable->image : NULL;
    CLEANUP(image) struct image *image = NULL;
    if (!own || !succeeded(image_open(path, &image)))
        return -1;
    bool is_copy = own->build_id ? g_strcmp0(own->build_id, image->build_id) == 0
                                 : have_same_segments(own, image);
    return is_copy ? image->modified_at : -1;
}
