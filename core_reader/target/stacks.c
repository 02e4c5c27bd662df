/* Finds the bounds of thread stacks. Mappings are not enough: mlock, madvise or mprotect can split
 * a stack, a core may leave a part out, and a stack without a guard page merges with others. */
#include "core_reader/target/backend.h"

enum {
    GUARD_GAP = 1 << 20,          /* the kernel maps nothing this close below the main stack */
    DESCRIPTOR_WORDS = 256,       /* about as many as glibc's struct pthread has */
    MOST_THREAD_LOCALS = 1 << 20, /* of all libraries */
    LARGEST_THREAD_STACK = 1 << 30,
};

struct range target_main_stack(const struct target *target)
{
    const struct mapping *lowest = (const void *)target->mappings->data;
    const struct mapping *top = target_mapping_at(target, target->first_stack);
    if (!top)
        return (struct range){0};
    const struct mapping *piece = top;
    while (piece > lowest && !piece[-1].path && piece->start - piece[-1].end < GUARD_GAP)
        piece--;
    return (struct range){piece->start, top->end};
}

/* Where the descriptor ends at the thread pointer, its size depends on glibc's version. It is found
 * by its list of key blocks, whose first entry points to the block just before that list. */
address target_pthread(struct target *target, const struct thread *thread)
{
    enum { KEY_BLOCK_SIZE = 512 };
    address pointer = thread->registers.thread_pointer;
    if (!target->arch->thread_locals_above)
        return pointer;
    for (size_t i = 1; i <= DESCRIPTOR_WORDS; i++) {
        address at = pointer - i * sizeof(uint64_t);
        if (target_peek_word(target, at) == at - KEY_BLOCK_SIZE && at > KEY_BLOCK_SIZE)
            return at - target->arch->pthread_keys;
    }
    return 0;
}

struct error *target_check_threads(struct target *target)
{
    const struct thread *first = (const void *)target->threads->data;
    if (target->threads->len == 0)
        return NULL;
    if (first->registers.has_tagged_addresses)
        return error_advise(
            error_new("%s has turned on tagged addresses, which gcwhy cannot follow.",
                      target->info.name),
            "Run the program without memory tagging (glibc.mem.tagging) and without HWASan.");
    /* A core that lacks that memory has a warning of its own. */
    address pointer = first->registers.thread_pointer;
    if (target->arch->thread_locals_above && (!pointer || target_has_word(target, pointer)) &&
        !target_pthread(target, first))
        return error_advise(
            error_new("gcwhy cannot find glibc's record of the main thread in %s.",
                      target->info.name),
            "On this processor it reads only programs with glibc, and not musl. Before glibc 2.34 "
            "they must link libpthread. A core from gcore needs GDB 13 or later.");
    return NULL;
}

bool target_is_in_system_call(struct target *target, const struct thread *thread)
{
    const struct registers *registers = &thread->registers;
    uint32_t code[2];
    if (!target->arch->find_system_call)
        return registers->system_call >= 0;
    return target_peek(target, registers->pc - sizeof *code, code, sizeof code) &&
           target->arch->find_system_call(registers, code) >= 0;
}

/* glibc puts a thread's descriptor at the top of its stack. Three consecutive words of the
 * descriptor are the stack's address, its size and the size of its guard. */
static struct range glibc_stack(struct target *target, const struct thread *thread)
{
    address descriptor = target_pthread(target, thread);
    uint64_t words[DESCRIPTOR_WORDS];
    /* Thread-local variables may lie between the descriptor and the top. */
    uint64_t above = target->arch->thread_locals_above
                         ? MOST_THREAD_LOCALS + target_thread_local_size(target)
                         : 0;
    struct range near = {descriptor + sizeof words, descriptor + above + 2 * target->page_size};
    if (!target_peek(target, descriptor, words, sizeof words))
        return (struct range){0};
    for (size_t i = 0; i + 2 < DESCRIPTOR_WORDS; i++) {
        address start = words[i];
        uint64_t size = words[i + 1];
        uint64_t guard = words[i + 2];
        if (start && start < descriptor && size <= LARGEST_THREAD_STACK && guard < size &&
            range_holds(near, start + size))
            return (struct range){start + guard, start + size};
    }
    return (struct range){0};
}

/* musl maps a guard, the stack, thread-local storage and the descriptor in one piece. */
static struct range musl_stack(struct target *target, const struct thread *thread)
{
    enum { BOUNDS_OFFSET = 72 };
    address descriptor = thread->registers.thread_pointer;
    struct {
        address map_start;
        uint64_t map_size;
        address top;
        uint64_t size, guard_size;
    } bounds;
    if (!target_peek(target, descriptor + BOUNDS_OFFSET, &bounds, sizeof bounds) ||
        bounds.size > LARGEST_THREAD_STACK || bounds.top > descriptor ||
        descriptor - bounds.map_start >= bounds.map_size ||
        bounds.top - bounds.size != bounds.map_start + bounds.guard_size)
        return (struct range){0};
    return (struct range){bounds.top - bounds.size, bounds.top};
}

static struct range thread_stack(struct target *target, const struct thread *thread)
{
    struct range stack = glibc_stack(target, thread);
    return stack.end ? stack : musl_stack(target, thread);
}

bool target_is_own_stack(struct target *target, const struct thread *thread, address at)
{
    return range_holds(target_main_stack(target), at) ||
           range_holds(thread_stack(target, thread), at);
}

struct range target_stack_at(struct target *target, const struct thread *thread, address at)
{
    struct range stack = target_main_stack(target);
    if (thread && !range_holds(stack, at))
        stack = thread_stack(target, thread);
    if (range_holds(stack, at))
        return stack;
    const struct mapping *mapping = target_mapping_at(target, at);
    return mapping ? (struct range){mapping->start, mapping->end} : (struct range){0};
}

struct range target_red_zone(struct target *target, address stack_pointer)
{
    address pointer = stack_pointer & -sizeof(uint64_t);
    struct range zone = {pointer - target->arch->red_zone, pointer};
    while (zone.start < zone.end && !target_has_word(target, zone.start))
        zone.start = target_first_piece(target, zone).end;
    return zone;
}

struct range target_first_piece(const struct target *target, struct range range)
{
    const struct mapping *mapping = target_mapping_at(target, range.start);
    uint64_t size =
        mapping ? mapping->end - range.start : target->page_size - range.start % target->page_size;
    return (struct range){range.start, range.start + MIN(size, range.end - range.start)};
}
