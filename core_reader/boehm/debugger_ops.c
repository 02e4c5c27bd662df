#include "core_reader/boehm/debugger_ops.h"

#include "core_reader/boehm/stacks.h"
#include "core_reader/target/instructions.h"

/* Finds a static function by its symbol or, in a stripped libgc, by a log message it prints. */
static address find_function(struct target *target, const char *name, const char *text)
{
    struct symbol inside = {0};
    if (target_symbol(target, name, &inside))
        return inside.start;
    if (!target_symbol(target, "GC_gcollect", &inside))
        inside.start = gc_find_top_index(target);
    const char *path = target_module_path(target, inside.start);
    const GArray *mappings = target_mappings(target);
    g_autoptr(GArray) ranges = g_array_new(false, false, sizeof(struct range));
    address message = 0;
    for (size_t i = 0; path && i < mappings->len; i++) {
        const struct mapping *mapping = &g_array_index(mappings, struct mapping, i);
        struct range range = {mapping->start, mapping->end};
        if (!mapping->path || target_module_path(target, range.start) != path)
            continue;
        g_array_append_val(ranges, range);
        message = message ?: text_find(target, range, text);
    }
    for (size_t i = 0; message && i < ranges->len; i++) {
        g_autoptr(GArray) functions =
            functions_that_use(target, g_array_index(ranges, struct range, i), message);
        if (functions->len > 0)
            return g_array_index(functions, struct range, 0).start;
    }
    return 0;
}

address boehm_marking_function(struct target *target)
{
    return find_function(target, "GC_stopped_mark", MARKING_MESSAGE);
}

address boehm_finishing_function(struct target *target)
{
    return find_function(target, "GC_finish_collection", FINISHING_MESSAGE);
}

bool gc_is_incremental(const struct gc *gc)
{
    uint64_t value = 0;
    return gc_read_static(gc->target, "GC_is_incremental_mode", sizeof(int), &value) && value;
}

/* At the start of a full collection, libgc has just cleared the marks. */
bool gc_starts_full(const struct gc *gc, const GArray *stack)
{
    enum { MARKS_ARE_INVALID = 5 };
    return !gc_is_incremental(gc) || is_in_full_collection(gc, stack) ||
           (gc->mark_state &&
            (uint32_t)target_peek_word(gc->target, gc->mark_state) == MARKS_ARE_INVALID);
}

/* Finds GC_try_to_collect_general, which GC_gcollect and similar functions reach by tail calls. */
static address explicit_collector(struct target *target)
{
    struct symbol function = {0};
    target_symbol(target, "GC_try_to_collect", &function);
    struct range own = {function.start, function.start + function.size};
    g_autoptr(GArray) code = instructions_in(target, own);
    for (size_t i = 0; i < code->len; i++) {
        const struct instruction *each = &g_array_index(code, struct instruction, i);
        if (is_direct(each, OP_JUMP) && !range_holds(own, each->target))
            return each->target;
    }
    return 0;
}

const char *gc_collection_cause(const struct gc *gc, const GArray *stack)
{
    /* Frames further out than this may belong to an outer call that is running a finalizer. */
    enum { CAUSE_DEPTH = 5 };
    struct symbol symbol;
    if (!gc_word(gc, gc->layout->allocated_before) && !gc_word(gc, gc->layout->allocated) &&
        (!gc_variable(gc, "GC_gc_no", &symbol.start) || symbol.start == 0))
        return "startup";
    if (!target_symbol(gc->target, "GC_gcollect", &symbol))
        return "other";
    address general = explicit_collector(gc->target);
    for (size_t i = 1; i < MIN(stack->len, CAUSE_DEPTH); i++) {
        address pc = g_array_index(stack, struct native_frame, i).pc - 1;
        struct range function;
        if (target_function_around(gc->target, pc, &function) && function.start == general)
            return "explicit";
        if (target_symbol_at(gc->target, pc, &symbol) &&
            (is_explicit_entry(symbol.name) || g_str_equal(symbol.name, "GC_enable_incremental")))
            return "explicit";
    }
    return "allocation";
}

static address start_breakpoint(struct program *program, G_GNUC_UNUSED unsigned kinds)
{
    return boehm_marking_function(program->target);
}

static struct error *describe_start(struct program *program, G_GNUC_UNUSED unsigned kinds,
                                    struct collection_start *start)
{
    const struct gc *gc = NULL;
    TRY(target_refresh(program->target));
    TRY(boehm_gc_at_stop(program, &gc));
    const struct thread *thread = &g_array_index(target_threads(gc->target), struct thread, 0);
    g_autoptr(GArray) stack = target_native_stack(gc->target, thread, MAX_NATIVE_FRAMES);
    start->kinds = gc_starts_full(gc, stack) ? STARTS_MAJOR : STARTS_MINOR;
    start->cause = gc_collection_cause(gc, stack);
    if (gc_is_incremental(gc) && gc_variable(gc, "GC_gc_no", &start->number))
        start->number++;
    name_callers_of_collector(gc, stack, start->frames);
    return NULL;
}

static struct error *read_gc_totals(struct program *program, G_GNUC_UNUSED address function,
                                    struct gc_totals *totals)
{
    const struct gc *gc = NULL;
    CLEANUP(error) struct error *error = boehm_gc_at_stop(program, &gc);
    /* Before GC_init, all totals are 0. */
    if (error && !target_peek_word(program->target, gc->top_index)) {
        *totals = (struct gc_totals){.allocated_objects = -1};
        return NULL;
    }
    TRY(g_steal_pointer(&error));
    const struct arrays_layout *layout = gc->layout;
    totals->allocated_bytes =
        (int64_t)(gc_word(gc, layout->allocated_before) + gc_word(gc, layout->allocated));
    totals->heap_size =
        (int64_t)(gc_word(gc, 0) - (gc->has_unmapped ? gc_word(gc, layout->unmapped) : 0));
    totals->compactions = 0;
    uint64_t count = 0;
    if (!gc_variable(gc, "GC_gc_no", &count))
        return NULL;
    totals->collections = (int64_t)count;
    if (!gc_is_incremental(gc)) {
        totals->major = totals->collections;
        totals->minor = 0;
    }
    return NULL;
}

static char *function_name(const char *symbol)
{
    return g_strdup(hosts_display_name(symbol));
}

const struct debugger_ops boehm_debugger_ops = {
    .start_breakpoint = start_breakpoint,
    .describe_start = describe_start,
    .read_gc_totals = read_gc_totals,
    .function_name = function_name,
};
