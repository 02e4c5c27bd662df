/* Groups a target's mappings into modules, opens their files, and checks that each file is the one
 * that the program mapped. */
#include "core_reader/target/backend.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

#define DELETED_SUFFIX " (deleted)"

enum { LARGEST_VDSO = 1 << 20 };

static struct module *find_or_create(struct target *target, const struct mapping *first)
{
    bool is_deleted = g_str_has_suffix(first->path, DELETED_SUFFIX);
    size_t length = strlen(first->path) - (is_deleted ? strlen(DELETED_SUFFIX) : 0);
    g_autofree char *plain_path = g_strndup(first->path, length);
    struct module *module = g_hash_table_lookup(target->modules_by_start, &first->start);
    if (module && g_str_equal(module->path, plain_path)) {
        module->is_deleted = is_deleted;
        return module;
    }
    module = g_new0(struct module, 1);
    module->path = target_keep_string(target, plain_path);
    module->is_deleted = is_deleted;
    module->start = first->start;
    g_ptr_array_add(target->all_modules, module);
    g_hash_table_replace(target->modules_by_start, &module->start, module);
    return module;
}

/* The kernel leaves holes between the segments of a file, and may map other files or the vDSO
 * into them. Returns the module that a mapping continues after such files, or NULL. */
static struct module *resume_after_hole(const struct target *target, const struct mapping *mapping)
{
    enum { LARGEST_HOLE = 4 << 20 };
    struct module **modules = (struct module **)target->modules->pdata;
    for (size_t i = target->modules->len; mapping->file_offset && i-- > 0;) {
        struct module *module = modules[i];
        if (module->end + LARGEST_HOLE < mapping->start)
            break;
        const struct mapping *first = target_mapping_at(target, module->start);
        if (!first || g_strcmp0(first->path, mapping->path) != 0)
            continue;
        while (++i < target->modules->len)
            modules[i]->around = modules[i]->around ?: module;
        return module;
    }
    return NULL;
}

void target_find_modules(struct target *target)
{
    range_sort(target->mappings);
    g_autoptr(GPtrArray) earlier = target->modules;
    target->modules = g_ptr_array_new();
    target->has_sought_musl = false;
    struct module *module = NULL;
    const char *path = NULL;
    for (size_t i = 0; i < target->mappings->len; i++) {
        const struct mapping *mapping = &g_array_index(target->mappings, struct mapping, i);
        if (!mapping->path)
            continue;
        if (!module || !g_str_equal(mapping->path, path)) {
            path = mapping->path;
            module = resume_after_hole(target, mapping);
        }
        if (!module) {
            module = find_or_create(target, mapping);
            module->around = NULL;
            g_ptr_array_add(target->modules, module);
        }
        module->end = MAX(module->end, mapping->end);
    }
    if (earlier->len == 0 || earlier->len != target->modules->len ||
        memcmp(earlier->pdata, target->modules->pdata, earlier->len * sizeof(void *)) != 0)
        target_forget_unwinder(target);
}

bool target_read_without_files(struct target *target, address from, void *buffer, size_t size)
{
    if (target->operations->read_without_files)
        return target->operations->read_without_files(target, from, buffer, size);
    return succeeded(target_read(target, from, buffer, size));
}

/* Whether the segments are mapped as the loader would map them, with the file's start at `base`.
 * This is false for a file that was only mapped as data. */
static bool is_loaded_at(const struct target *target, const struct image *image,
                         const struct mapping *base, address *bias)
{
    const Elf64_Phdr *segments = &g_array_index(image->segments, Elf64_Phdr, 0);
    *bias = base->start - (segments[0].p_vaddr - segments[0].p_offset);
    for (size_t i = 0; i < image->segments->len; i++) {
        address start = *bias + segments[i].p_vaddr;
        const struct mapping *mapping = target_mapping_at(target, start);
        if (segments[i].p_filesz == 0)
            continue;
        if (!mapping || (i > 0 && mapping == base && segments[i].p_flags & PF_W))
            return false;
        /* Code that was moved to huge pages is anonymous. */
        if (mapping->path && mapping->file_offset + start - mapping->start != segments[i].p_offset)
            return false;
    }
    return true;
}

