/* Tells whether a request for a collection comes from the allocation of a custom block. Only then
 * is the OCaml stack known to be walkable: under a [@@noalloc] stub, the runtime's pointers to it
 * are stale. */
#include "inspector/recorder/arch/cpu.h"
#include "inspector/recorder/arch/frame_rules.h"
#include "inspector/recorder/arch/unwind.h"
#include "inspector/recorder/ocaml/install.h"
#include "inspector/recorder/tracking/host.h"

enum { MAX_ALLOCATORS = 32, MAX_FUNCTION_SIZE = 1024, MAX_DEPTH = 8 };

static const void *adjust_major, *adjust_minor;
static const void *allocators[MAX_ALLOCATORS];
static size_t allocator_count;

/* The work is in the static alloc_custom_gen, unless that is inlined. So this adds the function and
 * all that it calls directly, of which no other adjusts the collector's speed. */
static void add_allocator(uint8_t *function)
{
    const void *callee = function;
    for (uint8_t *at = function; function && allocator_count < MAX_ALLOCATORS; at++) {
        if (callee)
            allocators[allocator_count++] = callee;
        at = cpu_find_branch(at, function + MAX_FUNCTION_SIZE, &callee);
        if (!at || function_around(at) != function)
            return;
        if (!cpu_is_branch(function, at) || function_around(callee) != callee)
            callee = NULL;
    }
}

void custom_blocks_init(void)
{
    adjust_major = host_symbol("caml_adjust_gc_speed");
    adjust_minor = host_symbol("caml_adjust_minor_gc_speed");
    allocator_count = 0;
    add_allocator(host_symbol("caml_alloc_custom"));
    add_allocator(host_symbol("caml_alloc_custom_mem"));
}

struct search {
    uintptr_t return_address;
    size_t depth;
    bool has_left_recorder;
    const void *caller;
};

/* The function that adjusts the speed has no frame if it made the request with a tail call. */
static bool find_caller(const struct unwind_frame *frame, void *context)
{
    struct search *search = context;
    search->has_left_recorder |= frame->pc == search->return_address;
    const void *function = frame->function;
    if (!search->has_left_recorder ||
        (function && (function == adjust_major || function == adjust_minor)))
        return ++search->depth < MAX_DEPTH;
    search->caller = function;
    return false;
}

bool is_allocating_custom_block(const void *return_address)
{
    struct search search = {.return_address = (uintptr_t)return_address};
    unwind(find_caller, &search);
    for (size_t i = 0; i < allocator_count; i++) {
        if (search.caller == allocators[i])
            return true;
    }
    return false;
}
