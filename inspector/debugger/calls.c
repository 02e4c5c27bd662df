/* A call is identified by the stack address of its return address, which also tells threads, fibers
 * and recursive calls apart. A tail call keeps that address, and counts as part of its caller. A
 * call ends when the stack pointer rises past the address, by a return or an exception. A hit costs
 * a millisecond, and millions of other calls may share the return address of an indirect call, such
 * as List.iter's. So for an indirect call the breakpoints go on the function's exits instead, until
 * the function jumps elsewhere. */
#include "inspector/debugger/calls.h"

#include "core_reader/base/word.h"
#include "core_reader/native/calls.h"
#include "core_reader/target/instructions.h"
#include "inspector/debugger/entry.h"

static const char *const JUMPS[] = {"longjmp", "__longjmp_chk", "__cxa_begin_catch"};
enum { JUMP_COUNT = G_N_ELEMENTS(JUMPS), CATCH = JUMP_COUNT - 1 };

/* An instruction that leaves a function. */
struct function_exit {
    address at;
    bool is_return; /* else a jump, which may be a tail call */
};

struct reading {
    address domain;
    int64_t figures[FIGURES];
};

/* A period in which at least one outermost call of a function is open. */
struct window {
    address entry, domain; /* domain 0 is the window for per-process figures */
    int open;
    uint64_t openings;
    struct reading accounted;
};

struct call {
    address place;
    uint64_t serial;
    address entry, return_address, handler;
    const GArray *exits; /* if set, the breakpoints are here and not at the return address */
    struct reading start;
    uint64_t openings; /* the window's count, including this call */
    struct measured_call measured;
};

struct calls {
    struct program *program;
    const struct debugger_ops *ops;
    struct breakpoint_set *breakpoints;
    GTree *open; /* of struct call, the innermost first */
    uint64_t entered;
    GHashTable *handlers; /* the addresses of all exception handlers seen so far */
    GHashTable *exits;    /* by function */
    GArray *windows;
    address jumps[JUMP_COUNT]; /* these have breakpoints while any call is open */
};

static int compare_calls(const void *left, const void *right, G_GNUC_UNUSED void *data)
{
    const struct call *a = left;
    const struct call *b = right;
    if (a->place != b->place)
        return a->place < b->place ? -1 : 1;
    return (a->serial < b->serial) - (a->serial > b->serial);
}

struct calls *calls_create(struct program *program, struct breakpoint_set *breakpoints)
{
    return g_memdup2(&(struct calls){program, program_debugger_ops(program), breakpoints,
                                     g_tree_new_full(compare_calls, NULL, g_free, NULL),
                                     .handlers = g_hash_table_new(NULL, NULL),
                                     .exits = g_hash_table_new_full(NULL, NULL, NULL,
                                                                    (GDestroyNotify)g_array_unref),
                                     .windows = g_array_new(false, false, sizeof(struct window))},
                     sizeof(struct calls));
}

void calls_destroy(struct calls *calls)
{
    g_tree_destroy(calls->open);
    g_hash_table_unref(calls->handlers);
    g_hash_table_unref(calls->exits);
    g_array_unref(calls->windows);
    g_free(calls);
}

size_t calls_count_open(const struct calls *calls)
{
    return (size_t)g_tree_nnodes(calls->open);
}

static GTreeNode *first_from(const struct calls *calls, address place)
{
    return g_tree_lower_bound(calls->open, &(struct call){place, UINT64_MAX});
}

static struct fiber_position native_place(struct target *target, address sp)
{
    if (!target_mapping_at(target, sp))
        error_ignore(target_refresh(target)); /* without a mapping, the stack is one word */
    const struct thread *thread = &g_array_index(target_threads(target), struct thread, 0);
    struct range stack = target_stack_at(target, thread, sp);
    return (struct fiber_position){stack.end ? stack : (struct range){sp, sp + WORD}, sp};
}

/* Gives the position on the running fiber, if any, and on the native stack. Returns a count. */
static size_t find_places(const struct calls *calls, struct fiber_position places[2])
{
    address sp = stopped_registers(calls->program->target)->sp;
    bool is_on_fiber =
        calls->ops->is_on_fiber && calls->ops->is_on_fiber(calls->program, &places[0], &sp);
    places[is_on_fiber] = native_place(calls->program->target, sp);
    return 1 + is_on_fiber;
}

/* At a function's entry or return: where its return address is, or would be if calls pushed it. */
static struct fiber_position place_of_call(const struct calls *calls, struct fiber_position now)
{
    now.pointer += entry_pushed_bytes(calls->program->target) - WORD;
    return now;
}

