/* The back end for core dumps, written by the kernel or by gcore. */
#include "core_reader/target/core.h"

#include <inttypes.h>
#include <unistd.h>

struct segment {
    struct range range; /* the memory that was dumped */
    uint64_t held_size; /* less than the range if the core is truncated */
    const uint8_t *bytes;
};

struct core {
    struct core_file file;
    const uint8_t *bytes;
    size_t size;
    uint64_t whole_size;     /* the size that the headers declare */
    GArray *headers;         /* of Elf64_Phdr */
    GArray *segments;        /* of struct segment, by address */
    struct segment last_hit; /* consecutive reads are usually in the same segment */
};

static void core_destroy(void *state)
{
    struct core *core = state;
    g_clear_pointer(&core->file.mapped, g_mapped_file_unref);
    if (core->file.descriptor >= 0)
        close(core->file.descriptor);
    g_array_unref(core->headers);
    g_array_unref(core->segments);
    g_free(core);
}

static const struct segment *segment_at(const struct core *core, address at)
{
    return range_find(core->segments, at);
}

/* Copies what the core holds at an address, up to the end of its segment. Returns the count. */
static size_t read_piece(struct core *core, address from, void *buffer, size_t size)
{
    const struct segment *segment = segment_at(core, from);
    if (!segment || from - segment->range.start >= segment->held_size)
        return 0;
    core->last_hit = *segment;
    uint64_t offset = from - segment->range.start;
    size_t count = MIN(size, segment->held_size - offset);
    memcpy(buffer, segment->bytes + offset, count);
    return count;
}

static bool read_without_files(struct target *target, address from, void *buffer, size_t size)
{
    return read_piece(target->state, from, buffer, size) == size;
}

static struct error *cut_short(const struct target *target)
{
    const struct core *core = target->state;
    g_autofree char *missing =
        g_format_size_full(core->whole_size - core->size, G_FORMAT_SIZE_IEC_UNITS);
    g_autofree char *whole = g_format_size_full(core->whole_size, G_FORMAT_SIZE_IEC_UNITS);
    return error_advise(error_new("%s is cut short: the last %s of %s are missing.",
                                  target->info.name, missing, whole),
                        WHY_CORES_ARE_SHORT);
}

/* The error for memory left out by coredump_filter. Only the kernel's cores tell how much. */
static struct error *filtered_out(const struct target *target)
{
    const struct core *core = target->state;
    uint64_t size = 0;
    for (size_t i = 0; i < core->headers->len; i++) {
        const Elf64_Phdr *header = &g_array_index(core->headers, Elf64_Phdr, i);
        size += header->p_type == PT_LOAD && header->p_flags & PF_W && !header->p_filesz
                    ? header->p_memsz
                    : 0;
    }
    g_autofree char *amount =
        size ? g_format_size_full(size, G_FORMAT_SIZE_IEC_UNITS) : g_strdup("all");
    return error_advise(
        error_new("%s leaves out %s of the program's own memory.", target->info.name, amount),
        CHECK_FILTER);
}

static struct error *check_complete(struct target *target)
{
    const struct core *core = target->state;
    if (core->whole_size > core->size)
        return cut_short(target);
    return segment_at(core, target->first_stack) ? NULL : filtered_out(target);
}

/* Reads memory that the core leaves out from the mapped file. Only read-only segments are sure to
 * equal their file; a segment that was made writable and changed is in the core. */
static struct error *read_left_out(struct target *target, address from, void *buffer, size_t size,
                                   size_t *count)
{
    const char *name = target->info.name;
    if (segment_at(target->state, from))
        return cut_short(target);
    const struct mapping *mapping = target_mapping_at(target, from);
    if (!mapping)
        return error_new("%s has no memory at 0x%" PRIx64 ".", name, from);
    const struct module *module = mapping->path ? target_module_at(target, from) : NULL;
    if (module && module->open_error && target_module_is_library(target, module)) {
        struct error *error = error_new("%s", module->open_error->cause);
        error->advice = g_strdup(module->open_error->advice);
        return error;
    }
    *count = module && module->image
                 ? module_read(module, from, buffer, MIN(size, mapping->end - from), true)
                 : 0;
    if (*count == 0)
        return error_advise(error_new("%s leaves out the memory at 0x%" PRIx64 ".", name, from),
                            CHECK_FILTER " What the program marks with MADV_DONTDUMP can only be "
                                         "read from the live process.");
    return NULL;
}

