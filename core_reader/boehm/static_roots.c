/* Adds libgc's roots outside stacks: static data, ranges from GC_add_roots, libgc's own tables,
 * and uncollectable objects. */
#include "core_reader/base/progress.h"
#include "core_reader/boehm/graph.h"
#include "core_reader/native/names.h"
#include "core_reader/target/static_data.h"

#include <inttypes.h>

enum {
    MAX_ROOT_SETS = 8192,
    WORDS_PER_READ = 512,
    /* This many roots without a symbol, at most MAX_GAP apart, are shown as one array. */
    MIN_ARRAY_ROOTS = 32,
    MAX_GAP = 256,
};

#define KIND_GLOBAL "global"

static const struct holder OWN_HOLDER = {"runtime", "libgc's own tables", .is_exact = true};

static const struct holder HINT_HOLDER = {"runtime", "libgc's own variables"};

struct root_set {
    struct range range;
    address next;
    uint32_t is_of_module; /* r_tmp: libgc registers it again at each collection */
};

struct root_slot {
    address at;
    object_id object;
};

struct scan {
    struct graph *graph;
    GArray *unnamed;       /* of struct root_slot: the current run without symbols */
    struct range variable; /* the last variable with a symbol */
    const char *variable_name;
    bool is_exact; /* the collector scans these variables */
    struct error *missing;
};

static struct error *add_root(struct graph *graph, struct holder holder, object_id object)
{
    return heap_add_root(graph->heap, heap_add_holder(graph->heap, holder), object);
}

static uint32_t holder_named(const struct scan *scan, const char *name)
{
    return heap_add_holder(scan->graph->heap,
                           (struct holder){KIND_GLOBAL, name, .is_exact = scan->is_exact});
}

static uint32_t holder_at(const struct scan *scan, address at)
{
    g_autofree char *location = target_describe_address(scan->graph->gc->target, at);
    return holder_named(scan, location);
}

/* The lasting name is the one that earlier releases stored, so that their heaps can be compared. */
static uint32_t holder_of_run(const struct scan *scan, address start)
{
    g_autofree char *location = target_describe_address(scan->graph->gc->target, start);
    g_autofree char *name = g_strconcat(location, " (unnamed globals)", NULL);
    g_autofree char *lasting_name = g_strconcat(location, " and on", NULL);
    struct holder holder = {KIND_GLOBAL, name, lasting_name, .is_exact = scan->is_exact};
    return heap_add_holder(scan->graph->heap, holder);
}

static struct error *end_run(struct scan *scan)
{
    struct graph *graph = scan->graph;
    const struct root_slot *slots = (const void *)scan->unnamed->data;
    size_t count = scan->unnamed->len;
    uint32_t array = count >= MIN_ARRAY_ROOTS ? holder_of_run(scan, slots[0].at) : 0;
    for (size_t i = 0; i < count; i++)
        TRY(heap_add_root(graph->heap,
                          count >= MIN_ARRAY_ROOTS ? array : holder_at(scan, slots[i].at),
                          slots[i].object));
    g_array_set_size(scan->unnamed, 0);
    return NULL;
}

/* The holder is the variable's member that has the root. An array or a container is one holder,
 * apart from its integers. The name points out the usual signs of a word that only looks like a
 * pointer. */
static struct error *add_member(struct scan *scan, struct root_slot slot)
{
    struct graph *graph = scan->graph;
    const struct native_type *type =
        g_hash_table_lookup(graph->variable_types, GSIZE_TO_POINTER(scan->variable.start));
    g_autoptr(GString) path = g_string_new(scan->variable_name);
    size_t container_length = SIZE_MAX;
    type =
        type ? type_member_at(type, slot.at - scan->variable.start, path, &container_length) : NULL;
    bool is_integer = type && type->kind == KIND_INTEGER;
    bool is_in_container = container_length != SIZE_MAX;
    bool is_one_word =
        !is_in_container && (type ? type->size : scan->variable.end - scan->variable.start) <= WORD;
    bool is_inside = is_one_word && target_peek_word(graph->gc->target, slot.at) !=
                                        heap_address_of(graph->heap, slot.object);
    if (is_in_container && !is_integer)
        g_string_truncate(path, container_length);
    const char *remark = is_integer ? " (" INTEGER_REMARK ")" : "";
    if (is_inside)
        remark = is_integer ? " (" INTEGER_REMARK " that points inside an object)"
                            : " (points inside an object)";
    g_autofree char *name = g_strconcat(path->str, remark, NULL);
    return add_root(graph,
                    (struct holder){KIND_GLOBAL, name, path->str, .is_exact = scan->is_exact},
                    slot.object);
}

