#include "inspector/debugger/exits.h"

#include "core_reader/target/instructions.h"

static bool may_leave(const struct instruction *instruction, struct range function)
{
    address target = jump_target(instruction);
    return target ? !range_holds(function, target) : is_indirect_jump(instruction);
}

GArray *exits_find(struct target *target, address function)
{
    GArray *exits = g_array_new(false, false, sizeof(struct way_out));
    struct symbol symbol = {0};
    target_label_at(target, function, &symbol);
    struct range range = {function, function + (symbol.start == function ? symbol.size : 0)};
    g_autoptr(GArray) code = instructions_in(target, range);
    address at = function;
    for (size_t i = 0; i < code->len; i++) {
        const struct instruction *each = &g_array_index(code, struct instruction, i);
        struct way_out way = {at, each->operation == OP_RETURN};
        if (way.is_return || may_leave(each, range))
            g_array_append_val(exits, way);
        at = each->end;
    }
    if (at != range.end || (exits->len && g_array_index(exits, struct way_out, 0).at == function))
        g_array_set_size(exits, 0);
    return exits;
}
