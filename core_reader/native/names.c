#include "core_reader/native/names.h"

#include "core_reader/base/intern.h"
#include "core_reader/base/word.h"

#include <libiberty/demangle.h>

enum { MAX_MANGLED_SIZE = 1024 };

const char *native_name(const char *symbol)
{
    bool is_c = g_ascii_isalpha(*symbol) || *symbol == '_';
    g_autofree char *plain = g_strndup(symbol, is_c ? strcspn(symbol, ".") : strlen(symbol));
    g_autofree char *demangled = cplus_demangle_v3(plain, DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP);
    return intern_text(demangled ?: plain);
}

/* Demangles a class's name, or returns NULL. A name that is local to a file may start with '*'. */
static const char *class_named(const char *mangled)
{
    mangled += *mangled == '*';
    bool is_class = g_ascii_isdigit(*mangled) || (*mangled && strchr("NSZ", *mangled));
    g_autofree char *name = is_class ? cplus_demangle_v3(mangled, DMGL_TYPES | DMGL_ANSI) : NULL;
    return intern_text(name);
}

static address pointer_into_module(struct target *target, address at)
{
    address word = 0;
    return succeeded(target_read_word(target, at, &word)) && target_module_path(target, word) ? word
                                                                                              : 0;
}

/* In a vtable, the functions follow the offset to the whole object and a pointer to type_info. */
const char *native_class_of_vtable(struct target *target, address table)
{
    enum { OFFSET_BEFORE = 16, TYPE_INFO_BEFORE = 8, TYPE_INFO_NAME = 8 };
    static const char prefix[] = "_ZTV";
    uint64_t offset = 0;
    if (table % WORD || !succeeded(target_read_word(target, table - OFFSET_BEFORE, &offset)) ||
        offset)
        return NULL;
    struct symbol symbol;
    if (target_symbol_at(target, table - TYPE_INFO_BEFORE, &symbol))
        return g_str_has_prefix(symbol.name, prefix) ? class_named(symbol.name + strlen(prefix))
                                                     : NULL;
    address info = pointer_into_module(target, table - TYPE_INFO_BEFORE);
    address name = info && pointer_into_module(target, info)
                       ? pointer_into_module(target, info + TYPE_INFO_NAME)
                       : 0;
    g_autofree char *mangled = NULL;
    return name && succeeded(target_read_string(target, name, MAX_MANGLED_SIZE, &mangled))
               ? class_named(mangled)
               : NULL;
}

bool native_is_system_file(const char *path)
{
    static const char *const prefixes[] = {
        "libc.so",  "libm.so",  "ld-linux", "ld-musl",  "libpthread",        "libstdc++", "libc++",
        "libgcc_s", "libgc.so", "libgc-",   "libgccpp", "libgcwhy-recorder", "[vdso]"};
    const char *slash = strrchr(path, '/');
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
        if (g_str_has_prefix(slash ? slash + 1 : path, prefixes[i]))
            return true;
    }
    return false;
}

bool native_symbol_at(struct target *target, address at, struct symbol *symbol)
{
    if (target_symbol_at(target, at, symbol))
        return true;
    const char *path = target_module_path(target, at);
    return path && !native_is_system_file(path) && target_request_debug_file(target, at) &&
           target_symbol_at(target, at, symbol);
}
