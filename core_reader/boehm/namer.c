/* Names the call by which a program entered libgc. */
#include "core_reader/boehm/stacks.h"
#include "core_reader/native/calls.h"
#include "core_reader/native/frames.h"
#include "core_reader/native/names.h"

bool is_collector_frame(void *target, address pc)
{
    const char *path = target_module_path(target, pc);
    return path && (strstr(path, "libgcwhy-recorder") || is_in_libgc(target, pc - 1));
}

static bool is_libgc_function(const char *symbol)
{
    return symbol && g_str_has_prefix(symbol, "GC_");
}

static void append_symbol(GArray *frames, const char *symbol)
{
    const char *name = native_name(symbol);
    frames_append(frames, (struct frame){name, .is_library = native_is_library_function(name)});
}

/* The tail call into libgc of the function called at `caller`, if it makes no other tail call. */
static struct callee only_jump(struct target *target, address caller)
{
    g_autoptr(GArray) callees = callees_by_jump(target, caller);
    struct callee jump =
        callees->len == 1 ? g_array_index(callees, struct callee, 0) : (struct callee){0};
    return is_libgc_function(jump.symbol) ? jump : (struct callee){0};
}

void name_entry(void *target, address outermost, void *callers_target, address caller,
                GArray *frames)
{
    struct callee callee = caller ? callee_before(callers_target, caller) : (struct callee){0};
    if (is_libgc_function(callee.symbol)) {
        append_symbol(frames, callee.symbol);
        return;
    }
    struct callee jump = callee.symbol ? only_jump(callers_target, caller) : callee;
    if (jump.symbol) {
        append_symbol(frames, jump.symbol);
        native_frames_append(callers_target, jump.site, true, frames);
        return;
    }
    if (outermost)
        native_frames_append(target, outermost, true, frames);
    if (callee.symbol)
        append_symbol(frames, callee.symbol);
}