static struct reading take_reading(const struct calls *calls, address function, int64_t pause_ns)
{
    struct gc_totals now = UNKNOWN_GC_TOTALS;
    if (!succeeded(calls->ops->read_gc_totals(calls->program, function, &now)))
        now = UNKNOWN_GC_TOTALS;
    return (struct reading){now.domain,
                            {now.allocated_bytes, now.allocated_objects, now.heap_size,
                             now.collections, now.minor, now.major, now.compactions, pause_ns}};
}

/* Per-domain figures are unknown if the call's fiber has moved to another domain. */
static int64_t growth(const struct reading *before, const struct reading *after, enum figure which)
{
    int64_t from = before->figures[which];
    int64_t to = after->figures[which];
    if (from < 0 || to < 0 || (which < FIGURE_COLLECTIONS && before->domain != after->domain))
        return NOT_MEASURED;
    return to < from && which != FIGURE_HEAP ? NOT_MEASURED : to - from;
}

static struct window *window_of(struct calls *calls, address entry, address domain)
{
    for (size_t i = 0; i < calls->windows->len; i++) {
        struct window *window = &g_array_index(calls->windows, struct window, i);
        if (window->entry == entry && window->domain == domain)
            return window;
    }
    g_array_append_val(calls->windows, ((struct window){entry, domain}));
    return &g_array_index(calls->windows, struct window, calls->windows->len - 1);
}

static void open_windows(struct calls *calls, struct call *call)
{
    for (int is_own = call->start.domain != 0; is_own >= 0; is_own--) {
        struct window *window = window_of(calls, call->entry, is_own ? call->start.domain : 0);
        call->measured.overlaps = window->open > 0;
        call->openings = ++window->openings;
        if (window->open++ == 0)
            window->accounted = call->start;
    }
}

/* The process's window is closed last, and supplies the figures that a domain's window lacks. */
static void close_windows(struct calls *calls, struct call *call, const struct reading *now)
{
    bool has_domain = call->start.domain != 0;
    for (int is_own = has_domain; is_own >= 0; is_own--) {
        struct window *window = window_of(calls, call->entry, is_own ? call->start.domain : 0);
        window->open--;
        call->measured.overlaps |= !is_own && window->openings != call->openings;
        if (!now)
            continue;
        for (int i = has_domain && !is_own ? FIGURE_COLLECTIONS : 0; i < FIGURES; i++)
            call->measured.share[i] = growth(&window->accounted, now, i);
        window->accounted = *now;
    }
}

static void break_at_jumps(struct calls *calls, bool is_on)
{
    for (size_t i = 0; i < JUMP_COUNT; i++) {
        struct symbol symbol;
        if (is_on)
            calls->jumps[i] =
                target_symbol(calls->program->target, JUMPS[i], &symbol) ? symbol.start : 0;
        (is_on ? breakpoints_add : breakpoints_remove)(calls->breakpoints, calls->jumps[i], 0);
    }
}

static void break_at_end(struct calls *calls, const struct call *call, bool is_on)
{
    if (!call->exits)
        (is_on ? breakpoints_add : breakpoints_remove)(calls->breakpoints, call->return_address, 0);
    for (size_t i = 0; call->exits && i < call->exits->len; i++)
        (is_on ? breakpoints_add : breakpoints_remove)(
            calls->breakpoints, g_array_index(call->exits, struct function_exit, i).at, 0);
}

/* Whether code before a function runs straight into it. On arm64, OCaml 5 puts the code that
 * enlarges the stack before each function's symbol. */
static bool comes_back(struct target *target, address at, struct range function)
{
    enum { LONGEST_DETOUR = 32 };
    if (function.start - at > LONGEST_DETOUR)
        return false;
    g_autoptr(GArray) code = instructions_in(target, (struct range){at, function.start});
    for (size_t i = 0; i < code->len; i++) {
        const struct instruction *each = &g_array_index(code, struct instruction, i);
        if (each->operation == OP_JUMP || each->operation == OP_BRANCH ||
            each->operation == OP_RETURN)
            return false;
        at = each->end;
    }
    return at == function.start;
}

static bool may_leave(struct target *target, const struct instruction *instruction,
                      struct range function)
{
    address to = jump_target(instruction);
    if (!to)
        return is_indirect_jump(instruction);
    return !range_holds(function, to) &&
           !(instruction->operation == OP_BRANCH && comes_back(target, to, function));
}

