#include "core_reader/ocaml/namer.h"

#include "core_reader/model/closure_names.h"
#include "core_reader/native/names.h"
#include "core_reader/ocaml/bytecode.h"
#include "core_reader/ocaml/descriptors.h"
#include "core_reader/target/instructions.h"

struct namer {
    struct target *target;
    const struct ocaml_version *version;
    struct recorded_file script;
    bool has_tried_bytecode;
    struct bytecode *bytecode;
};

struct namer *namer_create(struct target *target, const struct ocaml_version *version,
                           const struct recorded_file *script)
{
    struct namer *namer = g_new0(struct namer, 1);
    namer->target = target;
    namer->version = version;
    if (script)
        namer->script = *script;
    return namer;
}

void namer_destroy(void *context)
{
    struct namer *namer = context;
    if (namer->bytecode)
        bytecode_destroy(namer->bytecode);
    g_free(namer);
}

/* Whether a function is in one of the libraries that come with the compiler. */
static bool is_library(const char *function)
{
    static const char *const prefixes[] = {
        "Stdlib.", "Stdlib__", "Camlinternal", "Std_exit", "Unix.",      "UnixLabels.", "Str.",
        "Thread.", "Mutex.",   "Condition.",   "Event.",   "Semaphore.", "caml_"};
    g_autofree char *dotted = g_strconcat(function, ".", NULL); /* it may be a module alone */
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
        if (g_str_has_prefix(dotted, prefixes[i]))
            return true;
    }
    return false;
}

/* A unit `Lib__Module` is `Lib.Module` in the source. Stdlib is open, and dune's wrapper of an
 * executable's modules is not in the source at all. */
char *name_in_source(const char *function)
{
    static const char *const hidden_prefixes[] = {"Stdlib__", "Dune__exe__"};
    const char *shown = function;
    for (size_t i = 0; i < G_N_ELEMENTS(hidden_prefixes); i++) {
        if (g_str_has_prefix(function, hidden_prefixes[i]))
            shown += strlen(hidden_prefixes[i]);
    }
    GString *name = g_string_new(NULL);
    for (const char *unit_end = strchrnul(shown, '.'); *shown; shown++) {
        bool is_separator =
            shown < unit_end && g_str_has_prefix(shown, "__") && g_ascii_isupper(shown[2]);
        g_string_append_c(name, is_separator ? '.' : *shown);
        shown += is_separator;
    }
    return g_string_free(name, false);
}

static void add_location(GArray *frames, const char *function, const char *file, int line)
{
    /* The compiler's caml_curry functions allocate the closure of a partial application. */
    g_autofree char *name = g_str_has_prefix(function, "caml_curry") ? g_strdup(PARTIAL_APPLICATION)
                                                                     : name_in_source(function);
    frames_append(frames, (struct frame){.function = name,
                                         .file = file && *file ? file : NULL,
                                         .line = line,
                                         .is_library = is_library(function)});
}

/* Operators are escaped as $ and two hexadecimal digits. */
static void unescape(GString *name)
{
    for (size_t i = 0; i + 2 < name->len; i++) {
        int high = g_ascii_xdigit_value(name->str[i + 1]);
        int low = g_ascii_xdigit_value(name->str[i + 2]);
        if (name->str[i] == '$' && high > 0 && low >= 0) {
            name->str[i] = (char)(high << 4 | low);
            g_string_erase(name, (gssize)i + 1, 2);
        }
    }
}

/* `camlLib__Mod__f_12` before OCaml 5, and `camlLib__Mod.f_12` since, are `Lib__Mod.f`. */
static GString *function_of_symbol(const char *symbol)
{
    if (!is_ocaml_symbol(symbol))
        return g_string_new(symbol);
    GString *name = g_string_new(symbol + strlen("caml"));
    const char *stamp = strrchr(name->str, '_');
    if (stamp && stamp[1] && !stamp[1 + strspn(stamp + 1, "0123456789")])
        g_string_truncate(name, (gsize)(stamp - name->str));
    if (!strchr(name->str, '.')) {
        const char *from =
            name->str + (g_str_has_prefix(name->str, "Dune__exe__") ? strlen("Dune__exe") : 0);
        char *separator = strstr(from, "__");
        while (separator && g_ascii_isupper(separator[2]))
            separator = strstr(separator + 2, "__");
        if (separator) {
            *separator = '.';
            g_string_erase(name, separator + 1 - name->str, 1);
        }
    }
    /* Name a module's top level and an anonymous function as debug information does. */
    if (g_str_has_suffix(name->str, ".entry"))
        g_string_truncate(name, name->len - strlen(".entry"));
    else if (g_str_has_suffix(name->str, ".fun"))
        g_string_append(g_string_truncate(name, name->len - strlen("fun")), "(fun)");
    unescape(name);
    return name;
}

char *name_of_symbol(const char *symbol)
{
    g_autoptr(GString) name = function_of_symbol(symbol);
    return name_in_source(name->str);
}

static bool find_frame_table(struct target *target, const char *function, struct symbol *table)
{
    int unit_length = (int)strcspn(function, ".");
    g_autofree char *name = g_strdup_printf("caml%.*s.frametable", unit_length, function);
    g_autofree char *old_name = g_strdup_printf("caml%.*s__frametable", unit_length, function);
    return target_symbol(target, name, table) || target_symbol(target, old_name, table);
}

