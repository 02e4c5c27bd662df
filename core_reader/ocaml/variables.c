#include "core_reader/ocaml/variables.h"

#include "core_reader/target/instructions.h"
#include "core_reader/target/variables.h"

/* A search, with what its callbacks need to know. */
struct static_search {
    struct variable_search search; /* first, so that the two convert */
    enum operation operation;      /* for infer_from_nth_use */
    unsigned nth, field_offset;
    unsigned first_pointer, pointer_count; /* for holds_pointers; the first is an offset */
};

struct error *ocaml_symbol(struct target *target, const char *name, address *at)
{
    struct symbol symbol;
    if (!target_symbol(target, name, &symbol))
        return error_new("the program's runtime has no %s, so it is not a stock OCaml.", name);
    *at = symbol.start;
    return NULL;
}

struct error *ocaml_global(struct target *target, const char *name, uint64_t *word)
{
    address at = 0;
    TRY(ocaml_symbol(target, name, &at));
    return error_context(target_read_word(target, at, word), "cannot read %s", name);
}

static struct data_segment data_of(struct target *target, const char *function)
{
    struct symbol symbol;
    struct data_segment data = {0};
    if (target_symbol(target, function, &symbol))
        target_data_segment(target, symbol.start, &data);
    return data;
}

/* Since 5.5, the function that orphans ephemerons reads these exported variables first. */
static bool is_gc_state(struct target *target, address at)
{
    static const char *const names[] = {"caml_gc_phase", "caml_global_heap_state"};
    struct symbol symbol;
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        if (target_symbol(target, names[i], &symbol) && at - symbol.start < symbol.size)
            return true;
    }
    return false;
}

/* Counts, from 0, the function's instructions of one operation that name writable data. */
static address infer_from_nth_use(struct target *target, const struct variable_search *search)
{
    const struct static_search *wanted = (const void *)search;
    struct range data = data_of(target, search->function).range;
    g_autoptr(GArray) code = instructions_of(target, search->function);
    for (size_t i = 0, count = 0; i < code->len; i++) {
        const struct instruction *use = &g_array_index(code, struct instruction, i);
        if (use->operation == wanted->operation && range_holds(data, use->target) &&
            !is_gc_state(target, use->target) && count++ == wanted->nth)
            return use->target - wanted->field_offset;
    }
    return 0;
}

/* A compiler may address several variables from one anchor, so an address that the code computes
 * need not be that of a variable. One that it reads or writes, or passes to a function, is. */
static bool is_access(const struct instruction *instruction, struct range data)
{
    return instruction->operation != OP_ADDRESS && range_holds(data, instruction->target);
}

/* The address in the data that the code computes last before its first call. */
static address first_lock(const GArray *code, struct range data)
{
    address lock = 0;
    for (size_t i = 0; i < code->len; i++) {
        const struct instruction *each = &g_array_index(code, struct instruction, i);
        if (each->operation == OP_CALL && lock)
            break;
        if (each->operation == OP_ADDRESS && range_holds(data, each->target))
            lock = each->target;
    }
    return lock;
}

/* The function takes a lock and then reads one struct in .bss, whole or field by field. */
static address infer_from_use_after_lock(struct target *target,
                                         const struct variable_search *search)
{
    struct data_segment data = data_of(target, search->function);
    struct range bss = {data.range.start + data.initial_size, data.range.end};
    g_autoptr(GArray) code = instructions_of(target, search->function);
    address lock = first_lock(code, data.range);
    address accessed = 0;
    address computed = 0;
    for (size_t i = 0; i < code->len; i++) {
        const struct instruction *each = &g_array_index(code, struct instruction, i);
        address *lowest = is_access(each, bss) ? &accessed : &computed;
        if (each->target != lock && range_holds(bss, each->target))
            *lowest = MIN(*lowest ?: each->target, each->target);
    }
    return accessed ?: computed;
}

