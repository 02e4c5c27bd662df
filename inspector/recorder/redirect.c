#include "inspector/recorder/redirect.h"

#include "core_reader/arch/x86_64/x86_64.h"
#include "inspector/recorder/frame_rules.h"

#include <link.h>
#include <string.h>
#include <sys/mman.h>

enum {
    PAGE = 4096,
    BREAKPOINT = 0xcc,
    MAX_SITES = 512,
    MAX_REDIRECTIONS = 16,
    /* A runtime is linked in one piece that is smaller than this, so the rest of a large program
     * need not be read. */
    RUNTIME_SPAN = 1 << 20,
    THUNK_SEARCH_STEP = 64 << 10,
    THUNK_SEARCH_SPAN = 1 << 30,
};

struct range {
    uint8_t *start, *end;
};

struct sites {
    size_t count;
    struct site {
        uint8_t *branch;
        size_t redirection;
    } all[MAX_SITES];
};

/* jmp *0(%rip), followed by its target. A 32-bit call cannot reach a preloaded library. */
struct __attribute__((packed, aligned(16))) thunk {
    uint8_t jump[6];
    const void *target;
};

/* Narrows a range to the segment that holds its middle. */
static int clip_to_segment(struct dl_phdr_info *module, size_t size, void *data)
{
    (void)size;
    struct range *range = data;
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

static const uint8_t *branch_target(const uint8_t *branch)
{
    int32_t displacement;
    memcpy(&displacement, branch + 1, sizeof displacement);
    return branch + X86_BRANCH_SIZE + displacement;
}

/* The bytes of a call could also be the middle of other instructions. Decoding from the start of
 * the function tells. A debugger's breakpoint there hides a push or a prefix, which can be spared.
 */
static bool is_instruction(const uint8_t *function, const uint8_t *branch)
{
    const uint8_t *end = branch + X86_BRANCH_SIZE;
    struct instruction instruction = {0};
    for (const uint8_t *at = function + (*function == BREAKPOINT); at < end;
         at = (const uint8_t *)instruction.end) {
        if (!x86_decode(at, (size_t)(end - at), (uintptr_t)at, &instruction))
            return false;
    }
    return is_direct(&instruction, *branch == X86_CALL ? OP_CALL : OP_JUMP);
}

struct search {
    const struct redirection *redirections;
    size_t count;
    bool is_used[MAX_REDIRECTIONS];
    struct sites *sites;
};

/* Returns false on any doubt: one call that is missed would lose pauses in silence. */
static bool consider_branch(struct search *search, uint8_t *branch)
{
    const uint8_t *target = branch_target(branch);
    const uint8_t *caller = NULL;
    size_t chosen = search->count;
    for (size_t i = 0; i < search->count; i++) {
        const struct redirection *redirection = &search->redirections[i];
        if (redirection->function != target)
            continue;
        caller = function_around(branch);
        if (!redirection->caller || (redirection->caller == caller && !search->is_used[i]))
            chosen = i;
    }
    if (chosen == search->count)
        return true;
    if (!caller || !is_instruction(caller, branch) || search->sites->count == MAX_SITES)
        return false;
    search->is_used[chosen] = true;
    search->sites->all[search->sites->count++] = (struct site){branch, chosen};
    return true;
}

static bool find_sites(struct search *search, struct range code)
{
    for (uint8_t *at = code.start; at + X86_BRANCH_SIZE <= code.end; at++) {
        if ((*at == X86_CALL || *at == X86_JUMP) && !consider_branch(search, at))
            return false;
    }
    for (size_t i = 0; i < search->count; i++) {
        if (!search->is_used[i] && !search->redirections[i].caller)
            return false;
    }
    return true;
}

/* Below the code, where the page is not in the way of a growing brk heap. */
static void *map_page_near(const uint8_t *code)
{
    uintptr_t start = (uintptr_t)code & -(uintptr_t)PAGE;
    for (uintptr_t gap = THUNK_SEARCH_STEP; gap < THUNK_SEARCH_SPAN && gap < start;
         gap += THUNK_SEARCH_STEP) {
        void *page = mmap((void *)(start - gap), PAGE, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
        if (page == (void *)(start - gap))
            return page;
        if (page != MAP_FAILED)
            munmap(page, PAGE);
    }
    return NULL;
}

/* Makes each site a branch to its thunk: a call if it was one, unless `are_entries`. */
static bool patch_sites(const struct sites *sites, const struct thunk *thunks, bool are_entries)
{
    uint8_t *start = (uint8_t *)((uintptr_t)sites->all[0].branch & -(uintptr_t)PAGE);
    size_t size = (size_t)(sites->all[sites->count - 1].branch + X86_BRANCH_SIZE - start);
    /* The code stays executable throughout: a system may refuse to make it so again. */
    if (mprotect(start, size, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
        return false;
    for (const struct site *site = sites->all; site < sites->all + sites->count; site++) {
        intptr_t next = (intptr_t)site->branch + X86_BRANCH_SIZE;
        int32_t displacement = (int32_t)((intptr_t)&thunks[site->redirection] - next);
        memcpy(site->branch + 1, &displacement, sizeof displacement);
        if (are_entries)
            *site->branch = X86_JUMP;
    }
    mprotect(start, size, PROT_READ | PROT_EXEC);
    return true;
}

static bool apply(const struct redirection *redirections, size_t count, const struct sites *sites,
                  bool are_entries)
{
    struct thunk *thunks = map_page_near(sites->all[0].branch);
    if (!thunks)
        return false;
    for (size_t i = 0; i < count; i++)
        thunks[i] = (struct thunk){.jump = {0xff, 0x25}, .target = redirections[i].wrapper};
    if (mprotect(thunks, PAGE, PROT_READ | PROT_EXEC) == 0 &&
        patch_sites(sites, thunks, are_entries))
        return true;
    munmap(thunks, PAGE);
    return false;
}

static struct {
    struct redirection redirections[MAX_REDIRECTIONS];
    size_t count;
    struct sites sites;
} plan;

bool redirect_plan(const struct redirection *redirections, size_t count)
{
    uint8_t *runtime = (uint8_t *)redirections[0].function;
    struct range code = {runtime - RUNTIME_SPAN, runtime + RUNTIME_SPAN};
    struct search search = {.redirections = redirections, .count = count, .sites = &plan.sites};
    plan.count = plan.sites.count = 0;
    if (count > MAX_REDIRECTIONS || dl_iterate_phdr(clip_to_segment, &code) != 1 ||
        !find_sites(&search, code))
        return false;
    memcpy(plan.redirections, redirections, count * sizeof *redirections);
    plan.count = count;
    return true;
}

bool redirect_as_planned(void)
{
    return plan.count && apply(plan.redirections, plan.count, &plan.sites, false);
}

bool redirect_calls(const struct redirection *redirections, size_t count)
{
    return redirect_plan(redirections, count) && redirect_as_planned();
}

bool redirect_function(const void *function, const void *replacement)
{
    uint8_t *entry = (uint8_t *)function;
    struct instruction instruction;
    for (uint8_t *at = entry; at < entry + X86_BRANCH_SIZE; at = (uint8_t *)instruction.end) {
        if (*at == BREAKPOINT || !x86_decode(at, LONGEST_INSTRUCTION, (uintptr_t)at, &instruction))
            return false;
    }
    return apply(&(struct redirection){function, replacement}, 1, &(struct sites){1, {{entry}}},
                 true);
}