static struct error *add_variable(struct scan *scan, struct root_slot slot)
{
    struct graph *graph = scan->graph;
    struct target *target = graph->gc->target;
    struct symbol symbol;
    if (range_holds(scan->variable, slot.at))
        return add_member(scan, slot);
    bool has_name = target_symbol_at(target, slot.at, &symbol);
    /* libgc's variables point to heap sections, and so to any object at their start. */
    if (is_in_libgc(target, slot.at) || (has_name && g_str_has_prefix(symbol.name, "last_addr.")))
        return add_root(graph,
                        target_peek_word(target, slot.at) % BLOCK_SIZE ? OWN_HOLDER : HINT_HOLDER,
                        slot.object);
    if (has_name) {
        scan->variable = (struct range){symbol.start, symbol.start + symbol.size};
        scan->variable_name = native_name(symbol.name);
        return add_member(scan, slot);
    }
    GArray *run = scan->unnamed;
    if (run->len && slot.at - g_array_index(run, struct root_slot, run->len - 1).at > MAX_GAP)
        TRY(end_run(scan));
    g_array_append_val(run, slot);
    return NULL;
}

/* If `holder` is NULL, each variable becomes a holder. */
static struct error *scan_words(struct scan *scan, struct range range, const struct holder *holder)
{
    struct graph *graph = scan->graph;
    uint32_t number = holder ? heap_add_holder(graph->heap, *holder) : 0;
    for (address at = range.start + -range.start % WORD;
         at < range.end && range.end - at >= WORD;) {
        uint64_t words[WORDS_PER_READ];
        size_t count = MIN((range.end - at) / WORD, WORDS_PER_READ - at / WORD % WORDS_PER_READ);
        TRY(progress_report(NULL, 0, 0));
        if (target_is_untouched(graph->gc->target, at)) {
            at += count * WORD;
            continue;
        }
        struct error *error = target_read(graph->gc->target, at, words, count * WORD);
        error_keep_first(&scan->missing, error);
        if (error)
            break;
        for (size_t i = 0; i < count; i++, at += WORD) {
            struct root_slot slot = {at, object_held_by(graph, words[i], false)};
            if (slot.object != NO_OBJECT)
                TRY(holder ? heap_add_root(graph->heap, number, slot.object)
                           : add_variable(scan, slot));
        }
    }
    return end_run(scan);
}

/* Scans a range without libgc's exclusions, which are sorted. */
static struct error *scan_range(struct scan *scan, struct range range, const struct holder *holder)
{
    const struct gc *gc = scan->graph->gc;
    for (address at = gc->exclusions.start; at < gc->exclusions.end; at += sizeof(struct range)) {
        struct range excluded = {target_peek_word(gc->target, at),
                                 target_peek_word(gc->target, at + WORD)};
        if (excluded.end <= range.start || excluded.start >= range.end)
            continue;
        TRY(scan_words(scan, (struct range){range.start, excluded.start}, holder));
        range.start = excluded.end;
    }
    return scan_words(scan, range, holder);
}

/* Follows the hash chains, because the table itself keeps entries that have been removed. */
static GArray *list_root_sets(const struct gc *gc)
{
    GArray *sets = g_array_new(false, false, sizeof(struct root_set));
    for (size_t i = 0; i < ROOT_BUCKETS; i++) {
        struct root_set set = {.next = target_peek_word(gc->target, gc->root_buckets + i * WORD)};
        while (range_holds(gc->arrays, set.next) && sets->len < MAX_ROOT_SETS &&
               succeeded(target_read(gc->target, set.next, &set, sizeof set)))
            g_array_append_val(sets, set);
    }
    return sets;
}

