#include "core_reader/target/image.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { NOTE_ALIGNMENT = 4, BUILD_ID_DIGITS_SHOWN = 8 };

struct error *open_regular_file(const char *path, int *descriptor)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return error_new("cannot open %s: %s.", path, g_strerror(errno));
    if (!S_ISREG(status.st_mode))
        return error_new("%s is %s.", path,
                         S_ISDIR(status.st_mode) ? "a directory" : "not a regular file");
    *descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (*descriptor < 0)
        return error_new("cannot open %s: %s.", path, g_strerror(errno));
    return NULL;
}

struct error *map_descriptor(const char *path, int descriptor, GMappedFile **file)
{
    g_autoptr(GError) failure = NULL;
    *file = g_mapped_file_new_from_fd(descriptor, false, &failure);
    return *file ? NULL : error_new("cannot map %s: %s.", path, failure->message);
}

/* The program headers of one type, from the first `size` bytes of an ELF file. */
static GArray *program_headers(const uint8_t *bytes, size_t size, uint32_t type)
{
    GArray *found = g_array_new(false, false, sizeof(Elf64_Phdr));
    Elf64_Ehdr file;
    memcpy(&file, bytes, sizeof file);
    if (!fits(file.e_phoff, file.e_phnum * sizeof(Elf64_Phdr), size))
        return found;
    for (size_t i = 0; i < file.e_phnum; i++) {
        Elf64_Phdr header;
        memcpy(&header, bytes + file.e_phoff + i * sizeof header, sizeof header);
        if (header.p_type == type)
            g_array_append_val(found, header);
    }
    return found;
}

char *to_hex(const uint8_t *bytes, size_t size)
{
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < size; i++)
        g_string_append_printf(text, "%02x", bytes[i]);
    return g_string_free(text, false);
}

static size_t padded(size_t size)
{
    return (size + NOTE_ALIGNMENT - 1) / NOTE_ALIGNMENT * NOTE_ALIGNMENT;
}

bool notes_next(struct notes *notes, struct note *note)
{
    Elf64_Nhdr header;
    if (notes->size < sizeof header)
        return false;
    memcpy(&header, notes->bytes, sizeof header);
    size_t content_offset = sizeof header + padded(header.n_namesz);
    if (!fits(content_offset, header.n_descsz, notes->size))
        return false;
    const char *owner = (const char *)notes->bytes + sizeof header;
    *note = (struct note){
        .owner = memchr(owner, '\0', header.n_namesz) ? owner : "",
        .type = header.n_type,
        .bytes = notes->bytes + content_offset,
        .size = header.n_descsz,
    };
    size_t step = MIN(content_offset + padded(header.n_descsz), notes->size);
    notes->bytes += step;
    notes->size -= step;
    return true;
}

static char *find_build_id(const uint8_t *bytes, size_t size)
{
    g_autoptr(GArray) headers = program_headers(bytes, size, PT_NOTE);
    for (size_t i = 0; i < headers->len; i++) {
        const Elf64_Phdr *header = &g_array_index(headers, Elf64_Phdr, i);
        if (!fits(header->p_offset, header->p_filesz, size))
            continue;
        struct notes notes = {bytes + header->p_offset, header->p_filesz};
        for (struct note note; notes_next(&notes, &note);)
            if (note.type == NT_GNU_BUILD_ID && g_str_equal(note.owner, ELF_NOTE_GNU))
                return to_hex(note.bytes, note.size);
    }
    return NULL;
}

static struct error *read_headers(struct image *image)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)image->bytes;
    if (image->size < sizeof *header || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
        return error_new("%s is not an ELF file.", image->path);
    if (!arch_of_elf(header->e_ident[EI_CLASS], header->e_machine))
        return error_new("%s is not for " SUPPORTED_ARCHITECTURES
                         ", the only architecture that gcwhy reads.",
                         image->path);
    image->segments = program_headers(image->bytes, image->size, PT_LOAD);
    if ((header->e_type != ET_EXEC && header->e_type != ET_DYN) || image->segments->len == 0)
        return error_new("%s is neither an executable nor a library.", image->path);
    for (size_t i = 0; i < image->segments->len; i++) {
        const Elf64_Phdr *segment = &g_array_index(image->segments, Elf64_Phdr, i);
        if (segment->p_filesz && !fits(segment->p_offset, segment->p_filesz, image->size))
            return error_new("%s is cut short.", image->path);
    }
    g_autoptr(GArray) tls = program_headers(image->bytes, image->size, PT_TLS);
    if (tls->len)
        image->tls = g_array_index(tls, Elf64_Phdr, 0);
    image->build_id = find_build_id(image->bytes, image->size);
    return NULL;
}

struct error *image_open(const char *path, struct image **image)
{
    CLEANUP(image) struct image *opened = g_new0(struct image, 1);
    opened->path = g_strdup(path);
    opened->descriptor = -1;
    TRY(open_regular_file(path, &opened->descriptor));
    TRY(map_descriptor(path, opened->descriptor, &opened->file));
    opened->bytes = (const uint8_t *)g_mapped_file_get_contents(opened->file);
    opened->size = g_mapped_file_get_length(opened->file);
    struct stat status;
    opened->modified_at = fstat(opened->descriptor, &status) == 0 ? modification_time(&status) : 0;
    TRY(read_headers(opened));
    *image = g_steal_pointer(&opened);
    return NULL;
}

void image_destroy(struct image *image)
{
    if (image->descriptor >= 0)
        close(image->descriptor);
    g_clear_pointer(&image->file, g_mapped_file_unref);
    g_clear_pointer(&image->segments, g_array_unref);
    g_free(image->build_id);
    g_free(image->path);
    g_free(image);
}

static bool has_same_segments(const struct image *image, const uint8_t *page)
{
    g_autoptr(GArray) mapped = program_headers(page, SMALLEST_PAGE, PT_LOAD);
    if (mapped->len == 0) /* patchelf moves them out of the first page */
        return true;
    return mapped->len == image->segments->len &&
           memcmp(mapped->data, image->segments->data, mapped->len * sizeof(Elf64_Phdr)) == 0;
}

/* Ignores what stripping changes: the header's section fields, and all after the first segment. */
static bool has_same_first_page(const struct image *image, const uint8_t *page)
{
    const Elf64_Phdr *first = &g_array_index(image->segments, Elf64_Phdr, 0);
    size_t start = sizeof(Elf64_Ehdr);
    size_t end = CLAMP(first->p_filesz, start, SMALLEST_PAGE);
    return memcmp(page, image->bytes, offsetof(Elf64_Ehdr, e_shoff)) == 0 &&
           memcmp(page + start, image->bytes + start, end - start) == 0;
}

char *image_difference(const struct image *image, const uint8_t page[SMALLEST_PAGE])
{
    g_autofree char *build_id = find_build_id(page, SMALLEST_PAGE);
    if (build_id && image->build_id && !g_str_equal(build_id, image->build_id))
        return g_strdup_printf("build id %.*s… is now %.*s…", BUILD_ID_DIGITS_SHOWN, build_id,
                               BUILD_ID_DIGITS_SHOWN, image->build_id);
    if (!has_same_segments(image, page))
        return g_strdup("its segments differ");
    bool is_same = (build_id && image->build_id) || has_same_first_page(image, page);
    return is_same ? NULL : g_strdup("its first page differs");
}
