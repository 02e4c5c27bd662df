/* The roots that the runtime keeps for C code and for finalisers, and those that it hides. */
#include "core_reader/native/names.h"
#include "core_reader/ocaml/graph.h"
#include "core_reader/ocaml/instructions.h"

enum { CELL_KEY = 0, CELL_NEXT = 16 }; /* of a skip list, at its lowest level */
enum { NAMED_BUCKETS = 13, NAMED_NEXT = 8, NAMED_NAME = 16, MAX_NAME = 256 };

/* struct final and struct final_todo. */
enum { FINAL_FUNCTION = 0, FINAL_VALUE = 8, FINAL_SIZE = 24 };
enum { TO_DO_COUNT = 8, TO_DO_ITEMS = 16 };

struct finalisable {
    address table;
    uint64_t old, young, size;
};

static void name_root(GHashTable *names, address slot, char *name)
{
    g_hash_table_insert(names, GSIZE_TO_POINTER(slot), name);
}

static struct error *name_callbacks(const struct graph *graph, GHashTable *names)
{
    /* OCaml 5 takes a lock first. */
    unsigned nth = graph->world->ocaml->version->has_domains;
    address table = 0;
    TRY(ocaml_static(graph->target, "caml_iterate_named_values", OP_ADDRESS, nth, &table));
    for (size_t i = 0; i < NAMED_BUCKETS; i++) {
        address entry = 0;
        TRY(target_read_word(graph->target, table + i * WORD, &entry));
        for (struct cycle_guard guard = {0}; entry;) {
            g_autofree char *name = NULL;
            TRY(guard_step(&guard, entry));
            TRY(target_read_string(graph->target, entry + NAMED_NAME, MAX_NAME, &name));
            name_root(names, entry, g_strdup_printf("Callback.register \"%s\"", name));
            TRY(target_read_word(graph->target, entry + NAMED_NEXT, &entry));
        }
    }
    return NULL;
}

static GHashTable *name_known_roots(const struct graph *graph)
{
    GHashTable *names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    succeeded(name_callbacks(graph, names));
    const struct ocaml_version *version = graph->world->ocaml->version;
    for (size_t i = 0; i < graph->world->domains->len; i++) {
        const struct domain *domain = graph->world->domains->pdata[i];
        name_root(names, domain->at + version->state.last_exception,
                  g_strdup("the last exception"));
        if (version->has_domains)
            name_root(names, domain->at + version->state.local_storage,
                      g_strdup_printf("Domain.DLS of domain %d", domain->number));
    }
    return names;
}

static char *name_c_root(struct target *target, address slot)
{
    struct symbol symbol;
    if (native_symbol_at(target, slot, &symbol))
        return g_strdup(symbol.name);
    char *place = target_describe_address(target, slot);
    if (!g_str_has_prefix(place, "0x"))
        return place;
    g_free(place);
    return g_strdup("roots in memory from malloc");
}

static struct error *add_global_roots(struct graph *graph, const char *list, GHashTable *names)
{
    address cell = 0;
    TRY(ocaml_global(graph->target, list, &cell));
    for (struct cycle_guard guard = {0}; cell;) {
        address slot = 0;
        TRY(guard_step(&guard, cell));
        TRY(target_read_word(graph->target, cell + CELL_KEY, &slot));
        const char *known = g_hash_table_lookup(names, GSIZE_TO_POINTER(slot));
        g_autofree char *name = known ? g_strdup(known) : name_c_root(graph->target, slot);
        bool is_ours = known || g_str_has_prefix(name, "caml_");
        struct holder holder = {is_ours ? "runtime" : "C global", name, .is_exact = true};
        TRY(graph_add_root_at(graph, &holder, slot));
        TRY(target_read_word(graph->target, cell + CELL_NEXT, &cell));
    }
    return NULL;
}

/* A finaliser is named by its function. Its value is a root only once it is due. */
static struct error *add_finalisers(struct graph *graph, address items, uint64_t count,
                                    bool are_due)
{
    for (address item = items; item < items + count * FINAL_SIZE; item += FINAL_SIZE) {
        uint64_t function = 0;
        TRY(target_read_word(graph->target, item + FINAL_FUNCTION, &function));
        object_id closure = pointer_resolve(graph, function, NULL);
        g_autofree char *name =
            are_due || closure == NO_OBJECT
                ? g_strdup("finalisers that are due to run")
                : g_strconcat("Gc.finalise of ", heap_type_of(graph->heap, closure), NULL);
        struct holder holder = {"finaliser", name, .is_exact = true};
        TRY(graph_add_root(graph, &holder, function));
        if (are_due)
            TRY(graph_add_root_at(graph, &holder, item + FINAL_VALUE));
    }
    return NULL;
}

static struct error *add_finaliser_table(struct graph *graph, address at)
{
    struct finalisable table;
    TRY(target_read(graph->target, at, &table, sizeof table));
    if (table.old > table.young || table.young > table.size || table.size > UINT32_MAX)
        return error_new("their table is not where gcwhy expects.");
    return add_finalisers(graph, table.table, table.young, false);
}

