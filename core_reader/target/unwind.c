/* Native stacks, unwound by libdw from each module's .eh_frame. musl has none, so its frames are
 * unwound from their machine code. */
#include "core_reader/target/backend.h"

struct unwinder {
    struct target *target;
    Dwfl *session;
    const struct module *musl; /* or NULL */

    /* The walk under way. */
    struct registers start; /* from which libdw unwinds */
    size_t start_depth;
    bool must_restart; /* with a new `start`, after a frame that libdw cannot unwind */
    GArray *frames;
    size_t limit;
    bool is_next_interrupted;
};

static pid_t list_no_threads(Dwfl *session G_GNUC_UNUSED, void *unwinder G_GNUC_UNUSED,
                             void **thread_argument G_GNUC_UNUSED)
{
    return 0;
}

static bool get_thread(Dwfl *session G_GNUC_UNUSED, pid_t id G_GNUC_UNUSED, void *unwinder,
                       void **thread_argument)
{
    *thread_argument = unwinder;
    return true;
}

/* A return address may carry a signature in its upper bits. libdw does not tell which register it
 * is restoring, so any word is taken for one if its other bits point into a file. */
static uint64_t without_signature(struct target *target, uint64_t word)
{
    /* With fewer bits of address, more are left for the signature. The stack is at the top. */
    address top = target->first_stack;
    uint64_t mask = target->arch->code_address_mask;
    uint64_t bare = word & (top && mask != UINT64_MAX ? UINT64_MAX >> __builtin_clzll(top) : mask);
    return bare != word && target_module_at(target, bare) ? bare : word;
}

static bool read_word(Dwfl *session G_GNUC_UNUSED, Dwarf_Addr from, Dwarf_Word *word,
                      void *argument)
{
    struct unwinder *unwinder = argument;
    if (!succeeded(target_read_word(unwinder->target, from, word)))
        return false;
    *word = without_signature(unwinder->target, *word);
    return true;
}

static bool set_initial_registers(Dwfl_Thread *thread, void *argument)
{
    const struct unwinder *unwinder = argument;
    struct registers registers = unwinder->start;
    unsigned count = (unsigned)unwinder->target->arch->register_count;
    for (unsigned i = 0; i < count; i++)
        registers.by_number[i] = without_signature(unwinder->target, registers.by_number[i]);
    /* libdw takes its first frame for an interrupted one, so a return address goes back a byte. */
    dwfl_thread_state_register_pc(thread, registers.pc - !unwinder->is_next_interrupted);
    return dwfl_thread_state_registers(thread, 0, count, registers.by_number);
}

static struct unwinder *unwinder_create(struct target *target)
{
    static const Dwfl_Callbacks file_callbacks = {.find_debuginfo = dwfl_build_id_find_debuginfo};
    static const Dwfl_Thread_Callbacks thread_callbacks = {
        .next_thread = list_no_threads,
        .get_thread = get_thread,
        .memory_read = read_word,
        .set_initial_registers = set_initial_registers,
    };
    struct unwinder *unwinder = g_new0(struct unwinder, 1);
    unwinder->target = target;
    unwinder->musl = target_musl_module(target);
    unwinder->session = dwfl_begin(&file_callbacks);
    for (size_t i = 0; i < target->modules->len; i++) {
        struct module *module = g_ptr_array_index(target->modules, i);
        if (target_open_module(target, module))
            module_report(module, unwinder->session);
    }
    dwfl_report_end(unwinder->session, NULL, NULL);
    dwfl_attach_state(unwinder->session, NULL, target->info.pid, &thread_callbacks, unwinder);
    return unwinder;
}

void target_forget_unwinder(struct target *target)
{
    if (target->unwinder)
        dwfl_end(target->unwinder->session);
    g_clear_pointer(&target->unwinder, g_free);
}

/* Whether .eh_frame says how to return from the code at an address. */
static bool has_rule(const struct unwinder *unwinder, address pc)
{
    Dwarf_Addr bias = 0;
    Dwfl_Module *module = dwfl_addrmodule(unwinder->session, pc);
    Dwarf_CFI *rules = module ? dwfl_module_eh_cfi(module, &bias) : NULL;
    Dwarf_Frame *rule = NULL;
    if (!rules || dwarf_cfi_addrframe(rules, pc - bias, &rule) != 0)
        return false;
    /* The return address is undefined in a thread's outermost function. */
    Dwarf_Op room[3];
    Dwarf_Op *operations = NULL;
    size_t count = 0;
    dwarf_frame_register(rule, unwinder->target->arch->return_address, room, &operations, &count);
    free(rule);
    return count > 0 || !operations;
}

