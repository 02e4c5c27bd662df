/* Captures the running thread's OCaml stack from inside the program. The runtime's own stack
 * walkers allocate, stop at a fixed depth and take twice as long. */
#include "inspector/recorder/base/loader.h"
#include "inspector/recorder/ocaml/install.h"
#include "inspector/recorder/ring/writer.h"
#include "inspector/recorder/tracking/ocaml/host.h"
#include "inspector/recorder/tracking/ocaml/runtime.h"

/* Code fragments up to this size are the runtime's stubs for callbacks. */
enum { MAX_STUB_SIZE = 64 };

struct descriptor {
    uint64_t return_address;
    uint16_t frame_size;
};

struct descriptor_table {
    const struct descriptor *const *slots;
    uint64_t mask;
};

struct code_fragment {
    uint64_t start, end;
};

static const void *descriptors4, *descriptor_mask4, *descriptors5;
static size_t first_frame_offset;
static const uint64_t *bytecode_start, *bytecode_size;
static const struct code_fragment *(*find_fragment)(uint64_t pc);
static struct dl_find_object executable;

bool stack_init(void)
{
    loader.find_object(loader.executable->l_ld, &executable);
    if (!ocaml.is_native) {
        bytecode_start = host_symbol("caml_start_code");
        bytecode_size = host_symbol("caml_code_size");
        find_fragment = host_symbol("caml_find_code_fragment_by_pc");
        return bytecode_start && bytecode_size && find_fragment;
    }
    if (!ocaml.version->has_domains) {
        descriptors4 = host_symbol("caml_frame_descriptors");
        descriptor_mask4 = host_symbol("caml_frame_descriptors_mask");
        return descriptors4 && descriptor_mask4;
    }
    descriptors5 = runtime_variable_of(DESCRIPTORS_FUNCTION, ocaml.version->has_descriptor_versions
                                                                 ? FIRST_LOADED_VARIABLE
                                                                 : LOWEST_VARIABLE);
    void (*get_first_frame)(const void *fiber, const char **sp, uint64_t *pc) =
        host_symbol("caml_get_stack_sp_pc");
    if (!descriptors5 || !get_first_frame)
        return false;
    /* The offset depends on the use of frame pointers, so ask the runtime about a dummy fiber. */
    uint64_t words[4] = {0};
    const char *fiber[] = {(const char *)words};
    const char *sp;
    uint64_t pc;
    get_first_frame(fiber, &sp, &pc);
    first_frame_offset = (size_t)(sp - fiber[0]);
    return true;
}

static const struct descriptor *find_descriptor(struct descriptor_table table, uint64_t pc)
{
    for (uint64_t slot = pc >> 3;; slot++) {
        const struct descriptor *descriptor = table.slots[slot & table.mask];
        if (!descriptor || descriptor->return_address == pc)
            return descriptor;
    }
}

/* Pushes frames up to the C code that called them, and returns the stack pointer there. Returns
 * NULL when the walk cannot go on. */
static const char *walk_native(struct captured_stack *stack, struct descriptor_table table,
                               const char *sp, uint64_t pc)
{
    for (;;) {
        pc &= HOST_ARCH->code_address_mask; /* OCaml 5.5 may mark a frame as scanned there */
        const struct descriptor *descriptor = find_descriptor(table, pc);
        if (!descriptor)
            return NULL;
        if (descriptor->frame_size == FRAME_RETURNS_TO_C)
            return sp;
        uint64_t frame = descriptor->frame_size & FRAME_HAS_DEBUG_INFO
                             ? ocaml_frame(OCAML_FRAME_DESCRIPTOR, (uintptr_t)descriptor)
                             : ocaml_frame(OCAML_FRAME_RETURN_ADDRESS, pc);
        if (stack->count == 0)
            stack->is_at_safe_point = descriptor->frame_size & FRAME_ALLOCATES;
        size_t size = descriptor->frame_size & FRAME_SIZE_MASK;
        if (!size || !captured_stack_push(stack, frame))
            return NULL;
        do {
            sp += size;
            pc = host_read_word(sp - WORD, 0);
        } while (pc == descriptor->return_address);
    }
}

static void capture_native4(struct captured_stack *stack, const char *state)
{
    struct descriptor_table table = {(const void *)host_read_pointer(descriptors4, 0),
                                     host_read_word(descriptor_mask4, 0)};
    const char *sp = host_read_pointer(state, STATE4_BOTTOM_OF_STACK);
    uint64_t pc = host_read_word(state, STATE4_LAST_RETURN_ADDRESS);
    while (sp && table.slots) {
        const char *callback = walk_native(stack, table, sp, pc);
        if (!callback)
            return;
        sp = host_read_pointer(callback, CALLBACK_LINK_SP);
        pc = host_read_word(callback, CALLBACK_LINK_PC);
    }
}