static struct error *read_core(struct target *target, address from, void *buffer, size_t size)
{
    struct core *core = target->state;
    uint64_t offset = from - core->last_hit.range.start;
    if (fits(offset, size, core->last_hit.held_size)) {
        memcpy(buffer, core->last_hit.bytes + offset, size);
        return NULL;
    }
    for (size_t done = 0; done < size;) {
        void *rest = (char *)buffer + done;
        size_t count = read_piece(core, from + done, rest, size - done);
        if (count == 0)
            TRY(read_left_out(target, from + done, rest, size - done, &count));
        done += count;
    }
    return NULL;
}

bool target_is_untouched(struct target *target, address at)
{
    return target->info.is_core && !segment_at(target->state, at) &&
           target_mapping_at(target, at) && target_module_at(target, at);
}

static const void *view(struct target *target, address from, size_t size)
{
    const struct core *core = target->state;
    const struct segment *first = segment_at(core, from);
    if (!first)
        return NULL;
    /* Segments that are adjacent in memory are usually adjacent in the file too. */
    address start = first->range.start;
    const uint8_t *bytes = first->bytes + (from - start);
    const struct segment *end = &g_array_index(core->segments, struct segment, core->segments->len);
    uint64_t held = 0;
    for (const struct segment *next = first;
         next < end && next->range.start == start + held && next->bytes == first->bytes + held;
         next++) {
        held += next->held_size;
        if (fits(from - start, size, held))
            return bytes;
    }
    return NULL;
}

/* Skips the file's holes, to keep them out of memory. */
static void add_resident_pages(const struct core *core, const struct segment *segment,
                               GArray *pages)
{
    off_t first = segment->bytes - core->bytes;
    off_t last = first + (off_t)(segment->held_size - segment->held_size % SMALLEST_PAGE);
    for (off_t at = first; at < last;) {
        off_t data = lseek(core->file.descriptor, at, SEEK_DATA);
        if (data < 0)
            return;
        off_t hole = lseek(core->file.descriptor, data, SEEK_HOLE);
        for (at = data - (data - first) % SMALLEST_PAGE; at < MIN(MAX(hole, data + 1), last);
             at += SMALLEST_PAGE) {
            address page = segment->range.start + (uint64_t)(at - first);
            if (!is_all_zeros(core->bytes + at, SMALLEST_PAGE))
                range_append(pages, (struct range){page, page + SMALLEST_PAGE});
        }
    }
}

static bool find_residence(struct target *target, struct residence *residence)
{
    const struct core *core = target->state;
    GArray *pages = g_array_new(false, false, sizeof(struct range));
    address end = 0;
    for (size_t i = 0; i < core->segments->len; i++) {
        const struct segment *segment = &g_array_index(core->segments, struct segment, i);
        if (segment->range.start < end) /* in a damaged core */
            continue;
        add_resident_pages(core, segment, pages);
        end = segment->range.end;
    }
    *residence = (struct residence){pages, g_array_ref(pages), .size = (int64_t)range_total(pages),
                                    .shared_size = -1};
    return true;
}

static struct error *read_program_headers(struct core *core, const char *path)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)core->bytes;
    size_t count = header->e_phnum;
    if (count == PN_XNUM) { /* too many for the field; the first section header has the count */
        Elf64_Shdr section;
        if (!fits(header->e_shoff, sizeof section, core->size))
            return core_cut_short(path, "the count of its segments");
        memcpy(&section, core->bytes + header->e_shoff, sizeof section);
        count = section.sh_info;
    }
    if (header->e_phentsize != sizeof(Elf64_Phdr))
        return core_damaged(path, "its program headers have the wrong size");
    if (!fits(header->e_phoff, count * sizeof(Elf64_Phdr), core->size))
        return core_cut_short(path, "the end of its list of segments");
    g_array_append_vals(core->headers, core->bytes + header->e_phoff, count);
    for (size_t i = 0; i < count; i++) {
        const Elf64_Phdr *segment = &g_array_index(core->headers, Elf64_Phdr, i);
        if (!fits(segment->p_offset, segment->p_filesz, INT64_MAX) ||
            !fits(segment->p_vaddr, segment->p_memsz, UINT64_MAX))
            return core_damaged(path, "a segment has an impossible size");
        core->whole_size = MAX(core->whole_size, segment_end_in_file(segment));
    }
    return NULL;
}

