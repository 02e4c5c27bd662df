#include "inspector/recorder/arch/redirect.h"

#include "inspector/recorder/arch/cpu.h"
#include "inspector/recorder/arch/frame_rules.h"
#include "inspector/recorder/base/loader.h"
#include "inspector/recorder/base/memory.h"

#include <link.h>
#include <string.h>
#include <sys/mman.h>

enum {
    MAX_SITES = 512,
    MAX_REDIRECTIONS = 16,
    /* A runtime's code is contiguous and smaller than this, which bounds the search. */
    RUNTIME_SPAN = 1 << 20,
    THUNK_SEARCH_STEP = 64 << 10,
    THUNKS_SIZE = MAX_REDIRECTIONS * THUNK_SIZE,
};

struct sites {
    size_t count;
    struct site {
        uint8_t *branch;
        size_t redirection;
    } all[MAX_SITES];
};

/* Narrows a range to the segment that holds its middle. */
static int clip_to_segment(struct dl_phdr_info *module, size_t size, void *data)
{
    (void)size;
    struct code_range *range = data;
    uint8_t *middle = range->start + RUNTIME_SPAN;
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        uint8_t *start = (uint8_t *)(module->dlpi_addr + segment->p_vaddr);
        uint8_t *end = start + segment->p_filesz;
        if (segment->p_type != PT_LOAD || middle < start || middle >= end)
            continue;
        range->start = range->start > start ? range->start : start;
        range->end = range->end < end ? range->end : end;
        return segment->p_flags == (PF_R | PF_X) ? 1 : -1;
    }
    return 0;
}

static struct plan {
    struct redirection redirections[MAX_REDIRECTIONS];
    bool is_used[MAX_REDIRECTIONS];
    size_t count;
    struct sites sites;
} plans[REDIRECT_PURPOSES];

/* Returns false if the branch may matter but cannot be patched: a missed call would lose pauses. */
static bool consider_branch(struct plan *plan, uint8_t *branch, const void *target)
{
    const uint8_t *caller = NULL;
    size_t chosen = plan->count;
    for (size_t i = 0; i < plan->count; i++) {
        const struct redirection *redirection = &plan->redirections[i];
        if (redirection->function != target)
            continue;
        caller = function_around(branch);
        bool is_open = !plan->is_used[i] || redirection->is_repeated;
        if (!redirection->caller || (redirection->caller == caller && is_open))
            chosen = i;
    }
    if (chosen == plan->count)
        return true;
    if (!caller || !cpu_is_branch(caller, branch) || plan->sites.count == MAX_SITES)
        return false;
    plan->is_used[chosen] = true;
    plan->sites.all[plan->sites.count++] = (struct site){branch, chosen};
    return true;
}

static bool find_sites(struct plan *plan, struct code_range code, struct code_range skipped)
{
    const void *target;
    for (uint8_t *at = code.start; (at = cpu_find_branch(at, code.end, &target)); at++) {
        if (at >= skipped.start && at < skipped.end)
            at = skipped.end - 1;
        else if (!consider_branch(plan, at, target))
            return false;
    }
    for (size_t i = 0; i < plan->count; i++) {
        const struct redirection *redirection = &plan->redirections[i];
        if (!plan->is_used[i] && (!redirection->caller || redirection->is_required))
            return false;
    }
    return true;
}

/* A branch cannot reach the recorder's library, so it goes through a thunk in a page nearby. The
 * page lies below the code, where it does not block a growing brk heap. */