static struct error *scan_added(struct scan *scan, struct range range)
{
    g_autofree char *name = g_strdup_printf("GC_add_roots at %#" PRIx64, range.start);
    struct holder holder = {"added root", name, "GC_add_roots", .is_exact = true};
    struct target *target = scan->graph->gc->target;
    bool has_names =
        target_module_path(target, range.start) && !target_is_lent_to_malloc(target, range.start);
    return scan_range(scan, range, has_names ? NULL : &holder);
}

/* Scans the libraries that are loaded now, as the next collection would. A program that turns this
 * scan off, as ECL does, marks from some of their variables itself. */
static struct error *scan_static_data(struct scan *scan)
{
    const struct gc *gc = scan->graph->gc;
    g_autoptr(GArray) sets = list_root_sets(gc);
    uint64_t ignores_modules = 0;
    bool has_modules =
        gc_variable(gc, "GC_no_dls", &ignores_modules) ? !ignores_modules : !sets->len;
    if (ignores_modules > 1)
        error_keep_first(
            &scan->missing,
            error_new("GC_no_dls is neither true nor false, so libgc's variables may be damaged."));
    for (size_t i = 0; i < sets->len; i++) {
        const struct root_set *set = &g_array_index(sets, struct root_set, i);
        has_modules |= set->is_of_module && !ignores_modules;
        if (!set->is_of_module)
            TRY(scan_added(scan, set->range));
    }
    g_autoptr(GArray) segments = target_writable_segments(gc->target);
    for (size_t i = 0; i < segments->len; i++) {
        struct range data = g_array_index(segments, struct range, i);
        scan->is_exact = has_modules || (gc->is_shared && range_holds(data, gc->top_index));
        scan->variable = (struct range){0};
        if (!scan->is_exact && !scan->graph->has_hidden_roots)
            continue;
        if (target_info(gc->target)->is_core)
            error_keep_first(&scan->missing, static_data_check_linkage(gc->target, data.start));
        TRY(scan_range(scan, data, NULL));
    }
    return NULL;
}

/* The free lists of a kind that the program has added are themselves an object in the heap. */
static struct error *add_own_roots(struct scan *scan)
{
    enum { MAX_KINDS = 16 };
    struct graph *graph = scan->graph;
    for (unsigned kind = 0; kind < MAX_KINDS; kind++) {
        object_id lists = heap_find(graph->heap, gc_kind(graph->gc, kind).free_lists);
        if (lists != NO_OBJECT)
            TRY(add_root(graph, OWN_HOLDER, lists));
    }
    return scan_words(scan, graph->gc->tables, &OWN_HOLDER);
}

/* Uncollectable objects are roots, with a holder for each type. */
static struct error *add_uncollectables(struct graph *graph)
{
    struct heap *heap = graph->heap;
    for (size_t i = 0; i < graph->blocks.count; i++) {
        const struct block *block = &graph->blocks.all[i];
        for (size_t slot = is_uncollectable(graph, block) ? block_slots(block) : 0; slot-- > 0;) {
            object_id object = heap_find(heap, block->start + slot * block->size);
            if (object != NO_OBJECT)
                TRY(add_root(
                    graph,
                    (struct holder){"uncollectable", heap_type_of(heap, object), .is_exact = true},
                    object));
        }
    }
    return NULL;
}

struct error *static_roots_scan(struct graph *graph)
{
    g_autoptr(GArray) unnamed = g_array_new(false, false, sizeof(struct root_slot));
    struct scan scan = {graph, unnamed, .is_exact = true};
    struct error *error = scan_static_data(&scan) ?: add_own_roots(&scan);
    snapshot_warn_roots(graph->snapshot, graph->heap, "some roots are missing", scan.missing);
    snapshot_warn_roots(graph->snapshot, graph->heap, "some roots are missing",
                        target_check_modules(graph->gc->target));
    TRY(error);
    return add_uncollectables(graph);
}
