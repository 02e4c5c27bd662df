/* What the GDB extension needs from OCaml: where collections start, and running totals. */
#include "core_reader/ocaml/namer.h"
#include "core_reader/ocaml/snapshot.h"

enum {
    TRAP_CODE = 8,
    FIBER_ID = 48,
    MESSAGE_OF_CYCLE = 1,
    MESSAGE_OF_MINOR = 2,
};

/* Every domain calls these functions once for each collection. In OCaml 5 a major cycle starts
 * where the previous cycle ends. */
static const struct {
    enum collection_kind kind;
    enum gc_phase phase;
    const char *function[2]; /* before OCaml 5, and since */
} STARTS[] = {
    {STARTS_MINOR, IN_MINOR, {"caml_oldify_local_roots", "caml_empty_minor_heap_promote"}},
    {STARTS_MAJOR, IN_MAJOR, {"caml_darken_all_roots_start", "caml_cycle_heap"}},
    {STARTS_COMPACTION, IN_COMPACTION, {"caml_compact_heap", "caml_compact_heap"}},
};

/* One kind of collection has its own function. Several kinds share the runtime's log function, and
 * so does a kind whose function is static. */
static bool is_announced(const struct ocaml_version *version, unsigned kinds)
{
    return kinds & (kinds - 1) || (kinds == STARTS_MINOR && version->has_static_promotion);
}

static address start_breakpoint(struct program *program, unsigned kinds)
{
    const struct ocaml_version *version = ((struct ocaml *)program)->version;
    bool has_domains = version->has_domains;
    if (version->is_untested)
        return 0;
    const char *function = has_domains ? "caml_ev_begin" : "caml_gc_message";
    for (size_t i = 0; i < G_N_ELEMENTS(STARTS) && !is_announced(version, kinds); i++)
        function = STARTS[i].kind == kinds ? STARTS[i].function[has_domains] : function;
    struct symbol symbol;
    return target_symbol(program->target, function, &symbol) ? symbol.start : 0;
}

static unsigned announced_kind(const struct ocaml *ocaml, const struct registers *registers)
{
    enum { LONGEST_MESSAGE = 256 };
    int topic = (int)registers->arguments[0];
    if (ocaml->version->has_domains) {
        enum runtime_event event = runtime_event_of(ocaml->version, topic);
        return event == EVENT_MINOR ? STARTS_MINOR : event == EVENT_CYCLE_END ? STARTS_MAJOR : 0;
    }
    g_autofree char *message = NULL;
    if ((topic != MESSAGE_OF_CYCLE && topic != MESSAGE_OF_MINOR) ||
        !succeeded(
            target_read_string(ocaml->target, registers->arguments[1], LONGEST_MESSAGE, &message)))
        return 0;
    if (g_str_equal(message, "<"))
        return STARTS_MINOR;
    return g_str_has_prefix(message, "Starting new major") ? STARTS_MAJOR : 0;
}

bool is_about_to_move_blocks(struct ocaml *ocaml, const struct ocaml_thread *thread)
{
    const struct registers *registers = &thread->thread->registers;
    if (registers->pc == start_breakpoint(&ocaml->program, STARTS_MINOR | STARTS_MAJOR))
        return announced_kind(ocaml, registers) == STARTS_MINOR;
    return registers->pc == start_breakpoint(&ocaml->program, STARTS_MINOR) ||
           registers->pc == start_breakpoint(&ocaml->program, STARTS_COMPACTION);
}

static struct error *describe_start(struct program *program, unsigned kinds,
                                    struct collection_start *start)
{
    struct ocaml *ocaml = (struct ocaml *)program;
    unsigned kind = is_announced(ocaml->version, kinds)
                        ? announced_kind(ocaml, stopped_registers(ocaml->target)) & kinds
                        : kinds;
    if (!kind)
        return NULL;
    CLEANUP(mutators) struct mutators *mutators = NULL;
    TRY(target_refresh(program->target));
    TRY(mutators_read(ocaml, &mutators));
    struct ocaml_thread *thread = thread_at(mutators, 0);
    if (thread->is_participant || !thread->domain)
        return NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(STARTS); i++)
        thread->phase = STARTS[i].kind == kind ? STARTS[i].phase : thread->phase;
    CLEANUP(snapshot) struct snapshot *unused = snapshot_create();
    g_autoptr(GArray) frames = read_frames(ocaml, thread, unused);
    g_array_append_vals(start->frames, frames->data, frames->len);
    start->kinds = kind;
    start->cause = activity_cause(mutators, thread)->name;
    return NULL;
}