/* Some processors have no rules for signal frames and PLT stubs. Sets where to go on from them. */
static bool find_restart(struct unwinder *unwinder, const struct native_frame *frame)
{
    struct target *target = unwinder->target;
    const struct arch *arch = target->arch;
    if (unwinder->is_next_interrupted && arch->signal_registers) {
        uint64_t kernel[MAX_KERNEL_REGISTERS] = {0};
        if (!target_peek(target, frame->sp + arch->signal_registers, kernel,
                         arch->kernel_register_count * sizeof *kernel))
            return false;
        arch->convert_registers(kernel, &unwinder->start);
        return true;
    }
    if (!arch->has_link_register || !frame->is_interrupted ||
        !target_is_in_section(target, frame->pc, ".plt"))
        return false;
    unwinder->start.pc = frame->registers[arch->return_address];
    return true;
}

static bool read_bytes(void *target, uint64_t at, void *bytes, size_t size)
{
    return succeeded(target_read(target, at, bytes, size));
}

bool target_is_signal_return(struct target *target, address pc)
{
    return arch_is_signal_return(target->arch, &(struct memory_reader){read_bytes, target}, pc);
}

/* If the frame is musl's, sets `start` to its caller. */
static bool leave_musl(struct unwinder *unwinder, const struct native_frame *frame)
{
    struct target *target = unwinder->target;
    address inside = frame->pc - !frame->is_interrupted;
    if (!unwinder->musl || !target->arch->find_caller ||
        target_module_at(target, inside) != unwinder->musl)
        return false;
    struct symbol function;
    address start = target_symbol_at(target, inside, &function) ? function.start : 0;
    unwinder->start = (struct registers){.pc = frame->pc, .sp = frame->sp};
    memcpy(unwinder->start.by_number, frame->registers, sizeof frame->registers);
    return target->arch->find_caller(&(struct memory_reader){read_bytes, target}, start,
                                     &unwinder->start);
}

static int add_frame(Dwfl_Frame *state, void *argument)
{
    struct unwinder *unwinder = argument;
    struct native_frame frame = {.is_interrupted = unwinder->is_next_interrupted};
    if (unwinder->frames->len >= unwinder->limit || !dwfl_frame_pc(state, &frame.pc, NULL))
        return DWARF_CB_ABORT;
    if (unwinder->frames->len == unwinder->start_depth)
        frame.pc = unwinder->start.pc;
    const struct arch *arch = unwinder->target->arch;
    for (int i = 0; i < arch->register_count; i++)
        if ((frame.is_interrupted || i == arch->stack_pointer || arch->callee_saved >> i & 1) &&
            dwfl_frame_reg(state, i, &frame.registers[i]) == 0)
            frame.known_registers |= 1U << i;
    frame.sp = frame.registers[arch->stack_pointer];
    /* The rules cannot tell, since OCaml 5 marks stack switches as signal frames. */
    unwinder->is_next_interrupted = target_is_signal_return(unwinder->target, frame.pc);
    bool is_described = has_rule(unwinder, frame.pc - !frame.is_interrupted);
    unwinder->must_restart =
        find_restart(unwinder, &frame) || (!is_described && leave_musl(unwinder, &frame));
    frame.has_caller = is_described || unwinder->must_restart;
    g_array_append_val(unwinder->frames, frame);

    /* Without a rule libdw would follow a supposed frame pointer, and make up callers. */
    return frame.has_caller && !unwinder->must_restart ? DWARF_CB_OK : DWARF_CB_ABORT;
}

GArray *target_native_stack(struct target *target, const struct thread *thread, size_t limit)
{
    if (!target->unwinder)
        target->unwinder = unwinder_create(target);
    struct unwinder *unwinder = target->unwinder;
    unwinder->start = thread->registers;
    unwinder->frames = g_array_new(false, false, sizeof(struct native_frame));
    unwinder->limit = limit;
    unwinder->is_next_interrupted = true;
    do {
        unwinder->must_restart = false;
        unwinder->start_depth = unwinder->frames->len;
        dwfl_getthread_frames(unwinder->session, thread->id, add_frame, unwinder);
    } while (unwinder->must_restart);
    return g_steal_pointer(&unwinder->frames);
}
