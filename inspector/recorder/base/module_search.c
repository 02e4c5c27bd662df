#include "inspector/recorder/base/module_search.h"

#include "inspector/recorder/base/atomics.h"
#include "inspector/recorder/base/memory.h"

#include <errno.h>
#include <string.h>

enum { MAX_PERMANENT = 64, MAX_LOADED = 4096 };

/* The modules up to the dynamic linker's own entry in the list. dlopen appends to the list, so
 * these came with the program, and are never unloaded. */
static struct permanent {
    const struct link_map *module;
    const ElfW(Phdr) * segments;
    size_t segment_count;
} permanent[MAX_PERMANENT];
static size_t permanent_count;

/* dl_iterate_phdr visits the modules in the order of the list. */
static int add_permanent(struct dl_phdr_info *info, size_t size, void *data)
{
    (void)size;
    const struct r_debug *modules = data;
    const struct link_map *module =
        permanent_count ? permanent[permanent_count - 1].module->l_next : modules->r_map;
    permanent[permanent_count++] = (struct permanent){module, info->dlpi_phdr, info->dlpi_phnum};
    return module->l_addr == modules->r_ldbase || permanent_count == MAX_PERMANENT;
}

void module_search_prepare(const struct r_debug *modules)
{
    dl_iterate_phdr(add_permanent, (void *)modules);
}

/* Fills `found`, and says whether the segments are the module's own and hold the address. */
static bool describe(const struct link_map *module, const ElfW(Phdr) * segments, size_t count,
                     uintptr_t inside, struct dl_find_object *found)
{
    uintptr_t lowest = UINTPTR_MAX;
    uintptr_t highest = 0;
    bool is_own = false;
    bool is_inside = false; /* other libraries may lie between the segments */
    *found = (struct dl_find_object){.dlfo_link_map = (struct link_map *)module};
    for (const ElfW(Phdr) *each = segments; each < segments + count; each++) {
        uintptr_t start = module->l_addr + each->p_vaddr;
        if (each->p_type == PT_LOAD) {
            lowest = start < lowest ? start : lowest;
            highest = start + each->p_memsz;
            is_inside |= inside - start < each->p_memsz;
        }
        if (each->p_type == PT_GNU_EH_FRAME)
            found->dlfo_eh_frame = (void *)start;
        is_own |= each->p_type == PT_DYNAMIC && start == (uintptr_t)module->l_ld;
    }
    found->dlfo_map_start = (void *)page_start(lowest);
    found->dlfo_map_end = (void *)highest;
    return is_own && is_inside;
}

static bool is_readable(const void *start, size_t size)
{
    uintptr_t first = (uintptr_t)start;
    uintptr_t last = first + size - sizeof(uint64_t);
    return first && memory_is_readable(first) &&
           (page_start(first) == page_start(last) || memory_is_readable(last));
}

static bool describe_library(const struct link_map *module, uintptr_t inside,
                             struct dl_find_object *found)
{
    const ElfW(Ehdr) *header = (const void *)module->l_addr;
    if (!is_readable(header, sizeof *header) || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
        return false;
    const ElfW(Phdr) *segments = (const void *)((const char *)header + header->e_phoff);
    return is_readable(segments, header->e_phnum * sizeof *segments) &&
           describe(module, segments, header->e_phnum, inside, found);
}

/* A library's code lies between its ELF header and its dynamic section. The header starts a page,
 * unlike the pointer that free leaves in an entry. */
static bool may_hold(const struct link_map *entry, uintptr_t inside)
{
    return entry->l_addr <= inside && inside < (uintptr_t)entry->l_ld &&
           entry->l_addr == page_start(entry->l_addr);
}

/* Another thread's dlclose may free an entry and unmap its library at any moment. So each entry is
 * copied once, right after its check, and only the library that holds the address is read. The copy
 * can still fault if malloc gives back that very page in between; see docs/limits.md. */
static bool search_loaded(uintptr_t inside, struct dl_find_object *found)
{
    const struct link_map *module = LOAD(permanent[permanent_count - 1].module->l_next);
    for (size_t i = 0; i < MAX_LOADED && is_readable(module, sizeof *module); i++) {
        struct link_map entry = *(const volatile struct link_map *)module;
        if (may_hold(&entry, inside) && describe_library(&entry, inside, found)) {
            found->dlfo_link_map = (struct link_map *)module;
            return true;
        }
        module = entry.l_next;
    }
    return false;
}

int module_search(const void *inside, struct dl_find_object *found)
{
    for (const struct permanent *each = permanent; each < permanent + permanent_count; each++) {
        if ((uintptr_t)inside >= each->module->l_addr &&
            describe(each->module, each->segments, each->segment_count, (uintptr_t)inside, found))
            return 0;
    }
    int saved_errno = errno;
    bool was_found = search_loaded((uintptr_t)inside, found);
    errno = saved_errno;
    return was_found ? 0 : -1;
}