/* A symbol leaves out submodules and enclosing functions, which the frame descriptors have. A name
 * that differs in other ways is not used, since diff could not match it with the symbol's. */
static const char *full_function(const struct namer *namer, const struct symbol *symbol,
                                 const char *function)
{
    struct symbol table;
    if (!is_ocaml_symbol(symbol->name) || !find_frame_table(namer->target, function, &table))
        return NULL;
    struct range code = {symbol->start, symbol->start + symbol->size};
    const char *full = descriptors_function_name(namer->target, namer->version, &table, code);
    if (!full || g_str_equal(full, function))
        return full;
    g_auto(GStrv) shorter = function_shorter_names(full);
    return g_strv_contains((const char *const *)shorter, function) ? full : NULL;
}

char *namer_full_name(const struct namer *namer, const struct symbol *symbol)
{
    g_autoptr(GString) function = function_of_symbol(symbol->name);
    const char *full = full_function(namer, symbol, function->str);
    return full ? name_in_source(full) : NULL;
}

bool ocaml_callee(struct target *target, address return_address, struct symbol *callee)
{
    struct instruction call;
    return call_before(target, return_address, &call) && !call.is_indirect &&
           target_symbol_at(target, call.target, callee);
}

static void add_return_address(struct namer *namer, address pc, GArray *frames)
{
    struct symbol symbol;
    if (!native_symbol_at(namer->target, pc - 1, &symbol)) {
        g_autofree char *location = target_describe_address(namer->target, pc);
        frames_append(frames, (struct frame){.function = location});
        return;
    }
    /* These functions only dispatch to each module's top level, or to a closure. */
    if (g_str_equal(symbol.name, "caml_program") || g_str_has_prefix(symbol.name, "caml_apply"))
        return;
    const char *file = NULL;
    int line = 0;
    /* A poll point's call of the collector is at the function's end, so its line is wrong. */
    struct symbol callee;
    if (!ocaml_callee(namer->target, pc, &callee) || !g_str_equal(callee.name, "caml_call_gc"))
        target_source_line(namer->target, pc - 1, &file, &line);
    g_autoptr(GString) function = function_of_symbol(symbol.name);
    add_location(frames, full_function(namer, &symbol, function->str) ?: function->str, file, line);
}

static struct error *add_descriptor(struct namer *namer, address descriptor, unsigned nth,
                                    GArray *frames)
{
    g_autoptr(GArray) locations = frames_create();
    struct error *error =
        descriptor_locations(namer->target, namer->version, descriptor, nth, locations);
    /* An allocation without a location of its own gets that of one that it was combined with. */
    if (!error && locations->len == 0 && nth > 0)
        error = descriptor_locations(namer->target, namer->version, descriptor, 0, locations);
    if (error || locations->len == 0) {
        g_autofree char *location = target_describe_address(namer->target, descriptor);
        frames_append(frames, (struct frame){.function = location});
        return error_context(error, "some frames have no names");
    }
    for (size_t i = 0; i < locations->len; i++) {
        const struct frame *location = &g_array_index(locations, struct frame, i);
        add_location(frames, location->function, location->file, location->line);
    }
    return NULL;
}

static struct error *open_bytecode(struct namer *namer)
{
    return bytecode_open(namer->target, namer->version, namer->script.path ? &namer->script : NULL,
                         &namer->bytecode);
}

/* A failure is not reported here: naming the first frame tries again, and reports it. */
void namer_preload(void *context, const struct process *process)
{
    struct namer *namer = context;
    if (g_str_equal(process->mode, "bytecode") && !namer->has_tried_bytecode)
        namer->has_tried_bytecode = succeeded(open_bytecode(namer));
}

static struct error *add_bytecode(struct namer *namer, uint64_t offset, bool is_entry,
                                  GArray *frames)
{
    struct error *error = NULL;
    if (!namer->has_tried_bytecode)
        error = open_bytecode(namer);
    namer->has_tried_bytecode = true;
    const struct bytecode_event *event =
        namer->bytecode ? bytecode_find(namer->bytecode, offset, is_entry) : NULL;
    if (event) {
        add_location(frames, event->function, event->file, event->line);
    } else {
        g_autofree char *location = g_strdup_printf("bytecode+%#" PRIx64, offset);
        frames_append(frames, (struct frame){.function = location});
    }
    return error_context(error, "bytecode frames have no names");
}

struct namesakes namer_bytecode_namesakes(const struct namer *namer, uint64_t offset)
{
    return namer->bytecode ? bytecode_namesakes(namer->bytecode, offset) : (struct namesakes){0};
}

struct error *namer_add_frame(void *namer, uint64_t word, GArray *frames)
{
    uint64_t location = ocaml_frame_location(word);
    switch (ocaml_frame_kind(word)) {
    case OCAML_FRAME_DESCRIPTOR:
        return add_descriptor(namer, location, ocaml_frame_allocation(word), frames);
    case OCAML_FRAME_BYTECODE:
        return add_bytecode(namer, location, false, frames);
    case OCAML_FRAME_BYTECODE_ENTRY:
        return add_bytecode(namer, location, true, frames);
    case OCAML_FRAME_LOADED_BYTECODE:
        frames_append(frames, (struct frame){.function = "(loaded bytecode)"});
        return NULL;
    default:
        add_return_address(namer, location, frames);
        return NULL;
    }
}
