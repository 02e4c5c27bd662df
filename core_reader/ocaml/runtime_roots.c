/* Adds the roots that OCaml keeps for C code and finalisers, and warns of unreadable roots. */
#include "core_reader/native/names.h"
#include "core_reader/ocaml/graph.h"
#include "core_reader/ocaml/variables.h"
#include "core_reader/target/instructions.h"

enum { CELL_KEY = 0, CELL_DATA = 8, CELL_NEXT = 16 }; /* of a skip list, at its lowest level */
/* Since 5.4, a root that is removed during a scan stays in its list, with this as its data. */
enum { ROOT_DELETED = 1 };
enum { NAMED_NEXT = 8, NAMED_NAME = 16, MAX_NAME = 256 };

/* struct final and struct final_todo. */
enum { FINAL_FUNCTION = 0, FINAL_VALUE = 8, FINAL_SIZE = 24 };
enum { TO_DO_COUNT = 8, TO_DO_ITEMS = 16 };

static struct error *name_callbacks(const struct graph *graph, GHashTable *names)
{
    address table = 0;
    TRY(ocaml_find_static(graph->ocaml, NAMED_VALUE_TABLE, &table));
    for (size_t i = 0; i < NAMED_VALUE_BUCKETS; i++) {
        address entry = 0;
        TRY(target_read_word(graph->target, table + i * WORD, &entry));
        for (struct cycle_guard guard = {0}; entry;) {
            g_autofree char *name = NULL;
            TRY(guard_step(&guard, entry));
            TRY(target_read_string(graph->target, entry + NAMED_NAME, MAX_NAME, &name));
            g_hash_table_insert(names, GSIZE_TO_POINTER(entry),
                                g_strdup_printf("Callback.register \"%s\"", name));
            TRY(target_read_word(graph->target, entry + NAMED_NEXT, &entry));
        }
    }
    return NULL;
}

static GHashTable *name_known_roots(const struct graph *graph)
{
    GHashTable *names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    error_ignore(name_callbacks(graph, names)); /* the roots are found without their names too */
    const struct ocaml_version *version = graph->ocaml->version;
    for (size_t i = 0; i < graph->mutators->domains->len; i++) {
        const struct domain *domain = domain_at(graph->mutators, i);
        g_hash_table_insert(names, GSIZE_TO_POINTER(domain->at + version->state.last_exception),
                            g_strdup("the last exception"));
        if (version->has_domains)
            g_hash_table_insert(names, GSIZE_TO_POINTER(domain->at + version->state.local_storage),
                                g_strdup_printf("Domain.DLS of domain %d", domain->number));
    }
    return names;
}

static char *name_c_root(struct target *target, address slot)
{
    struct symbol symbol;
    if (native_symbol_at(target, slot, &symbol))
        return g_strdup(symbol.name);
    char *location = target_describe_address(target, slot);
    if (!g_str_has_prefix(location, "0x"))
        return location;
    g_free(location);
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
        if (target_peek_word(graph->target, cell + CELL_DATA) != ROOT_DELETED)
            TRY(graph_add_root_at(graph, &holder, slot));
        TRY(target_read_word(graph->target, cell + CELL_NEXT, &cell));
    }
    return NULL;
}

/* A finaliser is named by its function. The finalised value is a root only once it is due. */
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
    if (!finalisable_is_valid(&table))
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
    for (size_t i = 0; i < graph->mutators->domains->len; i++)
        TRY(add_finaliser_info(graph, STATE_FIELD(domain_at(graph->mutators, i), finalisers)));
    address info = 0;
    TRY(ocaml_find_static(graph->ocaml, ORPH_STRUCTS, &info));
    TRY(target_read_word(graph->target, info + ORPHANED_FINALISERS, &info));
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
    TRY(ocaml_find_static(graph->ocaml, FINALISABLE_FIRST, &first));
    TRY(ocaml_find_static(graph->ocaml, FINALISABLE_LAST, &last));
    TRY(ocaml_find_static(graph->ocaml, TO_DO_HD, &to_do));
    return add_finaliser_set(graph, first, last, to_do);
}

static struct error *check_for_foreign_hook(const struct ocaml *ocaml)
{
    struct target *target = ocaml->target;
    address hook = 0;
    address previous = 0;
    TRY(ocaml_global(target, "caml_scan_roots_hook", &hook));
    /* gcwhy knows the roots of the Thread module's hook, which calls the hook that it replaced. */
    if (hook && code_uses(instructions_of(target, "caml_thread_initialize"), hook))
        hook = succeeded(ocaml_find_static(ocaml, PREV_SCAN_ROOTS_HOOK, &previous))
                   ? target_peek_word(target, previous)
                   : 0;
    if (!hook)
        return NULL;
    g_autofree char *name = name_c_root(target, hook);
    return error_new("C code (%s) registers GC roots that gcwhy cannot read.", name);
}

#define MEMPROF_WARNING "Gc.Memprof is in use, and holds what its callbacks returned."

static struct error *check_for_memprof4(const struct ocaml *ocaml)
{
    address at = 0;
    uint8_t started = 0; /* an int in the source, which clang shrinks to a byte */
    TRY(ocaml_find_static(ocaml, MEMPROF_STARTED, &at));
    TRY(target_read(ocaml->target, at, &started, sizeof started));
    return started ? error_new(MEMPROF_WARNING) : NULL;
}

static struct error *check_for_memprof(const struct graph *graph)
{
    enum { ENTRY_COUNT = 4, CONFIGURATION = 8, ORPHANS = 9, NONE = 1 }; /* in memprof_domain_s */
    if (!graph->ocaml->version->has_domains)
        return check_for_memprof4(graph->ocaml);
    for (size_t i = 0; graph->ocaml->version->state.memprof && i < graph->mutators->domains->len;
         i++) {
        uint64_t words[ORPHANS + 1];
        address memprof = STATE_FIELD(domain_at(graph->mutators, i), memprof);
        TRY(target_read(graph->target, memprof, words, sizeof words));
        if (words[ENTRY_COUNT] || words[CONFIGURATION] != NONE || words[ORPHANS])
            return error_new(MEMPROF_WARNING);
    }
    return NULL;
}

/* Nearly all unreached blocks of the minor heap are garbage, so they get no unknown root. */
static void warn_of_unknown_roots(struct graph *graph, struct error *error)
{
    if (!error)
        return;
    graph->heap->lacks_roots_of_old = true;
    error = error_advise(error_context(error, "some roots are unknown"),
                         "Unreached blocks of the minor heap count as garbage, though those roots "
                         "may hold some.");
    snapshot_warn(graph->snapshot, SNAPSHOT_HEAP, error);
}

void runtime_roots_add(struct graph *graph)
{
    static const char *const lists[] = {"caml_global_roots", "caml_global_roots_young",
                                        "caml_global_roots_old"};
    g_autoptr(GHashTable) names = name_known_roots(graph);
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        graph_warn(graph, "some roots of C code are missing",
                   add_global_roots(graph, lists[i], names));
    graph_warn(graph, "some finalisers are missing",
               (graph->ocaml->version->has_domains ? add_finalisers5 : add_finalisers4)(graph));
    warn_of_unknown_roots(graph, check_for_foreign_hook(graph->ocaml));
    warn_of_unknown_roots(graph, check_for_memprof(graph));
}