static uint8_t *map_thunk_page(const uint8_t *code)
{
    uintptr_t start = page_start((uintptr_t)code);
    struct dl_find_object module;
    uintptr_t occupied = loader.find_object(code, &module) == 0
                             ? start - page_start((uintptr_t)module.dlfo_map_start)
                             : 0;
    for (uintptr_t gap = occupied + THUNK_SEARCH_STEP; gap < cpu.branch_reach && gap < start;
         gap += THUNK_SEARCH_STEP) {
        void *page = mmap((void *)(start - gap), THUNKS_SIZE, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
        if (page == (void *)(start - gap))
            return page;
        if (page != MAP_FAILED)
            munmap(page, THUNKS_SIZE);
    }
    return NULL;
}

/* The protection that the dynamic linker gave to some code. A module starts with its ELF header. */
static int protection_of(const uint8_t *code)
{
    enum { GNU_PROPERTY_SEGMENT = 0x6474e553 }; /* older headers lack PT_GNU_PROPERTY */
    int protection = PROT_READ | PROT_EXEC;
    struct dl_find_object module;
    if (loader.find_object(code, &module) != 0 ||
        memcmp(module.dlfo_map_start, ELFMAG, SELFMAG) != 0)
        return protection;
    const ElfW(Ehdr) *header = module.dlfo_map_start;
    const ElfW(Phdr) *segments = (const void *)((const char *)header + header->e_phoff);
    for (const ElfW(Phdr) *each = segments; each < segments + header->e_phnum; each++) {
        if (each->p_type == GNU_PROPERTY_SEGMENT)
            protection |= cpu_code_protection(
                (const void *)(module.dlfo_link_map->l_addr + each->p_vaddr), each->p_memsz);
    }
    return protection;
}

static bool patch_sites(const struct sites *sites, const uint8_t *thunks, bool as_jumps)
{
    uint8_t *start = (uint8_t *)page_start((uintptr_t)sites->all[0].branch);
    size_t size = (size_t)(sites->all[sites->count - 1].branch - start) +
                  (as_jumps ? cpu.entry_size : cpu.branch_size);
    /* The code stays executable throughout, since a system may refuse to make it so again. */
    if (mprotect(start, size, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
        return false;
    for (const struct site *site = sites->all; site < sites->all + sites->count; site++)
        cpu_write_branch(site->branch, thunks + site->redirection * THUNK_SIZE, as_jumps);
    mprotect(start, size, protection_of(sites->all[0].branch));
    return true;
}

static bool apply(const struct redirection *redirections, size_t count, const struct sites *sites,
                  bool as_jumps)
{
    uint8_t *thunks = map_thunk_page(sites->all[0].branch);
    if (!thunks)
        return false;
    for (size_t i = 0; i < count; i++)
        cpu_write_thunk(thunks + i * THUNK_SIZE, redirections[i].wrapper);
    if (mprotect(thunks, THUNKS_SIZE, PROT_READ | PROT_EXEC) == 0 &&
        patch_sites(sites, thunks, as_jumps))
        return true;
    munmap(thunks, THUNKS_SIZE);
    return false;
}

bool redirect_plan(enum redirect_purpose purpose, const struct redirection *redirections,
                   size_t count, struct code_range skipped)
{
    struct plan *plan = &plans[purpose];
    uint8_t *runtime = (uint8_t *)redirections[0].function;
    struct code_range code = {runtime - RUNTIME_SPAN, runtime + RUNTIME_SPAN};
    memset(plan, 0, sizeof *plan);
    if (count > MAX_REDIRECTIONS || dl_iterate_phdr(clip_to_segment, &code) != 1)
        return false;
    memcpy(plan->redirections, redirections, count * sizeof *redirections);
    plan->count = count;
    if (runtime >= skipped.start && runtime < skipped.end)
        skipped = NO_CODE;
    if (!find_sites(plan, code, skipped))
        plan->count = 0;
    return plan->count > 0;
}

bool redirect_as_planned(enum redirect_purpose purpose)
{
    const struct plan *plan = &plans[purpose];
    return plan->count && apply(plan->redirections, plan->count, &plan->sites, false);
}

bool redirect_function(const void *function, const void *replacement)
{
    return cpu_can_patch_entry(function) &&
           apply(&(struct redirection){function, replacement}, 1,
                 &(struct sites){1, {{(uint8_t *)function}}}, true);
}
