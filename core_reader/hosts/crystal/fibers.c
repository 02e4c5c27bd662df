/* Lists Crystal's fibers. They are in a doubly linked list, whose links have moved between
 * versions, so the offset of the links is inferred from the first two fibers. */
#include "core_reader/base/word.h"
#include "core_reader/hosts/crystal/crystal.h"

enum { LIST_HEAD = 8, LIST_TAIL = 16, MAX_FIBERS = 1 << 22 };

/* Offsets in a Fiber. The stack's end follows its start, or in older versions comes two words
 * before the link to the next fiber. The link to the previous fiber follows that link. */
enum { STACK_POINTER = 8, IS_RESUMABLE = 16, STACK_START = 24, MAX_LINK = 256 };
enum { STACK_END = STACK_START + WORD, OLD_STACK_END_BEFORE_LINK = 2 * WORD };

#define MAX_STACK_SIZE (UINT64_C(1) << 36)

static bool are_neighbours(struct target *target, address first, address second, size_t link)
{
    return second && second != first && target_peek_word(target, second + link + WORD) == first &&
           (uint32_t)target_peek_word(target, second) == (uint32_t)target_peek_word(target, first);
}

static size_t find_link(struct target *target, address head)
{
    for (size_t link = STACK_END + WORD; link < MAX_LINK; link += WORD) {
        if (are_neighbours(target, head, target_peek_word(target, head + link), link) &&
            !target_peek_word(target, head + link + WORD))
            return link;
    }
    return 0;
}

/* Fiber.swapcontext has pushed some registers below its return address. */
static bool read_context(struct target *target, struct fiber *fiber)
{
    const struct arch *arch = target_arch(target);
    struct registers *registers = &fiber->context.registers;
    uint64_t words[MAX_REGISTERS + 1];
    size_t count = arch->crystal.saved_count;
    if (!target_peek(target, fiber->stack_pointer, words, (count + 1) * WORD))
        return false;
    for (size_t i = 0; i < count; i++)
        registers->by_number[arch->crystal.saved[i]] = words[i];
    registers->sp = fiber->stack_pointer + (count + 1) * WORD;
    registers->by_number[arch->stack_pointer] = registers->sp;
    /* A new fiber returns to the start of a function. Any other is still inside its call. */
    struct range function;
    if (!target_function_around(target, words[count], &function))
        return false;
    registers->pc = words[count] - (function.start != words[count]);
    return true;
}

static bool read_fiber(struct target *target, address object, size_t link, struct fiber *fiber)
{
    *fiber = (struct fiber){object, .context.id = target_info(target)->pid};
    address start = target_peek_word(target, object + STACK_START);
    address end = target_peek_word(target, object + STACK_END);
    if (end <= start || end - start > MAX_STACK_SIZE)
        end = target_peek_word(target, object + link - OLD_STACK_END_BEFORE_LINK);
    fiber->stack = (struct range){start, end};
    if (end <= start || end - start > MAX_STACK_SIZE)
        return false;
    if (!target_peek_word(target, object + IS_RESUMABLE))
        return true;
    fiber->stack_pointer = target_peek_word(target, object + STACK_POINTER);
    return range_holds(fiber->stack, fiber->stack_pointer) && read_context(target, fiber);
}

GArray *crystal_list_fibers(struct target *target)
{
    struct symbol variable;
    if (!target_arch(target)->crystal.saved_count ||
        !target_symbol(target, "Fiber::fibers", &variable))
        return NULL;
    address list = target_peek_word(target, variable.start);
    address object = target_peek_word(target, list + LIST_HEAD);
    address tail = target_peek_word(target, list + LIST_TAIL);
    g_autoptr(GArray) fibers = g_array_new(false, false, sizeof(struct fiber));
    if (object && object == tail) /* the only fiber runs on its thread's own stack */
        return g_steal_pointer(&fibers);
    size_t link = find_link(target, object);
    for (struct fiber fiber;
         link && fibers->len < MAX_FIBERS && read_fiber(target, object, link, &fiber);) {
        g_array_append_val(fibers, fiber);
        if (object == tail)
            return g_steal_pointer(&fibers);
        object = target_peek_word(target, object + link);
        if (!are_neighbours(target, fiber.object, object, link))
            break;
    }
    return NULL;
}
