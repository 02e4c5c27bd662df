/* Native stacks, unwound by libdw from each module's .eh_frame. musl has none, so its frames are
 * unwound from their machine code. */
#include "core_reader/target/backend.h"

struct unwinder {
    struct target *target;
    Dwfl *session;
    const struct module *musl; /* or NULL */

    /* The walk under way. */
    struct registers start; /* where libdw starts, or starts again after a frame of musl */
    GArray *frames;
    size_t limit;
    bool is_next_interrupted, is_next_first;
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

static bool read_word(Dwfl *session G_GNUC_UNUSED, Dwarf_Addr from, Dwarf_Word *word,
                      void *argument)
{
    struct unwinder *unwinder = argument;
    return succeeded(target_read_word(unwinder->target, from, word));
}

static bool set_initial_registers(Dwfl_Thread *thread, void *argument)
{
    struct unwinder *unwinder = argument;
    const struct registers *registers = &unwinder->start;
    unsigned count = (unsigned)unwinder->target->arch->register_count;
    /* libdw takes the first pc as exact, but a return address may lie in the next function. */
    dwfl_thread_state_register_pc(thread, registers->pc - !unwinder->is_next_interrupted);
    unwinder->is_next_first = true;
    return dwfl_thread_state_registers(thread, 0, count, registers->by_number);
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

/* Recognises a signal frame by its code, since OCaml 5 marks stack switches as signal frames. */
static bool is_signal_return(struct target *target, address pc)
{
    struct machine_code expected = target->arch->signal_return;
    uint8_t code[LONGEST_INSTRUCTION];
    return succeeded(target_read(target, pc, code, expected.size)) &&
           memcmp(code, expected.bytes, expected.size) == 0;
}

static int add_frame(Dwfl_Frame *state, void *argument)
{
    struct unwinder *unwinder = argument;
    struct native_frame frame = {.is_interrupted = unwinder->is_next_interrupted};
    if (unwinder->frames->len >= unwinder->limit || !dwfl_frame_pc(state, &frame.pc, NULL))
        return DWARF_CB_ABORT;
    if (unwinder->is_next_first)
        frame.pc = unwinder->start.pc;
    unwinder->is_next_first = false;
    const struct arch *arch = unwinder->target->arch;
    for (int i = 0; i < arch->register_count; i++)
        if ((frame.is_interrupted || i == arch->stack_pointer || arch->callee_saved >> i & 1) &&
            dwfl_frame_reg(state, i, &frame.registers[i]) == 0)
            frame.known_registers |= 1U << i;
    frame.sp = frame.registers[arch->stack_pointer];
    frame.has_caller = has_rule(unwinder, frame.pc - !frame.is_interrupted);
    g_array_append_val(unwinder->frames, frame);
    unwinder->is_next_interrupted = is_signal_return(unwinder->target, frame.pc);

    /* Without a rule libdw would follow a supposed frame pointer, and make up callers. */
    return frame.has_caller ? DWARF_CB_OK : DWARF_CB_ABORT;
}

static bool read_bytes(void *target, uint64_t at, void *bytes, size_t size)
{
    return succeeded(target_read(target, at, bytes, size));
}

/* If the last frame is musl's, sets `start` to its caller. */
static bool leave_musl(struct unwinder *unwinder, struct native_frame *last)
{
    struct target *target = unwinder->target;
    address inside = last->pc - !last->is_interrupted;
    if (!unwinder->musl || !target->arch->find_caller || last->has_caller ||
        target_module_at(target, inside) != unwinder->musl)
        return false;
    struct symbol function;
    address start = target_symbol_at(target, inside, &function) ? function.start : 0;
    unwinder->start = (struct registers){.pc = last->pc, .sp = last->sp};
    memcpy(unwinder->start.by_number, last->registers, sizeof last->registers);
    last->has_caller = target->arch->find_caller(&(struct memory_reader){read_bytes, target}, start,
                                                 &unwinder->start);
    return last->has_caller;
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
    GArray *frames = unwinder->frames;
    size_t known;
    do {
        known = frames->len;
        dwfl_getthread_frames(unwinder->session, thread->id, add_frame, unwinder);
    } while (frames->len > known &&
             leave_musl(unwinder, &g_array_index(frames, struct native_frame, frames->len - 1)));
    return g_steal_pointer(&unwinder->frames);
}