/* The lock is pool_freelist's first field, and the struct that is read is its statistics. */
static address infer_pool_freelist(struct target *target, const struct variable_search *search)
{
    g_autoptr(GArray) code = instructions_of(target, search->function);
    address lock = first_lock(code, data_of(target, search->function).range);
    address stats = lock + ORPHAN_STATS + target_arch(target)->growth.mutex;
    return infer_from_use_after_lock(target, search) == stats ? lock : 0;
}

/* The function reads two tables of finalisers, each first at its `young` field, and then a list. */
static address infer_from_final_roots(struct target *target, const struct variable_search *search)
{
    enum { TABLES = 2 };
    const struct static_search *wanted = (const void *)search;
    struct range data = data_of(target, search->function).range;
    g_autoptr(GArray) code = instructions_of(target, search->function);
    struct range tables[TABLES] = {0};
    for (size_t i = 0, count = 0; i < code->len; i++) {
        const struct instruction *use = &g_array_index(code, struct instruction, i);
        if (!is_access(use, data) || range_holds(tables[0], use->target) ||
            range_holds(tables[1], use->target))
            continue;
        address start = use->target - (count < TABLES ? offsetof(struct finalisable, young) : 0);
        if (count == wanted->nth)
            return start;
        tables[count++] = (struct range){start, start + sizeof(struct finalisable)};
    }
    return 0;
}

/* The function walks the table from its start. Only some compilers' first load names that. */
static address infer_named_values(struct target *target, const struct variable_search *search)
{
    struct static_search first_load = {*search, OP_LOAD};
    address loaded = infer_from_nth_use(target, &first_load.search);
    return loaded ?: infer_from_nth_use(target, search);
}

static address infer_from_prologue(struct target *target, const struct variable_search *search)
{
    bool is_loaded = ((const struct static_search *)search)->operation == OP_LOAD;
    uint8_t code[PROLOGUE_SIZE];
    struct symbol function;
    if (!target_symbol(target, search->function, &function) ||
        !succeeded(target_read(target, function.start, code, sizeof code)))
        return 0;
    return arch_find_variable(target_arch(target), code, function.start,
                              is_loaded ? FIRST_LOADED_VARIABLE : LOWEST_VARIABLE);
}

/* A compiler may load a flag, or compare it where it is. */
static address infer_from_first_access(struct target *target, const struct variable_search *search)
{
    struct range data = data_of(target, search->function).range;
    g_autoptr(GArray) code = instructions_of(target, search->function);
    for (size_t i = 0; i < code->len; i++) {
        const struct instruction *use = &g_array_index(code, struct instruction, i);
        if (is_access(use, data))
            return use->target;
    }
    return 0;
}

/* The Thread module's hook ends by loading the hook that it replaced, and jumping there. */
static address infer_from_hook(struct target *target,
                               G_GNUC_UNUSED const struct variable_search *search)
{
    enum { MAX_HOOK_SIZE = 512 };
    address hook = 0;
    address loaded = 0;
    if (!succeeded(ocaml_global(target, "caml_scan_roots_hook", &hook)))
        return 0;
    g_autoptr(GArray) code = instructions_in(target, (struct range){hook, hook + MAX_HOOK_SIZE});
    for (size_t i = 0; i < code->len; i++) {
        const struct instruction *instruction = &g_array_index(code, struct instruction, i);
        if (instruction->operation == OP_LOAD && instruction->target)
            loaded = instruction->target;
        if (is_indirect_jump(instruction) &&
            (!instruction->target || instruction->target == loaded))
            return loaded;
    }
    return 0;
}

/* Missing memory passes these checks as zeros, so that the caller's read reports the real cause. */
static bool holds_pointers(struct target *target, address at, const struct variable_search *search)
{
    const struct static_search *wanted = (const void *)search;
    for (size_t i = 0; i < wanted->pointer_count; i++) {
        uint64_t word = target_peek_word(target, at + wanted->first_pointer + i * WORD);
        if (word % WORD || word >= ADDRESS_SPACE_END)
            return false;
    }
    return true;
}

static bool is_finalisable(struct target *target, address at, const struct variable_search *search)
{
    struct finalisable table = {0};
    target_peek(target, at, &table, sizeof table);
    return finalisable_is_valid(&table) && holds_pointers(target, at, search);
}