static bool find_bias(const struct target *target, const struct module *module,
                      const struct image *image, address *bias)
{
    const struct mapping *end = &g_array_index(target->mappings, struct mapping, 0);
    end += target->mappings->len;
    for (const struct mapping *base = target_mapping_at(target, module->start);
         base && base < end && base->start < module->end; base++)
        if (base->path && base->file_offset == 0 && is_loaded_at(target, image, base, bias))
            return true;
    return false;
}

static char *describe_use(const struct target *target, const struct module *module)
{
    const char *verb = "uses";
    if (module == target->executable)
        verb = target->info.is_core ? "was made by" : "runs";
    return g_strdup_printf("%s %s %s", target->info.name, verb, module->path);
}

static struct error *changed_file(const struct target *target, const struct module *module,
                                  const char *path, const char *difference)
{
    g_autofree char *use = describe_use(target, module);
    if (g_str_equal(path, module->path) || g_str_has_prefix(path, "/proc/"))
        return error_new("%s, but that file has changed since (%s).", use, difference);
    return error_new("%s, but %s is another file (%s).", use, path, difference);
}

static struct error *unusable_file(const struct target *target, const struct module *module,
                                   struct error *reason)
{
    CLEANUP(error) struct error *owned = reason;
    g_autofree char *use = describe_use(target, module);
    const char *link = g_str_has_prefix(owned->cause, "cannot") ? "but gcwhy" : "but";
    return error_new("%s, %s %s", use, link, owned->cause);
}

/* Whether a file without a build id may have been replaced. A link in /proc rules that out. */
static bool may_be_rebuilt(const struct target *target, const struct module *module,
                           const struct image *image)
{
    if (image->build_id)
        return false;
    if (target->info.is_core)
        return target->info.taken_at && image->modified_at > target->info.taken_at;
    return module->is_deleted && module != target->executable &&
           !strstr(image->path, "/map_files/");
}

static struct error *open_file(struct target *target, struct module *module)
{
    uint8_t page[SMALLEST_PAGE];
    const struct mapping *first = target_mapping_at(target, module->start);
    /* A core's filter may have left the page out; then only the layout can be compared. */
    bool has_page = first && first->file_offset == 0 &&
                    target_read_without_files(target, module->start, page, sizeof page);
    if (!has_page && target->info.is_running)
        return error_new("cannot read the start of %s in %s.", module->path, target->info.name);

    bool is_given = module == target->executable && target->files.executable;
    g_autofree char *path = is_given ? g_strdup(target->files.executable)
                                     : target_locate_file(target, module->path, module);
    CLEANUP(image) struct image *image = NULL;
    struct error *error = image_open(path, &image);
    if (error)
        return unusable_file(target, module, error);

    g_autofree char *difference = has_page ? image_difference(image, page) : NULL;
    if (difference)
        return changed_file(target, module, path, difference);
    address bias = 0;
    if (!find_bias(target, module, image, &bias))
        return changed_file(target, module, path, "its segments are not those mapped");
    if (!has_page && target->info.is_core)
        module->identity = IDENTITY_UNSEEN;
    else if (may_be_rebuilt(target, module, image))
        module->identity = IDENTITY_UNSURE;
    else if (!image->build_id && target->info.is_core)
        module->identity = IDENTITY_LIKELY;
    module_place(module, g_steal_pointer(&image), bias);
    return NULL;
}

/* Copies the vDSO into a file, which libdw needs to unwind a thread that is reading the clock. */
static struct error *open_vdso(struct target *target, struct module *module)
{
    size_t size = MIN(module->end - module->start, LARGEST_VDSO);
    g_autofree void *bytes = g_malloc(size);
    if (!target_read_without_files(target, module->start, bytes, size))
        return error_new("cannot read the vDSO of %s.", target->info.name);
    int copy = memfd_create("vdso", MFD_CLOEXEC);
    if (copy < 0)
        return error_new("cannot copy the vDSO: %s.", g_strerror(errno));
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", copy);
    struct image *image = NULL;
    struct error *error = write(copy, bytes, size) == (ssize_t)size
                              ? image_open(path, &image)
                              : error_new("cannot copy the vDSO: %s.", g_strerror(errno));
    close(copy);
    if (image)
        module_place(module, image,
                     module->start - g_array_index(image->segments, Elf64_Phdr, 0).p_vaddr);
    return error;
}