/* 0 where unreadable. Unlike target_peek_word, this does not rely on up-to-date mappings. */
static uint64_t word_at(const struct ocaml *ocaml, address base, size_t offset)
{
    uint64_t word = 0;
    return base && succeeded(target_read_word(ocaml->target, base + offset, &word)) ? word : 0;
}

/* The stopped thread's caml_domain_state; 0 in a thread that holds no domain. */
static address running_state(const struct ocaml *ocaml)
{
    uint64_t state = 0;
    int64_t offset = 0;
    if (!ocaml->version->has_domains)
        return succeeded(ocaml_global(ocaml->target, "Caml_state", &state)) ? state : 0;
    if (!target_threads(ocaml->target)->len ||
        !target_thread_local(ocaml->target, "caml_state", &offset))
        return 0;
    return word_at(ocaml, stopped_registers(ocaml->target)->thread_pointer, (size_t)offset);
}

/* In compiled OCaml code, young_ptr is in a register. In a C function it is in the state. */
static struct error *read_gc_totals(struct program *program, address function,
                                    struct gc_totals *totals)
{
    const struct ocaml *ocaml = (struct ocaml *)program;
    struct domain domain = {.at = running_state(ocaml)};
    if (!domain.at)
        return read_collection_counts(ocaml, NULL, totals);
    TRY(domain_read(ocaml, &domain));
    if (target_threads(ocaml->target)->len > 0) {
        const struct registers *registers = stopped_registers(ocaml->target);
        if (is_ocaml_code(ocaml, function ?: registers->pc))
            domain.young_ptr = registers->by_number[target_arch(ocaml->target)->ocaml.young_ptr];
    }
    TRY(read_collection_counts(ocaml, &domain, totals));
    return read_allocation_counts(ocaml, &domain, totals);
}

/* Only for native code: the bytecode interpreter raises exceptions with longjmp. */
static address exception_handler(struct program *program)
{
    const struct ocaml *ocaml = (struct ocaml *)program;
    if (!ocaml->is_native)
        return 0;
    const struct registers *registers = stopped_registers(ocaml->target);
    int trap_register = target_arch(ocaml->target)->ocaml.trap_pointer;
    address trap =
        trap_register >= 0 && is_ocaml_code(ocaml, registers->pc)
            ? registers->by_number[trap_register]
            : word_at(ocaml, running_state(ocaml), ocaml->version->state.exception_handler);
    return word_at(ocaml, trap, TRAP_CODE);
}

/* A fiber moves when it grows but keeps its id, so the id gives it a stable, made-up address. */
static bool is_on_fiber(struct program *program, struct fiber_position *place, address *sp)
{
    enum { FIBER_BITS = 32 };
    const struct ocaml *ocaml = (struct ocaml *)program;
    address state = ocaml->is_native && ocaml->version->has_domains ? running_state(ocaml) : 0;
    address fiber = word_at(ocaml, state, ocaml->version->state.current_stack);
    address end = word_at(ocaml, fiber, FIBER_HANDLER);
    address fiber_sp = stopped_registers(ocaml->target)->sp;
    if (fiber_sp < fiber || fiber_sp > end)
        return false;
    place->stack.start = UINT64_C(1) << 63 | word_at(ocaml, fiber, FIBER_ID) << FIBER_BITS;
    place->stack.end = place->stack.start + UINT32_MAX;
    place->pointer = place->stack.end - (end - fiber_sp);
    *sp = word_at(ocaml, state, ocaml->version->state.c_stack);
    return true;
}

static char *function_name(const char *symbol)
{
    return is_ocaml_symbol(symbol) ? name_of_symbol(symbol) : NULL;
}

static char *full_function_name(struct program *program, const struct symbol *symbol)
{
    return namer_full_name(((struct ocaml *)program)->namer, symbol);
}

const struct debugger_ops ocaml_debugger_ops = {
    .start_breakpoint = start_breakpoint,
    .describe_start = describe_start,
    .read_gc_totals = read_gc_totals,
    .exception_handler = exception_handler,
    .is_on_fiber = is_on_fiber,
    .function_name = function_name,
    .full_function_name = full_function_name,
};