static bool is_alloc_stats(struct target *target, address at,
                           G_GNUC_UNUSED const struct variable_search *search)
{
    struct {
        uint64_t minor, promoted, major;
    } words = {0};
    target_peek(target, at, &words, sizeof words);
    return words.promoted <= words.major + words.minor && words.minor <= INT64_MAX;
}

/* For a name that the program's own C code may well define too. */
static bool is_used(struct target *target, address at, const struct variable_search *search)
{
    return code_uses(instructions_of(target, search->function), at);
}

struct error *ocaml_find_static(const struct ocaml *ocaml, enum ocaml_static variable, address *at)
{
    const struct ocaml_version *version = ocaml->version;
    bool is_pointer = version->has_descriptor_versions;
    unsigned mutex_growth = target_arch(ocaml->target)->growth.mutex;
    /* clang-format off */
    const struct static_search searches[] = {
        [ALL_DOMAINS] = {{"all_domains", ALL_DOMAINS_FUNCTION,
            infer_from_prologue, is_used}, OP_OTHER},
        [CURRENT_FRAME_DESCRS] = {{is_pointer ? "current_frametable" : "current_frame_descrs",
            DESCRIPTORS_FUNCTION, infer_from_prologue, holds_pointers},
            is_pointer ? OP_LOAD : OP_OTHER,
            .first_pointer = version->descriptors_table, .pointer_count = 1},
        [DYN_GLOBALS] = {{"caml_dyn_globals", version->plugin_registrar,
            infer_from_nth_use, holds_pointers}, OP_STORE, .pointer_count = 1},
        [FINALISABLE_FIRST] = {{"finalisable_first", "caml_final_do_roots",
            infer_from_final_roots, is_finalisable}, .pointer_count = 1},
        [FINALISABLE_LAST] = {{"finalisable_last", "caml_final_do_roots",
            infer_from_final_roots, is_finalisable}, .nth = 1, .pointer_count = 1},
        [MEMPROF_STARTED] = {{"started", "caml_memprof_stop",
            infer_from_first_access, is_used}},
        [MINOR_CYCLES_STARTED] = {{"caml_minor_cycles_started", MINOR_COUNT_FUNCTION,
            infer_from_prologue}, OP_LOAD},
        [NAMED_VALUE_TABLE] = {{"named_value_table", "caml_iterate_named_values",
            infer_named_values, holds_pointers}, OP_ADDRESS, .pointer_count = NAMED_VALUE_BUCKETS,
            .nth = version->has_domains ? 1 : 0}, /* OCaml 5 takes a lock first */
        [ORPH_STRUCTS] = {{"orph_structs", version->orphan_function,
            infer_from_nth_use, holds_pointers}, OP_LOAD, .field_offset = version->orphan_field,
            .pointer_count = 2},
        [ORPHANED_ALLOC_STATS] = {{"orphaned_alloc_stats", "caml_accum_orphan_alloc_stats",
            infer_from_use_after_lock, is_alloc_stats}},
        [POOL_FREELIST] = {{"pool_freelist", "caml_accum_orphan_heap_stats",
            infer_pool_freelist, holds_pointers},
            .first_pointer = ORPHAN_POOLS + mutex_growth,
            .pointer_count = ORPHAN_POOL_KINDS * SIZE_CLASSES},
        [PREV_SCAN_ROOTS_HOOK] = {{"prev_scan_roots_hook", "caml_thread_initialize",
            infer_from_hook, is_used}},
        [TO_DO_HD] = {{"to_do_hd", "caml_final_do_roots",
            infer_from_final_roots, holds_pointers}, .nth = 2, .pointer_count = 1},
    };
    /* clang-format on */
    const struct variable_search *search = &searches[variable].search;
    TRY(error_context(target_find_variable(ocaml->target, search, at),
                      "the runtime's %s is damaged or cannot be found", search->name));
    *at += variable == POOL_FREELIST ? mutex_growth : 0;
    return NULL;
}
