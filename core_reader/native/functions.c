#include "core_reader/native/functions.h"

#include "core_reader/model/debugger_ops.h"
#include "core_reader/native/names.h"

struct search {
    struct program *program;
    const char *name;
    char *identifier; /* the name's last component, which every mangled form contains */
    GArray *exact, *nested;
};

static void add(GArray *functions, const char *name, const struct symbol *symbol)
{
    for (size_t i = 0; i < functions->len; i++) {
        if (g_array_index(functions, struct function, i).start == symbol->start)
            return;
    }
    g_array_append_val(functions,
                       ((struct function){intern_text(name), symbol->name, symbol->start}));
}

static char *language_name(const struct search *search, const struct symbol *symbol)
{
    const struct debugger_ops *ops = program_debugger_ops(search->program);
    return ops->function_name ? ops->function_name(symbol->name) : NULL;
}

static char *full_name(const struct search *search, const struct symbol *symbol)
{
    const struct debugger_ops *ops = program_debugger_ops(search->program);
    return ops->full_function_name ? ops->full_function_name(search->program, symbol) : NULL;
}

/* A symbol names a function's file but not its nested modules, so A.B.f may have the name A.f. */
static bool may_be_nested(const char *wanted, const char *name)
{
    const char *last = strrchr(name, '.');
    return last && strncmp(wanted, name, (size_t)(last - name) + 1) == 0 &&
           g_str_has_suffix(wanted, last);
}

static void match(void *context, const struct symbol *symbol)
{
    struct search *search = context;
    g_autofree char *own = language_name(search, symbol);
    if (g_str_equal(symbol->name, search->name) || (own && g_str_equal(own, search->name))) {
        g_autofree char *full = full_name(search, symbol);
        add(search->exact, full ?: own ?: native_name(symbol->name), symbol);
    } else if (own && may_be_nested(search->name, own)) {
        g_autofree char *full = full_name(search, symbol);
        if (!full || g_str_equal(full, search->name))
            add(full ? search->exact : search->nested, full ?: own, symbol);
    } else if (!own && strstr(symbol->name, search->identifier) && !strstr(symbol->name, ".cold") &&
               !strstr(symbol->name, ".part")) {
        const char *name = native_name(symbol->name);
        size_t length = strlen(search->name);
        if (strncmp(name, search->name, length) == 0 && (!name[length] || name[length] == '('))
            add(search->exact, name, symbol);
    }
}

static GArray *functions_create(void)
{
    return g_array_new(false, false, sizeof(struct function));
}

GArray *functions_named(struct program *program, const char *name)
{
    g_autofree char *qualified = g_strndup(name, strcspn(name, "(<"));
    const char *colon = strrchr(qualified, ':');
    g_autofree char *identifier = g_strdup(colon ? colon + 1 : qualified);
    if (g_str_has_prefix(identifier, "operator") || *identifier == '~')
        *identifier = '\0';
    g_autoptr(GArray) exact = functions_create();
    g_autoptr(GArray) nested = functions_create();
    target_each_function(program->target, match,
                         &(struct search){program, name, identifier, exact, nested});
    return g_array_ref(exact->len ? exact : nested);
}

static void match_start(void *context, const struct symbol *symbol)
{
    struct search *search = context;
    g_autofree char *own = language_name(search, symbol);
    if (own && g_str_has_prefix(own, search->name))
        g_array_append_val(search->exact,
                           ((struct function){intern_text(own), symbol->name, symbol->start}));
}

GArray *functions_starting(struct program *program, const char *prefix)
{
    struct search search = {program, prefix, .exact = functions_create()};
    target_each_function(program->target, match_start, &search);
    return search.exact;
}