static struct error *read_all_notes(struct target *target, struct note *auxiliary_vector)
{
    const struct core *core = target->state;
    const char *name = target->info.name;
    for (size_t i = 0; i < core->headers->len; i++) {
        const Elf64_Phdr *header = &g_array_index(core->headers, Elf64_Phdr, i);
        if (header->p_type != PT_NOTE || !header->p_filesz)
            continue;
        if (!fits(header->p_offset, header->p_filesz, core->size))
            return error_context(cut_short(target), "no threads or files are listed");
        struct notes notes = {core->bytes + header->p_offset, header->p_filesz};
        TRY(core_read_notes(target, notes, auxiliary_vector));
    }
    if (target->threads->len == 0 || auxiliary_vector->size == 0)
        return core_damaged(name, "it lacks the notes that describe its process");
    if (target->mappings->len == 0)
        return error_advise(error_new("%s has no list of mapped files.", name),
                            "The kernel leaves out a list that is too long; gcore does not.");
    range_sort(target->mappings);
    return NULL;
}

static void add_segments(struct core *core)
{
    for (size_t i = 0; i < core->headers->len; i++) {
        const Elf64_Phdr *header = &g_array_index(core->headers, Elf64_Phdr, i);
        uint64_t offset = MIN(header->p_offset, core->size);
        uint64_t size = MIN(header->p_filesz, header->p_memsz);
        struct segment segment = {.range = {header->p_vaddr, header->p_vaddr + size},
                                  .held_size = MIN(size, core->size - offset),
                                  .bytes = core->bytes + offset};
        if (header->p_type == PT_LOAD && size)
            g_array_append_val(core->segments, segment);
    }
    range_sort(core->segments);
}

/* The notes gave the mappings of files. Each other segment is anonymous memory. */
static void add_anonymous_mappings(struct target *target, address vdso)
{
    const struct core *core = target->state;
    g_autoptr(GArray) anonymous = g_array_new(false, false, sizeof(struct mapping));
    for (size_t i = 0; i < core->headers->len; i++) {
        const Elf64_Phdr *header = &g_array_index(core->headers, Elf64_Phdr, i);
        struct mapping mapping = {header->p_vaddr, header->p_vaddr + header->p_memsz};
        mapping.path = vdso && mapping.start == vdso ? VDSO_PATH : NULL;
        mapping.is_guard = !(header->p_flags & (PF_W | PF_X));
        mapping.is_code = header->p_flags & PF_X;
        if (header->p_type == PT_LOAD && !target_mapping_at(target, mapping.start))
            g_array_append_val(anonymous, mapping);
    }
    for (size_t i = 0; i < anonymous->len; i++)
        target_add_mapping(target, g_array_index(anonymous, struct mapping, i));
}

static struct error *load(struct target *target, struct input *input)
{
    struct core *core = target->state;
    TRY(core_file_open(input, &core->file));
    target->info.taken_at = core->file.modified_at;
    core->bytes = (const uint8_t *)g_mapped_file_get_contents(core->file.mapped);
    core->size = g_mapped_file_get_length(core->file.mapped);
    TRY(read_program_headers(core, target->info.name));
    target->arch = arch_of_elf(ELFCLASS64, ((const Elf64_Ehdr *)core->bytes)->e_machine);

    struct note vector = {0};
    TRY(read_all_notes(target, &vector));
    add_segments(core);
    target_set_page_size(target, vector.bytes, vector.size);
    target->first_stack = auxiliary_value(vector.bytes, vector.size, AT_RANDOM);
    add_anonymous_mappings(target, auxiliary_value(vector.bytes, vector.size, AT_SYSINFO_EHDR));
    target_find_modules(target);
    TRY(target_find_executable(target, auxiliary_value(vector.bytes, vector.size, AT_ENTRY)));
    core_complete_command(target, &vector);
    return NULL;
}

struct error *target_open_input(struct input *input, const struct file_options *files,
                                struct target **target)
{
    static const struct target_operations operations = {
        .read = read_core,
        .read_without_files = read_without_files,
        .destroy = core_destroy,
        .view = view,
        .find_residence = find_residence,
        .check_complete = check_complete,
    };
    struct core *core = g_new0(struct core, 1);
    core->headers = g_array_new(false, false, sizeof(Elf64_Phdr));
    core->segments = g_array_new(false, false, sizeof(struct segment));
    CLEANUP(target) struct target *opened = target_create(&operations, core, files);
    opened->info.name = target_keep_string(opened, input->name);
    opened->info.is_core = true;
    TRY(load(opened, input));
    *target = g_steal_pointer(&opened);
    return NULL;
}

struct error *target_open_core(const char *path, const struct file_options *files,
                               struct target **target)
{
    CLEANUP(input) struct input *input = NULL;
    TRY(input_open(path, &input));
    return target_open_input(input, files, target);
}