static const char *fiber_end(const char *fiber)
{
    return host_read_pointer(fiber, FIBER_HANDLER);
}

static const char *fiber_parent(const char *fiber)
{
    return host_read_pointer(fiber_end(fiber), HANDLER_PARENT);
}

static void capture_native5(struct captured_stack *stack, const char *state)
{
    const struct ocaml_version *version = ocaml.version;
    const void *current =
        version->has_descriptor_versions ? host_read_pointer(descriptors5, 0) : descriptors5;
    struct descriptor_table table = {
        (const void *)host_read_pointer(current, version->descriptors_table),
        (uint32_t)host_read_word(current, version->descriptors_mask)};
    const char *fiber = host_read_pointer(state, ocaml.version->state.current_stack);
    for (; fiber && table.slots; fiber = fiber_parent(fiber)) {
        for (const char *sp = host_read_pointer(fiber, FIBER_SP); sp < fiber_end(fiber);
             sp += FIBER_HEADER_SIZE) {
            sp += first_frame_offset;
            sp = walk_native(stack, table, sp, host_read_word(sp - WORD, 0));
            if (!sp)
                return;
        }
    }
}

/* A word on the interpreter's stack as a frame, or 0 if it is a value. */
static uint64_t bytecode_frame(uint64_t word)
{
    if (word % sizeof(int32_t) != 0)
        return 0;
    if (word - *bytecode_start < *bytecode_size)
        return ocaml_frame(OCAML_FRAME_BYTECODE, word - *bytecode_start);
    const struct code_fragment *fragment = find_fragment(word);
    if (fragment && fragment->end - fragment->start > MAX_STUB_SIZE)
        return ocaml_frame(OCAML_FRAME_LOADED_BYTECODE, 0);
    return 0;
}

/* Every code pointer on the stack is a return address, unless it begins a trap frame. A trap
 * frame's second word locates the next trap: relative to the frame in OCaml 4, and to the stack's
 * end in OCaml 5. */
static bool walk_bytecode(struct captured_stack *stack, const int64_t *sp, const int64_t *end,
                          const int64_t *trap)
{
    /* A C call saves the environment, and then where to return to. */
    if (stack->count == 0 && sp + 1 < end)
        stack->is_at_safe_point = !bytecode_frame((uint64_t)sp[1]);
    for (; sp < end; sp++) {
        if (sp == trap) {
            trap = (ocaml.version->has_domains ? end : trap) + (trap[1] >> 1);
            continue;
        }
        uint64_t frame = bytecode_frame((uint64_t)*sp);
        if (frame && !captured_stack_push(stack, frame))
            return false;
    }
    return true;
}

static void capture_bytecode4(struct captured_stack *stack, const char *state)
{
    walk_bytecode(stack, (const void *)host_read_pointer(state, STATE4_EXTERN_SP),
                  (const void *)host_read_pointer(state, STATE4_STACK_HIGH),
                  (const void *)host_read_pointer(state, STATE4_TRAP_SP));
}

static void capture_bytecode5(struct captured_stack *stack, const char *state)
{
    const char *current = host_read_pointer(state, ocaml.version->state.current_stack);
    for (const char *fiber = current; fiber; fiber = fiber_parent(fiber)) {
        const int64_t *sp = (const void *)host_read_pointer(fiber, FIBER_SP);
        const int64_t *end = (const void *)fiber_end(fiber);
        int64_t trap_offset = fiber == current
                                  ? (int64_t)host_read_word(state, ocaml.version->state.trap_offset)
                                  : *sp >> 1;
        if (!walk_bytecode(stack, sp, end, end + trap_offset))
            return;
    }
}

void ocaml_host_capture_stack(struct captured_stack *stack)
{
    capture_begin(stack);
    if (ocaml.version->has_domains)
        (ocaml.is_native ? capture_native5 : capture_bytecode5)(stack, runtime_state());
    else
        (ocaml.is_native ? capture_native4 : capture_bytecode4)(stack, runtime_state());
    capture_end(stack);
}

/* With Dynlink this runs at every pause, so it skips the executable, which every ring has. */
static void add_module_of(uint64_t frame)
{
    const void *at = (const void *)ocaml_frame_location(frame);
    if (at < executable.dlfo_map_start || at >= executable.dlfo_map_end)
        ring_add_module(at);
}

void ocaml_host_add_modules(const struct captured_stack *stack)
{
    if (ocaml.is_native)
        capture_visit(stack, add_module_of);
}