/* Empty if some exits cannot be found, or if the first instruction is an exit. */
static GArray *find_exits(struct target *target, address function)
{
    GArray *exits = g_array_new(false, false, sizeof(struct function_exit));
    struct symbol symbol = {0};
    target_label_at(target, function, &symbol);
    struct range range = {function, function + (symbol.start == function ? symbol.size : 0)};
    g_autoptr(GArray) code = instructions_in(target, range);
    address at = function;
    for (size_t i = 0; i < code->len; i++) {
        const struct instruction *each = &g_array_index(code, struct instruction, i);
        struct function_exit leaving = {each->start, each->operation == OP_RETURN};
        if (leaving.is_return || may_leave(target, each, range))
            g_array_append_val(exits, leaving);
        at = each->end;
    }
    if (at != range.end ||
        (exits->len && g_array_index(exits, struct function_exit, 0).at == function))
        g_array_set_size(exits, 0);
    return exits;
}

/* NULL if the call is direct or the exits are unknown; the return address is used then. */
static const GArray *exits_to_break_at(struct calls *calls, const struct call *call)
{
    struct target *target = calls->program->target;
    const char *callee = callee_before(target, call->return_address).symbol;
    struct symbol symbol;
    if (callee && target_label_at(target, call->entry, &symbol) && g_str_equal(callee, symbol.name))
        return NULL;
    GArray *exits = g_hash_table_lookup(calls->exits, GSIZE_TO_POINTER(call->entry));
    if (!exits) {
        exits = find_exits(target, call->entry);
        g_hash_table_insert(calls->exits, GSIZE_TO_POINTER(call->entry), exits);
    }
    return exits->len ? exits : NULL;
}

static void end_call(struct calls *calls, struct call *call, enum call_ending ending,
                     int64_t pause_ns, GArray *ended)
{
    struct reading now = take_reading(calls, ending == CALL_RETURNED ? call->entry : 0, pause_ns);
    call->measured.ending = ending;
    for (int i = 0; i < FIGURES; i++)
        call->measured.cost[i] = ending == CALL_LOST ? NOT_MEASURED : growth(&call->start, &now, i);
    if (call->measured.depth == 1)
        close_windows(calls, call, ending == CALL_LOST ? NULL : &now);
    g_array_append_val(ended, call->measured);
    break_at_end(calls, call, false);
    breakpoints_remove(calls->breakpoints, call->handler, 0);
    g_tree_remove(calls->open, call);
    if (calls_count_open(calls) == 0)
        break_at_jumps(calls, false);
}

/* Ends the calls in a range of a stack. */
static void end_calls(struct calls *calls, struct range dead, enum call_ending ending,
                      int64_t pause_ns, GArray *ended)
{
    for (GTreeNode *node; (node = first_from(calls, dead.start));) {
        struct call *call = g_tree_node_key(node);
        if (call->place >= dead.end)
            return;
        end_call(calls, call, ending, pause_ns, ended);
    }
}

/* The innermost open call of a function, from a place outwards. */
static struct call *enclosing(const struct calls *calls, struct fiber_position place, address entry)
{
    for (GTreeNode *node = first_from(calls, place.pointer); node; node = g_tree_node_next(node)) {
        struct call *call = g_tree_node_key(node);
        if (call->place >= place.stack.end || call->entry == entry)
            return call->place < place.stack.end ? call : NULL;
    }
    return NULL;
}

static const struct call *call_at(const struct calls *calls, address place)
{
    GTreeNode *node = first_from(calls, place);
    const struct call *call = node ? g_tree_node_key(node) : NULL;
    return call && call->place == place ? call : NULL;
}

struct error *calls_enter(struct calls *calls, const char *function, int64_t pause_ns,
                          GArray *ended)
{
    struct target *target = calls->program->target;
    const struct thread *thread = &g_array_index(target_threads(target), struct thread, 0);
    struct fiber_position places[2];
    find_places(calls, places);
    struct fiber_position place = place_of_call(calls, places[0]);
    struct call call = {place.pointer, ++calls->entered, thread->registers.pc};
    TRY(entry_return_address(target, &call.return_address));
    const struct call *earlier = call_at(calls, call.place);
    if (earlier && earlier->return_address != call.return_address)
        end_calls(calls, (struct range){call.place, call.place + 1}, CALL_LOST, -1, ended);
    const struct call *outer = enclosing(calls, place, call.entry);
    if (outer && outer->place == call.place)
        return NULL;

    call.start = take_reading(calls, call.entry, pause_ns);
    call.measured =
        (struct measured_call){function, thread->id, thread->id == target_info(target)->pid,
                               outer ? outer->measured.depth + 1 : 1};
    if (!outer)
        open_windows(calls, &call);
    if (calls->ops->exception_handler)
        call.handler = calls->ops->exception_handler(calls->program);
    g_hash_table_add(calls->handlers, GSIZE_TO_POINTER(call.handler));
    if (calls_count_open(calls) == 0)
        break_at_jumps(calls, true);
    call.exits = exits_to_break_at(calls, &call);
    break_at_end(calls, &call, true);
    breakpoints_add(calls->breakpoints, call.handler, 0);
    g_tree_insert(calls->open, g_memdup2(&call, sizeof call), NULL);
    return NULL;
}