bool target_open_module(struct target *target, struct module *module)
{
    if (module->image || module->open_error)
        return module->image != NULL;
    bool is_vdso = g_str_equal(module->path, VDSO_PATH);
    module->open_error = is_vdso ? open_vdso(target, module) : open_file(target, module);
    if (module->open_error && module == target->executable)
        error_advise(module->open_error, "Give the original with --exe FILE, or its root directory "
                                         "with --sysroot DIR.");
    else if (module->open_error && !is_vdso)
        error_advise(module->open_error,
                     "Give the root directory of the original with --sysroot DIR.");
    return module->image != NULL;
}

static struct module *last_module_from(const struct target *target, address at)
{
    size_t low = 0;
    size_t high = target->modules->len;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const struct module *module = g_ptr_array_index(target->modules, middle);
        if (module->start <= at)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? g_ptr_array_index(target->modules, low - 1) : NULL;
}

struct module *target_module_at(struct target *target, address at)
{
    for (struct module *module = last_module_from(target, at); module; module = module->around) {
        target_open_module(target, module); /* this extends it to its .bss */
        if (at < module->end)
            return module;
    }
    return NULL;
}

struct error *target_set_executable(struct target *target, struct module *module)
{
    target->executable = module;
    target->has_sought_musl = false;
    target->info.executable = module->path;
    return target_open_module(target, module) ? NULL : g_steal_pointer(&module->open_error);
}

struct error *target_find_executable(struct target *target, address entry)
{
    struct module *module = last_module_from(target, entry);
    while (module && entry >= module->end)
        module = module->around;
    if (!module)
        return error_new("%s has no file mapped at its entry point, 0x%" PRIx64 ".",
                         target->info.name, entry);
    return target_set_executable(target, module);
}

/* The segment with .bss, or else the last writable one. patchelf appends one without .bss. */
bool target_data_segment(struct target *target, address inside, struct data_segment *data)
{
    const struct module *module = target_module_at(target, inside);
    const struct image *image = module ? module->image : NULL;
    const Elf64_Phdr *found = NULL;
    for (size_t i = 0; image && i < image->segments->len; i++) {
        const Elf64_Phdr *segment = &g_array_index(image->segments, Elf64_Phdr, i);
        if (segment->p_flags & PF_W &&
            (!found || found->p_memsz == found->p_filesz || segment->p_memsz > segment->p_filesz))
            found = segment;
    }
    if (!found)
        return false;
    address start = module->bias + found->p_vaddr;
    *data = (struct data_segment){
        {start, start + found->p_memsz}, image->bytes + found->p_offset, found->p_filesz};
    return true;
}

bool target_is_lent_to_malloc(struct target *target, address at)
{
    const struct module *module = target_has_musl(target) ? target_module_at(target, at) : NULL;
    if (!module || !module->image)
        return false;
    for (size_t i = 0; i < module->image->segments->len; i++) {
        const Elf64_Phdr *segment = &g_array_index(module->image->segments, Elf64_Phdr, i);
        if (at - (module->bias + segment->p_vaddr) < segment->p_memsz)
            return false;
    }
    return true;
}

const char *target_module_path(struct target *target, address at)
{
    const struct module *module = target_module_at(target, at);
    return module ? module->path : NULL;
}

GArray *target_writable_segments(struct target *target)
{
    GArray *ranges = g_array_new(false, false, sizeof(struct range));
    for (size_t i = 0; i < target->modules->len; i++) {
        struct module *module = g_ptr_array_index(target->modules, i);
        size_t count = target_open_module(target, module) ? module->image->segments->len : 0;
        for (size_t j = 0; j < count; j++) {
            const Elf64_Phdr *segment = &g_array_index(module->image->segments, Elf64_Phdr, j);
            address start = module->bias + segment->p_vaddr;
            if (segment->p_flags & PF_W)
                g_array_append_val(ranges, ((struct range){start, start + segment->p_memsz}));
        }
    }
    return ranges;
}