static struct error *add_finaliser_set(struct graph *graph, address first, address last,
                                       address to_do)
{
    TRY(add_finaliser_table(graph, first));
    TRY(add_finaliser_table(graph, last));
    for (struct cycle_guard guard = {0};;) {
        uint32_t count = 0;
        TRY(target_read_word(graph->target, to_do, &to_do));
        if (!to_do)
            return NULL;
        TRY(guard_step(&guard, to_do));
        TRY(target_read(graph->target, to_do + TO_DO_COUNT, &count, sizeof count));
        TRY(add_finalisers(graph, to_do + TO_DO_ITEMS, count, true));
    }
}

static struct error *add_finaliser_info(struct graph *graph, address info)
{
    return add_finaliser_set(graph, info + FINALISERS_FIRST, info + FINALISERS_LAST,
                             info + FINALISERS_TO_DO);
}

static struct error *add_finalisers5(struct graph *graph)
{
    for (size_t i = 0; i < graph->world->domains->len; i++)
        TRY(add_finaliser_info(
            graph, STATE_FIELD((struct domain *)graph->world->domains->pdata[i], finalisers)));
    address info = 0;
    TRY(graph_read_orphaned(graph, ORPHANED_FINALISERS, &info));
    for (struct cycle_guard guard = {0}; info;) {
        TRY(guard_step(&guard, info));
        TRY(add_finaliser_info(graph, info));
        TRY(target_read_word(graph->target, info + FINALISERS_NEXT, &info));
    }
    return NULL;
}

static struct error *add_finalisers4(struct graph *graph)
{
    address first = 0;
    address last = 0;
    address to_do = 0;
    TRY(ocaml_static(graph->target, "caml_final_do_roots", OP_ADDRESS, 0, &first));
    TRY(ocaml_static(graph->target, "caml_final_do_roots", OP_ADDRESS, 1, &last));
    TRY(ocaml_static(graph->target, "caml_final_do_roots", OP_LOAD, 0, &to_do));
    return add_finaliser_set(graph, first, last, to_do);
}

static bool is_hook_of_threads(struct target *target, address hook)
{
    g_autoptr(GArray) code = instructions_of(target, "caml_thread_initialize");
    for (size_t i = 0; i < code->len; i++) {
        if (g_array_index(code, struct instruction, i).target == hook)
            return true;
    }
    return false;
}

/* The Thread module's hook ends by jumping to the one that it replaced, which it has just loaded.
 */
static address earlier_hook(struct target *target, address hook)
{
    enum { MAX_HOOK_SIZE = 512 };
    g_autoptr(GArray) code = instructions_in(target, (struct range){hook, hook + MAX_HOOK_SIZE});
    address variable = 0;
    address earlier = 0;
    for (size_t i = 0; i < code->len; i++) {
        const struct instruction *instruction = &g_array_index(code, struct instruction, i);
        if (instruction->operation == OP_LOAD && instruction->target)
            variable = instruction->target;
        if (is_indirect_jump(instruction) && !instruction->target)
            return succeeded(target_read_word(target, variable, &earlier)) ? earlier : 0;
    }
    return 0;
}

static struct error *check_for_foreign_hook(struct target *target)
{
    address hook = 0;
    TRY(ocaml_global(target, "caml_scan_roots_hook", &hook));
    if (hook && is_hook_of_threads(target, hook))
        hook = earlier_hook(target, hook);
    if (!hook)
        return NULL;
    g_autofree char *name = name_c_root(target, hook);
    return error_new("C code (%s) shows roots of its own to the collector.", name);
}

static struct error *is_profiling4(struct target *target, bool *is_profiling)
{
    address started = 0;
    int32_t flag = 0;
    TRY(ocaml_static(target, "caml_memprof_stop", OP_LOAD, 0, &started));
    TRY(target_read(target, started, &flag, sizeof flag));
    *is_profiling = flag;
    return NULL;
}

static struct error *is_profiling5(const struct world *world, bool *is_profiling)
{
    enum { ENTRY_COUNT = 4, CONFIGURATION = 8, ORPHANS = 9, NONE = 1 }; /* in memprof_domain_s */
    for (size_t i = 0; world->ocaml->version->state.memprof && i < world->domains->len; i++) {
        uint64_t words[ORPHANS + 1];
        TRY(target_read(world->ocaml->target,
                        STATE_FIELD((struct domain *)world->domains->pdata[i], memprof), words,
                        sizeof words));
        *is_profiling |= words[ENTRY_COUNT] || words[CONFIGURATION] != NONE || words[ORPHANS];
    }
    return NULL;
}

static struct error *check_for_memprof(const struct world *world)
{
    bool is_profiling = false;
    TRY(world->ocaml->version->has_domains ? is_profiling5(world, &is_profiling)
                                           : is_profiling4(world->ocaml->target, &is_profiling));
    return is_profiling ? error_new("Gc.Memprof is in use, and holds what its callbacks returned.")
                        : NULL;
}

void runtime_roots_add(struct graph *graph)
{
    static const char *const lists[] = {"caml_global_roots", "caml_global_roots_young",
                                        "caml_global_roots_old"};
    g_autoptr(GHashTable) names = name_known_roots(graph);
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        graph_lack(graph, "some roots of C code are missing",
                   add_global_roots(graph, lists[i], names));
    graph_lack(
        graph, "some finalisers are missing",
        (graph->world->ocaml->version->has_domains ? add_finalisers5 : add_finalisers4)(graph));
    graph_lack(graph, "some roots are unknown", check_for_foreign_hook(graph->target));
    graph_lack(graph, "some roots are unknown", check_for_memprof(graph->world));
}
