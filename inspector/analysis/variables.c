/* Reports a closure's variable as the holder of what it alone retains, which tells the user more
 * than the root of the closure does. The innermost such variable wins. */
#include "inspector/analysis/analysis.h"

static bool holds_alone(const struct heap *heap, const struct variable *variable)
{
    uint8_t flags = heap->flags[variable->object];
    return flags & OBJECT_IS_REACHED && !(flags & OBJECT_MARK) &&
           heap->dominators[variable->object] == variable->owner;
}

void variables_assign(struct heap *heap)
{
    size_t kept = 0;
    for (size_t i = 0; i < heap->variable_count; i++) {
        struct variable variable = heap->variables[i];
        if (!holds_alone(heap, &variable))
            continue;
        if (heap->flags[variable.owner] & OBJECT_IS_UNCERTAIN) {
            struct holder uncertain = *heap_holder(heap, variable.holder);
            uncertain.is_exact = false;
            variable.holder = heap_add_holder(heap, uncertain);
        }
        heap->flags[variable.object] |= OBJECT_MARK;
        heap->holder_of[variable.object] = variable.holder;
        heap->variables[kept++] = variable;
    }
    heap->variable_count = kept;
    if (kept == 0)
        return;
    for (uint32_t i = 0; i < heap->reached_count; i++) {
        object_id object = heap->dominators_first[i];
        if (!(heap->flags[object] & OBJECT_MARK) && heap->dominators[object] != NO_OBJECT)
            heap->holder_of[object] = heap->holder_of[heap->dominators[object]];
    }
    heap_clear_flags(heap, OBJECT_MARK);
}