/* The stack pointer after a longjmp. glibc mangles it in the jmp_buf with a secret. */
static struct error *landing_of_jump(struct target *target, address *sp)
{
    const struct arch *arch = target_arch(target);
    unsigned rotation = arch->jump_buffer.rotation;
    const struct registers *registers = stopped_registers(target);
    uint64_t secret = 0;
    TRY(target_read_word(target, registers->arguments[0] + arch->jump_buffer.sp_offset, sp));
    if (target_has_musl(target)) /* it has the same layout, and no secret */
        return NULL;
    struct symbol variable = {.start = registers->thread_pointer + arch->jump_buffer.secret_offset};
    const char *name = arch->jump_buffer.secret_symbol;
    if (name && !target_symbol(target, name, &variable))
        return error_new("cannot follow a longjmp, since the program has no symbol %s.", name);
    TRY(target_read_word(target, variable.start, &secret));
    *sp = (*sp >> rotation | *sp << -rotation % 64) ^ secret;
    return NULL;
}

static void unwind_to(struct calls *calls, struct fiber_position place, enum call_ending ending,
                      int64_t pause_ns, GArray *ended)
{
    end_calls(calls, (struct range){place.stack.start, place.pointer}, ending, pause_ns, ended);
}

static void return_from(struct calls *calls, struct fiber_position place, int64_t pause_ns,
                        GArray *ended)
{
    unwind_to(calls, place, CALL_LOST, -1, ended);
    place.pointer += WORD;
    unwind_to(calls, place, CALL_RETURNED, pause_ns, ended);
}

static void handle_exit(struct calls *calls, address at, struct fiber_position place,
                        int64_t pause_ns, GArray *ended)
{
    struct symbol function;
    struct call *call = target_symbol_at(calls->program->target, at, &function)
                            ? enclosing(calls, place, function.start)
                            : NULL;
    for (size_t i = 0; call && call->exits && i < call->exits->len; i++) {
        struct function_exit leaving = g_array_index(call->exits, struct function_exit, i);
        if (leaving.at == at && leaving.is_return && call->place == place.pointer) {
            return_from(calls, place, pause_ns, ended);
            return;
        }
        if (leaving.at == at && !leaving.is_return) {
            break_at_end(calls, call, false);
            call->exits = NULL;
            break_at_end(calls, call, true);
        }
    }
}

static struct error *handle_jump(struct calls *calls, address at, int64_t pause_ns, GArray *ended)
{
    struct target *target = calls->program->target;
    for (size_t i = 0; i < JUMP_COUNT; i++) {
        address sp = stopped_registers(target)->sp + entry_pushed_bytes(target);
        if (at == calls->jumps[i] && i != CATCH)
            TRY(landing_of_jump(target, &sp));
        if (at == calls->jumps[i])
            unwind_to(calls, native_place(target, sp), CALL_RAISED, pause_ns, ended);
    }
    return NULL;
}

/* One address may be a return address, an exception handler and an exit all at once. */
struct error *calls_hit(struct calls *calls, address at, int64_t pause_ns, GArray *ended)
{
    if (calls_count_open(calls) == 0)
        return NULL;
    struct fiber_position places[2];
    size_t count = find_places(calls, places);
    struct fiber_position returned = {places[0].stack, places[0].pointer - WORD};
    const struct call *call = call_at(calls, returned.pointer);
    if (call && call->return_address == at)
        return_from(calls, returned, pause_ns, ended);
    bool is_handler = g_hash_table_contains(calls->handlers, GSIZE_TO_POINTER(at));
    for (size_t i = 0; is_handler && i < count; i++)
        unwind_to(calls, places[i], CALL_RAISED, pause_ns, ended);
    handle_exit(calls, at, place_of_call(calls, places[0]), pause_ns, ended);
    return handle_jump(calls, at, pause_ns, ended);
}
